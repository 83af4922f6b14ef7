"""Controls for the frame, channel, level and region of a layer."""

from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QLineEdit, QSpinBox, QWidget

from napari_edgerefine.widgets.common import controls
from napari_edgerefine.widgets.common.controls import column, narrow, row, text_label
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.selection import default_selection

_ALL = -1


class PartEditor(QWidget):
    """Made for the choice's present layer. With its signals blocked, it edits nothing."""

    def __init__(self, choice: LayerChoice) -> None:
        super().__init__()
        self._choice, layer, shapes = choice, choice.layer, choice.shapes
        assert choice.part is not None
        plane = set(default_selection(layer).kept[-2:]) - choice.part.picked.keys()
        self.axes = {
            axis: self._index_box(size) for axis, size in enumerate(shapes[0]) if axis not in plane
        }
        rows = [row(text_label(f"Axis {layer.axis_labels[a]}"), b) for a, b in self.axes.items()]
        self.level = controls.choice(
            {index: "×".join(map(str, shape)) for index, shape in enumerate(shapes)},
            "The level of the pyramid to work on.",
        )
        self.level.currentIndexChanged.connect(self._edited)
        levels = row(text_label("Level"), self.level)
        self.region = narrow(QLineEdit())
        self.region.setPlaceholderText("region: all")
        self.region.setToolTip(
            "The part to use, as start:stop or start:stop:step per axis: 0:32, ::2, :"
        )
        self.region.textChanged.connect(self._edited)
        column(*rows, levels, self.region, parent=self)
        levels.setVisible(len(shapes) > 1)

    def show_part(self) -> None:
        part = self._choice.part
        assert part is not None
        with QSignalBlocker(self):
            for axis, box in self.axes.items():
                box.setValue(part.picked.get(axis, _ALL))
            self.level.setCurrentIndex(part.level)
            if self.region.text() != part.region:
                self.region.setText(part.region)

    def _edited(self) -> None:
        if not self.signalsBlocked():
            picked = {axis: box.value() for axis, box in self.axes.items() if box.value() != _ALL}
            level, region = self.level.currentIndex(), self.region.text()
            self._choice.set_part(picked=picked, level=level, region=region)

    def _index_box(self, size: int) -> QSpinBox:
        box = narrow(QSpinBox())
        box.setRange(_ALL, size - 1)
        box.setSpecialValueText("all")
        box.setToolTip("The frame or channel to use. Go below 0 for 'all', if this axis is depth.")
        box.valueChanged.connect(self._edited)
        return box
