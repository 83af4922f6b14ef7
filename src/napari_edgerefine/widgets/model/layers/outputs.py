"""The layers that a dock adds to the viewer."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.widgets.model.layers.placement import Placement

LayerData: TypeAlias = tuple[Any, dict[str, Any], str]

#: Metadata key of layers that only illustrate something, and are never offered as inputs.
TRANSIENT = "edgerefine_transient"
#: Metadata key under which a result names its source.
REFINED_FROM = "refined from"
_LONGEST_NAME = 24


class Outputs:
    """Each key holds one layer, which the next of its kind replaces.

    An output that the user renames, paints on or picks as an input is theirs, and stays.
    """

    def __init__(self, viewer: Any, inputs: Callable[[], Iterable[Any]]) -> None:
        self.viewer, self._inputs = viewer, inputs
        self._layers: dict[str, Any] = {}
        self._forms: dict[str, object] = {}
        viewer.layers.events.removed.connect(self._removed)

    def get(self, key: str) -> Any:
        return self._layers.get(key)

    def layers(self) -> list[Any]:
        return list(self._layers.values())

    def put(
        self, key: str, kind: str, array: Array, placement: Placement, name: str, **style: Any
    ) -> Any:
        layer, form = self.get(key), (kind, len(placement.steps), set(placement.keywords))
        if layer is None or layer in self._inputs() or self._forms[key] != form:
            self.drop(key)
            self._forms[key] = form
            # napari would build its grid again for every new layer.
            self.viewer.canvas.grid.enabled = False
            return self.adopt(key, add_output(self.viewer, kind, array, placement, name, **style))
        self.viewer.layers.unlink_layers(unwrapped([layer]))
        update_output(layer, array, placement)
        layer.name, layer.metadata = name, style.get("metadata", {})
        if kind == "image":
            layer.reset_contrast_limits_range()
            if "contrast_limits" not in style:
                layer.reset_contrast_limits()
            for attribute in style.keys() & {"contrast_limits", "gamma", "colormap"}:
                setattr(layer, attribute, style[attribute])
        return self.adopt(key, layer)

    def adopt(self, key: str, layer: Any) -> Any:
        self._layers[key] = layer
        if not layer.metadata.get(TRANSIENT):
            layer.events.name.connect(self._edited)
            if layer_kind(layer) == "labels":
                layer.events.paint.connect(self._edited)
        return layer

    def drop(self, *keys: str) -> None:
        layers = [self._layers.pop(key) for key in keys if key in self._layers]
        remove_layers(self.viewer, [layer for layer in layers if layer not in self._inputs()])

    def _removed(self, event: Any) -> None:
        self._forget(event.value)

    def _edited(self, event: Any) -> None:
        self._forget(event.source)

    def _forget(self, layer: Any) -> None:
        self._layers = {key: kept for key, kept in self._layers.items() if kept != layer}


def unwrapped(layers: Iterable[Any]) -> list[Any]:
    """The layers without the proxy that docks get, which napari leaves on within lists."""
    return [inspect.unwrap(layer) for layer in layers]


def layer_kind(layer: Any) -> str:
    """The kind of a layer, such as "image" or "points"; subclasses count as their base."""
    bases = (base for base in layer.__class__.__mro__ if base.__module__.startswith("napari."))
    return str(next(bases).__name__.lower())


def looks_drawn(layer: Any) -> bool:
    """Whether an image is labels or a mask: whole numbers that mostly repeat along its rows."""
    if not isinstance(layer.data, np.ndarray) or layer.data.dtype.kind not in "bui" or layer.rgb:
        return False
    plane = layer.data[tuple(size // 2 for size in layer.data.shape[:-2])]
    lit = plane[:, 1:] != 0
    repeats = np.count_nonzero(lit & (plane[:, 1:] == plane[:, :-1]))
    return bool(repeats >= 0.75 * np.count_nonzero(lit))


def short_name(title: str, source: str) -> str:
    """A name for an output that fits napari's list of layers. It ends with that of its source."""
    source = source.removesuffix(" data").removesuffix(" smooth")
    room = _LONGEST_NAME - len(title) - 2
    if len(source) <= room:
        return f"{title}: {source}"
    # Files of one series differ in their endings.
    return f"{title}: …{source[1 - room :]}" if room > 5 else title


def add_layers(viewer: Any, layers: Sequence[LayerData]) -> list[Any]:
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
