"""Controls for the frame, channel, level and region of a layer."""

from typing import Any

from qtpy.QtCore import QSignalBlocker, Signal
from qtpy.QtWidgets import QLineEdit, QSpinBox, QWidget

from napari_edgerefine.widgets.common.controls import choice, column, narrow, row, text_label
from napari_edgerefine.widgets.model.layers.snapshots import Selection, level_shapes, parse_region


class SelectionEditor(QWidget):
    changed = Signal()

    def __init__(self, layer: Any, selection: Selection) -> None:
        super().__init__()
        self._shapes = level_shapes(layer)
        self.axes: dict[int, QSpinBox] = {}
        rows = []
        for axis, size in enumerate(self._shapes[0]):
            if axis not in selection.kept[-2:]:
                self.axes[axis] = self._index_box(size)
                rows.append(row(text_label(f"Axis {layer.axis_labels[axis]}"), self.axes[axis]))
        self.level = choice(
            {index: "×".join(map(str, shape)) for index, shape in enumerate(self._shapes)},
            "The level of the pyramid to work on.",
        )
        self.level.currentIndexChanged.connect(self.changed)
        if len(self._shapes) > 1:
            rows.append(row(text_label("Level"), self.level))
        self.region = narrow(QLineEdit())
        self.region.setPlaceholderText("region: all")
        self.region.setToolTip(
            "The part to use, as start:stop or start:stop:step per axis: 0:32, ::2, :"
        )
        self.region.editingFinished.connect(self.changed)
        column(*rows, self.region, parent=self)
        self.set_selection(selection)

    @property
    def selection(self) -> Selection:
        level = self.level.currentIndex()
        shape = self._shapes[level]
        picked = {axis: box.value() for axis, box in self.axes.items() if box.value() >= 0}
        sizes = tuple(size for axis, size in enumerate(shape) if axis not in picked)
        region = iter(parse_region(self.region.text(), sizes))
        index = [
            picked[axis] * size // self._shapes[0][axis] if axis in picked else next(region)
            for axis, size in enumerate(shape)
        ]
        return Selection(tuple(index), level)

    def set_selection(self, selection: Selection) -> None:
        cuts = [cut for cut in selection.index if isinstance(cut, slice)]
        text = ", ".join(_slice_text(cut) for cut in cuts)
        with QSignalBlocker(self):
            for axis, box in self.axes.items():
                cut = selection.index[axis]
                factor = self._shapes[0][axis] / self._shapes[selection.level][axis]
                box.setValue(-1 if isinstance(cut, slice) else round(cut * factor))
            self.level.setCurrentIndex(selection.level)
            self.region.setText(text if text.strip(":, ") else "")
        self.changed.emit()

    def _index_box(self, size: int) -> QSpinBox:
        box = narrow(QSpinBox())
        box.setRange(-1, size - 1)
        box.setSpecialValueText("all")
        box.setToolTip("The frame or channel to use. Go below 0 for 'all', if this axis is depth.")
        box.valueChanged.connect(self.changed)
        return box


def _slice_text(cut: slice) -> str:
    step = f":{cut.step}" if cut.step not in (None, 1) else ""
    return f"{cut.start or ''}:{cut.stop or ''}{step}"
