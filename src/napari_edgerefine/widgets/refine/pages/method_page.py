"""The third tab: the method, the verdict's rules, and jobs larger than one run."""

from qtpy.QtWidgets import QWidget

from napari_edgerefine.widgets.common.controls import button, column, folded, page, row, text_label
from napari_edgerefine.widgets.common.form_chooser import FormChooser
from napari_edgerefine.widgets.common.forms import FieldRows, OptionsForm
from napari_edgerefine.widgets.model.outlook import Outlook
from napari_edgerefine.widgets.model.session import Session


class MethodPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.method = FormChooser(
            session.method, "Method", "How edges are sharpened. The level set suits most objects."
        )
        self.acceptance = OptionsForm(session.acceptance)
        self.device = FieldRows(session.general, ("device",))
        self.memory = text_label()
        self.compare_button = button(
            "Compare methods", "Run every method and the control; show one table and one grid."
        )
        self.frames_button = button(
            "All frames…", "Run every frame of the time series, and save each in a folder."
        )
        self.tiles_button = button(
            "In tiles…", "Refine a volume larger than memory piece by piece, into a folder."
        )
        self.reset_button = button(
            "Reset all settings", "Go back to the defaults, or to what came with the data."
        )
        content = page(
            self.method,
            folded("Rules of the verdict", self.acceptance),
            self.device,
            self.compare_button,
            row(self.frames_button, self.tiles_button),
            self.reset_button,
            self.memory,
        )
        column(content, parent=self)

    def show_outlook(self, outlook: Outlook) -> None:
        self.tiles_button.setVisible(outlook.tiles)
        self.frames_button.setVisible(outlook.frames)
        self.memory.clear()
        if outlook.needed_bytes is not None:
            gigabytes = max(outlook.needed_bytes / 1e9, 0.1)
            self.memory.setText(f"A run needs about {gigabytes:.1f} GB of memory.")
