"""The controls of a `LayerChoice`."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QSignalBlocker
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QWidget

from napari_edgerefine.widgets.common import controls
from napari_edgerefine.widgets.common.canvas_guard import guard_canvas
from napari_edgerefine.widgets.common.controls import column, row, small_button
from napari_edgerefine.widgets.common.part_editor import PartEditor
from napari_edgerefine.widgets.model.layers.choice import LayerChoice


class LayerPicker(QWidget):
    """`empty` is the text for no layer. With `browse`, a button offers to open a file."""

    def __init__(
        self,
        choice: LayerChoice,
        tooltip: str,
        empty: str = "none",
        browse: Callable[[], object] | None = None,
    ) -> None:
        super().__init__()
        self.choice, self._empty = choice, empty
        self._options: list[Any] = []
        self._edited: object = None
        self.editor: PartEditor | None = None
        self.setToolTip(tooltip)
        self.box = controls.choice({}, tooltip)
        self.box.currentIndexChanged.connect(self._picked)
        self.part_button = small_button("✂", "Choose a frame, channel, level or region.")
        self.part_button.setCheckable(True)
        self.part_button.toggled.connect(self._fold)
        self.open_button = small_button("…", "Open a file.", browse)
        column(row(self.box, self.part_button, self.open_button), parent=self)
        self.open_button.setVisible(browse is not None)
        choice.listed.connect(self._show)
        choice.changed.connect(self._show)
        self.destroyed.connect(choice.close)
        self._show()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        guard_canvas(self, self.choice.layers)

    def _picked(self, index: int) -> None:
        self.choice.set_layer(self._options[index])

    def _show(self) -> None:
        choice = self.choice
        self._options = choice.options()
        with QSignalBlocker(self.box):
            self.box.clear()
            self.box.addItems([self._empty if one is None else one.name for one in self._options])
            if choice.layer in self._options:
                self.box.setCurrentIndex(self._options.index(choice.layer))
        edited = choice.part and (choice.layer, choice.shapes, choice.layer.axis_labels)
        if edited != self._edited:
            self._edited = edited
            self._rebuild_editor()
        if self.editor is not None:
            self.editor.show_part()
        self.part_button.setVisible(self.editor is not None)

    def _rebuild_editor(self) -> None:
        if self.editor is not None:
            self.editor.blockSignals(True)
            self.editor.hide()
            self.editor.deleteLater()
        choice, self.editor = self.choice, None
        if choice.part is not None:
            self.editor = PartEditor(choice)
            self.layout().addWidget(self.editor)
            picks = any(choice.shapes[0][axis] > 1 for axis in choice.part.picked)
            self.part_button.setChecked(picks or choice.layer.multiscale)
            self._fold()

    def _fold(self) -> None:
        if self.editor is not None:
            self.editor.setVisible(self.part_button.isChecked())
