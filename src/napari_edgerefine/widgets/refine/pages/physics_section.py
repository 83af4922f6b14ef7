"""The physics: its form, and an input for each array that it takes."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.tables import read_angles
from napari_edgerefine.operators import registry
from napari_edgerefine.operators.physics import Attachment, Physics
from napari_edgerefine.widgets.common.controls import Rows, column
from napari_edgerefine.widgets.common.form_chooser import FormChooser
from napari_edgerefine.widgets.common.layers import LayerPicker
from napari_edgerefine.widgets.common.worker import Worker
from napari_edgerefine.widgets.model.layers.snapshots import Content, Snapshot
from napari_edgerefine.widgets.refine.pages.attachments import ImageInput, PointsInput, TableInput


class PhysicsSection(QWidget):
    changed = Signal()

    def __init__(self, viewer: Any, worker: Worker) -> None:
        super().__init__()
        self._viewer, self._worker = viewer, worker
        self._inputs: dict[tuple[str, str], Any] = {}
        self._used: set[str] = set()
        self.chooser = FormChooser("Physics", "How the data were measured.", registry.available)
        self._rows = Rows()
        column(self.chooser, parent=self)
        self.chooser.changed.connect(self._show_inputs)
        self._show_inputs()

    @property
    def value(self) -> Physics:
        physics: Physics = self.chooser.value
        return physics

    @property
    def content(self) -> Content:
        """What the data of this physics are."""
        if self.chooser.kind.data_on_grid:
            return "field"
        return "projections" if "angles" in self.inputs else "signals"

    @property
    def inputs(self) -> dict[str, Any]:
        """The widget of each attachment of the chosen physics."""
        return {entry.key: self._input(entry) for entry in self.chooser.kind.attachments}

    def pickers(self) -> dict[str, LayerPicker]:
        pickers = {key: getattr(one, "picker", one) for key, one in self.inputs.items()}
        return {key: one for key, one in pickers.items() if isinstance(one, LayerPicker)}

    def attachments(
        self, grid: Snapshot | None, spacing: tuple[float, ...] | None
    ) -> dict[str, Snapshot | Array]:
        found: dict[str, Snapshot | Array | None] = {}
        for key, widget in self.inputs.items():
            if key not in self._used:
                continue
            if isinstance(widget, PointsInput):
                found[key] = widget.positions(grid, spacing)
            else:
                found[key] = widget.values if isinstance(widget, TableInput) else widget.snapshot()
        return {key: entry for key, entry in found.items() if entry is not None}

    def attach(self, key: str, layer: Any, values: Array | None) -> None:
        """Fill an attachment from a layer, or else from values."""
        widget = self.inputs[key]
        table = getattr(widget, "table", widget)
        if isinstance(table, TableInput):
            table.set_values(values if layer is None else None)
        if key in self.pickers():
            self.pickers()[key].set_layer(layer)

    def _input(self, attachment: Attachment) -> Any:
        name = (self.chooser.kind.key, attachment.key)
        if name not in self._inputs:
            if attachment.kind == "image":
                widget = ImageInput(self._viewer, self._worker, attachment.help)
            elif attachment.kind == "points":
                widget = PointsInput(self._viewer, self._worker, attachment.help)
            else:
                widget = TableInput(self._worker, attachment.help, self._read_values)
            widget.changed.connect(self.changed)
            self._rows.add(attachment.label, widget)
            self._inputs[name] = widget
        return self._inputs[name]

    def _read_values(self, path: Path) -> Array:
        return read_angles(path, getattr(self.value, "angle_unit", "degrees"))

    def _show_inputs(self) -> None:
        inputs = self.inputs
        self.chooser.form.insert(self._rows)
        with suppress(InputError):
            self._used = {key for key in inputs if f"attachment:{key}" not in self.value.unused()}
        shown = [widget for key, widget in inputs.items() if key in self._used]
        for widget in self._inputs.values():
            self._rows.show_row(widget, widget in shown)
        self.changed.emit()
