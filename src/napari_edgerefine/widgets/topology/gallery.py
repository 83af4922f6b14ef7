"""A page of seeds to choose from."""

from functools import partial

import numpy as np
from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import QButtonGroup, QCheckBox, QGridLayout, QToolButton, QWidget

from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.topology import Perturbation
from napari_edgerefine.widgets.common.controls import button, column, row
from napari_edgerefine.widgets.topology.previews import thumbnail

PAGE, _COLUMNS, _SIZE = 8, 4, 52


class Gallery(QWidget):
    """The fields of the seeds around the present one, continuous or binary."""

    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._first = 0
        self._fields: list[Array] = []
        self.binary = QCheckBox("Binary")
        self.binary.setToolTip("Show each field cut at the middle of its range.")
        self.binary.toggled.connect(self._paint)
        grid = QWidget()
        layout = QGridLayout(grid)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        group = QButtonGroup(self)
        self.tiles = [QToolButton() for _ in range(PAGE)]
        for offset, tile in enumerate(self.tiles):
            tile.setCheckable(True)
            tile.setIconSize(QSize(_SIZE, _SIZE))
            tile.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            tile.setToolTip("Use this seed.")
            tile.setStyleSheet("QToolButton:checked { background: rgba(86, 180, 233, 130); }")
            group.addButton(tile, offset)
            layout.addWidget(tile, *divmod(offset, _COLUMNS))
        group.idClicked.connect(self._pick)
        back = button("◀", "Earlier seeds.", partial(self._pick, -PAGE))
        on = button("▶", "Further seeds.", partial(self._pick, PAGE))
        column(grid, row(self.binary, back, on), parent=self)

    def show_seeds(self, shape: Shape, settings: Perturbation, plane: Region) -> None:
        self._first = settings.seed // PAGE * PAGE
        seeds = range(self._first, self._first + PAGE)
        self._fields = [thumbnail(shape, settings, seed, plane, _SIZE) for seed in seeds]
        self.tiles[settings.seed % PAGE].setChecked(True)
        self._paint()

    def _pick(self, offset: int) -> None:
        self.picked.emit(max(self._first + offset, 0))

    def _paint(self) -> None:
        for offset, field in enumerate(self._fields):
            grey = (255 * (field > 0.5 if self.binary.isChecked() else field)).astype(np.uint8)
            pixels = grey.tobytes()
            image = QImage(pixels, _SIZE, _SIZE, _SIZE, QImage.Format.Format_Grayscale8)
            self.tiles[offset].setIcon(QIcon(QPixmap.fromImage(image)))
            self.tiles[offset].setText(str(self._first + offset))
