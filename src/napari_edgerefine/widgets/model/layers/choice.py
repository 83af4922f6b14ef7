"""The choice of a layer, and of a part of it, as an input."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from psygnal import Signal

from napari_edgerefine.arrays import Shape
from napari_edgerefine.widgets.model.layers.outputs import TRANSIENT, layer_kind
from napari_edgerefine.widgets.model.layers.selection import (
    Content,
    Part,
    Selection,
    default_selection,
    level_shapes,
)
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot, take_snapshot

_LIST_EVENTS = ("inserted", "removed", "reordered", "renamed")
_EDITS = ("data", "scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")


class LayerChoice:
    """One of the viewer's layers of some kinds. Unless it is `optional`, the first will do."""

    #: The layer, its part, its values or its place have changed.
    changed = Signal()
    #: The layers to choose from have changed.
    listed = Signal()

    def __init__(
        self, layers: Any, kinds: Sequence[str] = ("image", "labels"), *, optional: bool = False
    ) -> None:
        self.layers, self._kinds, self._optional = layers, kinds, optional
        self._content: Content = "field"
        self.layer: Any = None
        #: None where the layer holds no array.
        self.part: Part | None = None
        self.shapes: list[Shape] = []
        #: Counts the changes, so that whatever was derived from the choice can tell its age.
        self.version = 0
        for event in _LIST_EVENTS:
            getattr(layers.events, event).connect(self._relist)
        self._relist()

    def options(self) -> list[Any]:
        layers = [
            layer
            for layer in self.layers
            if layer_kind(layer) in self._kinds and not layer.metadata.get(TRANSIENT)
        ]
        return [None, *layers] if self._optional else layers

    @property
    def selection(self) -> Selection | None:
        return None if self.part is None else self.part.selection(self.shapes)

    @property
    def untouched(self) -> bool:
        """Whether the part is still the one that the layer came with."""
        return self.part == self._default_part()

    def offer(self, layer: Any) -> None:
        """Pick a layer if it is of a kind that is listed."""
        if layer in self.options():
            self.set_layer(layer)

    def set_layer(self, layer: Any, axes: Sequence[int] | None = None) -> None:
        """Pick a layer. `axes` are those to use in full, where the caller knows them."""
        if layer == self.layer:
            return
        self._listen("disconnect")
        self.layer = layer
        self._listen("connect")
        self._reset_part()
        if axes is not None:
            self.part = Part({axis: 0 for axis in range(layer.ndim) if axis not in axes})
        self._announce()

    def set_part(self, **changes: Any) -> None:
        """Change the `picked` indices, the `level` or the `region`."""
        if self.part is not None and (part := replace(self.part, **changes)) != self.part:
            self.part = part
            self._announce()

    def set_content(self, content: Content) -> None:
        if content != self._content:
            self._content = content
            self._reset_part()
            self._announce()

    def follow(self, leader: "LayerChoice") -> None:
        """Use the same part as another choice, if both layers have the same shape."""
        if leader.part is not None and self.shapes == leader.shapes:
            self.set_part(**vars(leader.part))

    def peek(self) -> Snapshot | None:
        """The chosen part, sharing the layer's data."""
        return None if self.part is None else take_snapshot(self.layer, self.selection)

    def snapshot(self) -> Snapshot | None:
        """The chosen part, for a job: later changes to the layer do not reach it."""
        part = self.peek()
        return None if part is None else part.frozen()

    def close(self) -> None:
        """Stop following the viewer."""
        self._listen("disconnect")
        for event in _LIST_EVENTS:
            getattr(self.layers.events, event).disconnect(self._relist)

    def _listen(self, action: str) -> None:
        if self.layer is not None:
            painting = ("paint",) if layer_kind(self.layer) == "labels" else ()
            for event in (*_EDITS, *painting):
                getattr(getattr(self.layer.events, event), action)(self._edited)

    def _relist(self) -> None:
        options = self.options()
        if self.layer not in options:
            self.set_layer(options[0] if options else None)
        self.listed.emit()

    def _edited(self, event: Any) -> None:
        if self.part and (event.type == "axis_labels" or level_shapes(self.layer) != self.shapes):
            self._reset_part()
        self._announce()

    def _default_part(self) -> Part | None:
        if self.layer is None or layer_kind(self.layer) not in ("image", "labels"):
            return None
        return Part.of(default_selection(self.layer, self._content))

    def _reset_part(self) -> None:
        self.part = self._default_part()
        self.shapes = [] if self.part is None else level_shapes(self.layer)

    def _announce(self) -> None:
        self.version += 1
        self.changed.emit()
