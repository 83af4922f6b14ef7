"""Inputs that can come from a layer or from a file: images, points and lists of values."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QLineEdit, QWidget

from napari_edgerefine.arrays import Array
from napari_edgerefine.files.tables import read_points
from napari_edgerefine.widgets.common import dialogs
from napari_edgerefine.widgets.common.controls import column, narrow, row, small_button
from napari_edgerefine.widgets.common.layers import LayerPicker, add_layers
from napari_edgerefine.widgets.common.worker import Worker
from napari_edgerefine.widgets.model.bundles import TAG, LayerData, file_layers
from napari_edgerefine.widgets.model.layers.coordinates import Frame
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot
from napari_edgerefine.widgets.model.work.background import single_step

TABLES = "Tables (*.txt *.csv *.tsv *.tlt *.rawtlt);;All files (*)"


class ImageInput(LayerPicker):
    """An Image or Labels layer, or a file that becomes one, hidden unless `shown`."""

    def __init__(
        self, viewer: Any, worker: Worker, tooltip: str, empty: str = "none", *, shown: bool = False
    ) -> None:
        super().__init__(viewer, tooltip, empty=empty, openable=True)
        self._worker, self._shown = worker, shown
        self.open_requested.connect(self._browse)

    def open(self, path: Path) -> None:
        """Pick an image file. A scan or a saved run fills in the whole dock instead."""
        title = f"Opening {path.name}"
        self._worker.start(title, lambda: single_step(title, lambda: file_layers(path)), self._add)

    def _add(self, layers: list[LayerData]) -> None:
        added = add_layers(self._viewer, layers)
        if TAG not in added[-1].metadata:
            added[-1].visible = self._shown
            self.offer(added[-1])

    def _browse(self) -> None:
        if path := dialogs.ask_open(self, "Open a file"):
            self.open(path)


class TableInput(QWidget):
    """Numbers from a table file: one value, or one position, per row."""

    changed = Signal()

    def __init__(self, worker: Worker, tooltip: str, read: Callable[[Path], Array]) -> None:
        super().__init__()
        self._worker, self._read = worker, read
        self.values: Array | None = None
        self.setToolTip(tooltip)
        self.summary = narrow(QLineEdit())
        self.summary.setReadOnly(True)
        self.summary.setPlaceholderText("no table")
        self.summary.setToolTip(tooltip)
        self.clear_button = small_button("×", "Forget this table.", lambda: self.set_values(None))
        self.open_button = small_button("…", "Open a text or CSV table.", self._browse)
        column(row(self.summary, self.clear_button, self.open_button), parent=self)
        self.clear_button.hide()

    def set_values(self, values: Array | None) -> None:
        self.values = values
        self.clear_button.setVisible(values is not None)
        if values is None:
            self.summary.clear()
        elif values.ndim == 2:
            self.summary.setText(f"{len(values)} positions")
        else:
            self.summary.setText(f"{values[0]:.4g} to {values[-1]:.4g} ({len(values)})")
        self.summary.setCursorPosition(0)
        self.changed.emit()

    def _browse(self) -> None:
        if path := dialogs.ask_open(self, "Open a table", TABLES):
            with self._worker.reporting():
                self.set_values(self._read(path))


class PointsInput(QWidget):
    """Positions from a Points layer, or else from a table."""

    changed = Signal()

    def __init__(self, viewer: Any, worker: Worker, tooltip: str) -> None:
        super().__init__()
        self.setToolTip(tooltip)
        self.picker = LayerPicker(viewer, tooltip, ("points",), empty="no layer")
        self.table = TableInput(worker, tooltip, read_points)
        column(self.picker, self.table, parent=self)
        self.picker.changed.connect(self._picked)
        self.table.changed.connect(self.changed)

    def positions(self, grid: Snapshot | None, spacing: tuple[float, ...] | None) -> Array | None:
        """Physical coordinates, with the centre of the field's first voxel at zero."""
        layer = self.picker.layer
        if layer is None:
            return self.table.values
        if grid is None:
            return np.array([layer.data_to_world(point) for point in layer.data])
        positions: Array = Frame.of(layer).to_field(layer.data, grid.placement)
        # Rounding undoes the error of the way there and back, which could leave a boundary.
        return positions.round(10) * (spacing or grid.spacing)

    def _picked(self) -> None:
        self.table.setVisible(self.picker.layer is None)
        self.changed.emit()
