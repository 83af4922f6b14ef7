"""The physics: its form, and an input for each array that it takes."""

from typing import Any

from qtpy.QtWidgets import QWidget

from napari_edgerefine.widgets.common.controls import Rows, column
from napari_edgerefine.widgets.common.form_chooser import FormChooser
from napari_edgerefine.widgets.model.choices.sources import AttachmentChoice
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.refine.pages.attachments import ImageInput, TableInput


class PhysicsSection(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._inputs: dict[AttachmentChoice, Any] = {}
        self.chooser = FormChooser(session.physics, "Physics", "How the data were measured.")
        self._rows = Rows()
        column(self.chooser, parent=self)
        session.physics.changed.connect(self._show_inputs)
        self._show_inputs()

    @property
    def inputs(self) -> dict[str, Any]:
        """The widget of each attachment of the chosen physics."""
        return {key: self._input(one) for key, one in self._session.sources.attached.items()}

    def _input(self, attached: AttachmentChoice) -> Any:
        if attached not in self._inputs:
            attachment = attached.attachment
            if attachment.kind == "image":
                widget = ImageInput(self._session, attached.choice, attachment.help)
            else:
                widget = TableInput(self._session, attached)
            self._rows.add(attachment.label, widget)
            self._inputs[attached] = widget
        return self._inputs[attached]

    def _show_inputs(self) -> None:
        self.chooser.form.insert(self._rows)
        inputs = self.inputs
        shown = [inputs[key] for key in self._session.sources.in_use]
        for widget in self._inputs.values():
            self._rows.show_row(widget, widget in shown)
