"""Picking a layer as an input, and adding outputs that lie on it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from qtpy.QtCore import QSignalBlocker, Signal
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QWidget

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.widgets.common.canvas_guard import guard_canvas
from napari_edgerefine.widgets.common.controls import choice, column, row, small_button
from napari_edgerefine.widgets.common.selection_editor import SelectionEditor
from napari_edgerefine.widgets.model.layers.snapshots import (
    Content,
    Placement,
    Selection,
    Snapshot,
    default_selection,
    level_shapes,
    take_snapshot,
)

#: Metadata key of layers that only illustrate something, and are never offered as inputs.
TRANSIENT = "edgerefine_transient"


def layer_kind(layer: Any) -> str:
    """The kind of a layer, such as "image" or "points"; subclasses count as their base."""
    bases = (base for base in layer.__class__.__mro__ if base.__module__.startswith("napari."))
    return str(next(bases).__name__.lower())


class LayerPicker(QWidget):
    """A list of the viewer's layers of some kinds, with the part of the chosen one to use.

    With `empty`, that text stands for no layer, and is the choice until another is made.
    With `openable`, a button emits `open_requested`.
    """

    changed = Signal()
    open_requested = Signal()

    def __init__(
        self,
        viewer: Any,
        tooltip: str,
        kinds: Sequence[str] = ("image", "labels"),
        *,
        empty: str | None = None,
        openable: bool = False,
    ) -> None:
        super().__init__()
        self._viewer, self._kinds, self._empty = viewer, kinds, empty
        self._layers: list[Any] = []
        self._content: Content = "field"
        self._shapes: object = None
        self.layer: Any = None
        self.editor: SelectionEditor | None = None
        self.setToolTip(tooltip)
        self.box = choice({}, tooltip)
        self.box.currentIndexChanged.connect(self._picked)
        self.part_button = small_button(
            "✂", "Choose a frame, channel, level or region.", self._fold
        )
        self.part_button.setCheckable(True)
        self.open_button = small_button("…", "Open a file.", self.open_requested.emit)
        column(row(self.box, self.part_button, self.open_button), parent=self)
        self.open_button.setVisible(openable)
        self.part_button.hide()
        for event in ("inserted", "removed", "reordered", "renamed"):
            getattr(viewer.layers.events, event).connect(self._refresh)
        self._refresh()

    @property
    def selection(self) -> Selection | None:
        return None if self.editor is None else self.editor.selection

    @property
    def untouched(self) -> bool:
        """Whether the chosen part is still the one that the layer came with."""
        with suppress(InputError):
            return self.editor is None or self.selection == default_selection(
                self.layer, self._content
            )
        return False

    def offer(self, layer: Any) -> None:
        """Pick a layer if it is of a kind that is listed."""
        self._refresh()
        if layer in self._layers:
            self.set_layer(layer)

    def set_layer(self, layer: Any, axes: Sequence[int] | None = None) -> None:
        """Pick a layer. `axes` are those to use in full, where the caller knows them."""
        self._refresh()  # The layer may be so new that its event is still on its way here.
        self.box.setCurrentIndex(self._layers.index(layer))
        if axes is not None and self.editor is not None:
            index = tuple(slice(None) if axis in axes else 0 for axis in range(layer.ndim))
            self.editor.set_selection(Selection(index))

    def set_content(self, content: Content) -> None:
        if content != self._content:
            self._content = content
            self._rebuild_editor()
            self.changed.emit()

    def peek(self) -> Snapshot | None:
        """The chosen part, sharing the layer's data."""
        return None if self.editor is None else take_snapshot(self.layer, self.selection)

    def snapshot(self) -> Snapshot | None:
        """The chosen part, for a job: later changes to the layer do not reach it."""
        part = self.peek()
        return None if part is None else part.frozen()

    def follow(self, leader: "LayerPicker") -> None:
        """Use the same part as another picker, whenever both layers have the same shape."""
        with suppress(InputError):
            selection = leader.selection
            same = self.editor is not None and self._shapes == leader._shapes
            if same and self.editor and selection and selection != self.selection:
                self.editor.set_selection(selection)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        guard_canvas(self, self._viewer)

    def _refresh(self) -> None:
        layers = [
            layer
            for layer in self._viewer.layers
            if layer_kind(layer) in self._kinds and not layer.metadata.get(TRANSIENT)
        ]
        self._layers = layers if self._empty is None else [None, *layers]
        with QSignalBlocker(self.box):
            self.box.clear()
            self.box.addItems([self._empty if one is None else one.name for one in self._layers])
            if self.layer in self._layers:
                self.box.setCurrentIndex(self._layers.index(self.layer))
        self._picked()

    def _picked(self) -> None:
        layer = self._layers[self.box.currentIndex()] if self._layers else None
        if layer == self.layer:
            return
        for one, action in ((self.layer, "disconnect"), (layer, "connect")):
            if one is not None:
                for event in ("data", "scale", "translate", "affine", "units", "axis_labels"):
                    getattr(getattr(one.events, event), action)(self._layer_edited)
        self.layer = layer
        self._rebuild_editor()
        self.changed.emit()

    def _layer_edited(self, event: Any) -> None:
        if self.editor and (
            event.type == "axis_labels" or level_shapes(self.layer) != self._shapes
        ):
            self._rebuild_editor()
        self.changed.emit()

    def _rebuild_editor(self) -> None:
        if self.editor is not None:
            self.editor.hide()
            self.editor.deleteLater()
        self.editor = self._shapes = None
        if self.layer is not None and layer_kind(self.layer) in ("image", "labels"):
            self._shapes = shapes = level_shapes(self.layer)
            selection = default_selection(self.layer, self._content)
            self.editor = SelectionEditor(self.layer, selection)
            self.editor.changed.connect(self.changed)
            self.layout().addWidget(self.editor)
            picks = any(n > 1 for axis, n in enumerate(shapes[0]) if axis not in selection.kept)
            self.part_button.setChecked(picks or not isinstance(self.layer.data, np.ndarray))
            self._fold()
        self.part_button.setVisible(self.editor is not None)

    def _fold(self) -> None:
        if self.editor is not None:
            self.editor.setVisible(self.part_button.isChecked())


def add_layers(viewer: Any, layers: Sequence[tuple[Any, dict[str, Any], str]]) -> list[Any]:
    return [getattr(viewer, f"add_{kind}")(values, **keywords) for values, keywords, kind in layers]


def add_output(
    viewer: Any, kind: str, array: Array, placement: Placement, name: str, **style: Any
) -> Any:
    """Add an "image" or "labels" layer that lies exactly where `placement` says."""
    if kind == "image":
        style = {"rgb": False, **style}
    add = getattr(viewer, f"add_{kind}")
    return add(placement.expand(array), name=name, **placement.keywords, **style)


def remove_layers(viewer: Any, layers: Sequence[Any]) -> None:
    """Remove those of the layers that the viewer still holds."""
    if present := [layer for layer in layers if layer in viewer.layers]:
        with viewer.layers.batched_update():
            for layer in present:
                viewer.layers.remove(layer)


def update_output(layer: Any, array: Array, placement: Placement) -> None:
    """Give an output new values and a new place. Removing a layer takes napari far longer."""
    layer.data = placement.expand(array)
    for name, value in placement.keywords.items():
        current = layer.affine.affine_matrix if name == "affine" else getattr(layer, name)
        if not np.array_equal(current, value):
            setattr(layer, name, value)
