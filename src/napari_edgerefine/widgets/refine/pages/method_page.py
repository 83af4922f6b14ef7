"""The third tab: the method, the verdict's rules, and jobs larger than one run."""

from typing import Any

from qtpy.QtWidgets import QWidget

from napari_edgerefine.refinement.methods.registry import METHODS
from napari_edgerefine.refinement.verdict.acceptance import Acceptance
from napari_edgerefine.settings import Settings
from napari_edgerefine.widgets.common.controls import button, column, folded, page, row, text_label
from napari_edgerefine.widgets.common.form_chooser import FormChooser
from napari_edgerefine.widgets.common.forms import OptionsForm
from napari_edgerefine.widgets.refine.pages.settings_rows import SettingsRows


class MethodPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.method = FormChooser(
            "Method",
            "How edges are sharpened. The level set suits most objects.",
            METHODS.copy,
            skip=("fixed_phases", "free_phases"),
        )
        self.acceptance = OptionsForm(Acceptance())
        self.device = SettingsRows("device")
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
        self.save_button = button(
            "Save settings…", "Write the settings, with the PSF or angles, for the command line."
        )
        self.load_button = button("Load settings…", "Fill the dock from saved settings.")
        content = page(
            self.method,
            folded("Rules of the verdict", self.acceptance),
            self.device,
            self.compare_button,
            row(self.frames_button, self.tiles_button),
            row(self.save_button, self.load_button),
            self.memory,
        )
        column(content, parent=self)

    def values(self) -> dict[str, Any]:
        """This page's share of the settings."""
        forms = {"method": self.method.value, "acceptance": self.acceptance.value}
        return {**forms, **self.device.values()}

    def set_settings(self, settings: Settings) -> None:
        self.method.set_value(settings.method)
        self.acceptance.set_value(settings.acceptance)
        self.device.set_settings(settings)
