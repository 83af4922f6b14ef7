"""Controls for inputs that can come from a layer or from a file."""

from functools import partial

from qtpy.QtWidgets import QLineEdit, QWidget

from napari_edgerefine.numerals import number
from napari_edgerefine.widgets.common import dialogs
from napari_edgerefine.widgets.common.controls import column, narrow, row, small_button
from napari_edgerefine.widgets.common.layer_picker import LayerPicker
from napari_edgerefine.widgets.model.choices.sources import AttachmentChoice
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.refine import opening

TABLES = "Tables (*.txt *.csv *.tsv *.tlt *.rawtlt);;All files (*)"


class ImageInput(LayerPicker):
    """An Image or Labels layer, or a file that becomes one."""

    def __init__(
        self, session: Session, choice: LayerChoice, tooltip: str, empty: str = "none"
    ) -> None:
        super().__init__(choice, tooltip, empty, partial(opening.browse, self, session, choice))


class TableInput(QWidget):
    """One value, or one position, per row of a table. Positions may come from a layer instead."""

    def __init__(self, session: Session, attached: AttachmentChoice) -> None:
        super().__init__()
        self._session, self._attached = session, attached
        tooltip = attached.attachment.help
        self.setToolTip(tooltip)
        self.picker = LayerPicker(attached.choice, tooltip, "no layer")
        self.summary = narrow(QLineEdit(readOnly=True, placeholderText="no table", toolTip=tooltip))
        self.clear_button = small_button("×", "Forget this table.", attached.set)
        self.open_button = small_button("…", "Open a text or CSV table.", self._browse)
        self._table = row(self.summary, self.clear_button, self.open_button)
        column(self.picker, self._table, parent=self)
        self.picker.setVisible(attached.attachment.kind == "points")
        attached.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        values = self._attached.values
        self._table.setVisible(self._attached.choice.layer is None)
        self.clear_button.setVisible(values is not None)
        if values is None:
            self.summary.clear()
        elif values.ndim == 2:
            self.summary.setText(f"{len(values)} positions")
        else:
            self.summary.setText(f"{number(values[0])} to {number(values[-1])} ({len(values)})")
        self.summary.setCursorPosition(0)

    def _browse(self) -> None:
        from napari_edgerefine.files.saved.settings_files import read_attachment

        if path := dialogs.ask_open(self, "Open a table", TABLES):
            with self._session.worker.reporting():
                physics, key = self._session.physics.value, self._attached.attachment.key
                self._attached.set(values=read_attachment(physics, key, path).values)
