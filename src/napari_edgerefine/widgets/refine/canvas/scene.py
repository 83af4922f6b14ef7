"""The layers that the main dock has added, and which layers are on show."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.refinement.phases.levels import MOST_PHASES
from napari_edgerefine.widgets.common.layers import (
    TRANSIENT,
    add_output,
    layer_kind,
    remove_layers,
    update_output,
)
from napari_edgerefine.widgets.model.bundles import TAG
from napari_edgerefine.widgets.model.layers.coordinates import Frame
from napari_edgerefine.widgets.model.layers.snapshots import Placement
from napari_edgerefine.widgets.refine.pages.histogram import phase_colour


class Scene:
    """Each key holds one output, which the next of its kind replaces.

    An output that the user renames, paints on or picks as an input is theirs, and stays.
    """

    def __init__(self, viewer: Any, inputs: Callable[[], Iterable[Any]]) -> None:
        self.viewer, self._inputs = viewer, inputs
        self._outputs: dict[str, Any] = {}
        self._forms: dict[str, object] = {}
        self._framed: object = None
        self.shown: list[str] = []
        viewer.layers.events.removed.connect(self._removed)

    def get(self, key: str) -> Any:
        return self._outputs.get(key)

    def put(
        self, key: str, kind: str, array: Array, placement: Placement, name: str, **style: Any
    ) -> Any:
        layer, form = self.get(key), (kind, len(placement.steps), set(placement.keywords))
        if layer is None or layer in self._inputs() or self._forms[key] != form:
            self.drop(key)
            self._forms[key] = form
            # napari would build its grid again for every new layer. `show` brings it back.
            self.viewer.canvas.grid.enabled = False
            return self.adopt(key, add_output(self.viewer, kind, array, placement, name, **style))
        self.viewer.layers.unlink_layers(self.unwrapped([layer]))
        update_output(layer, array, placement)
        layer.name, layer.metadata = name, style.get("metadata", {})
        if kind == "image":
            layer.reset_contrast_limits_range()
            if "contrast_limits" not in style:
                layer.reset_contrast_limits()
            for attribute in style.keys() & {"contrast_limits", "gamma", "colormap"}:
                setattr(layer, attribute, style[attribute])
        return self.adopt(key, layer)

    def put_shape(
        self, key: str, kind: str, vertices: Array, placement: Placement, name: str
    ) -> Any:
        """A Shapes layer with one line or box for the user to move."""
        self.drop(key)
        layer = self.viewer.add_shapes(
            [placement.expand_points(vertices)],
            shape_type=kind,
            name=name,
            edge_color="#56b4e9",
            edge_width=max(0.3, float(np.ptp(vertices, axis=0).max()) / 120),
            face_color="transparent",
            metadata={TRANSIENT: True},
            **placement.keywords,
        )
        return self.adopt(key, layer)

    def across_view(
        self, placement: Placement, shape: Shape, fractions: Sequence[tuple[float, float]]
    ) -> Array:
        """Voxel indices at fractions of a field's height and width, in the slice on screen."""
        point = np.array(self.viewer.dims.point)
        here = Frame(np.eye(len(point) + 1), ()).to_field(point, placement)
        last = np.subtract(shape, 1)
        vertices = np.tile(np.clip(np.rint(here), 0, last), (len(fractions), 1))
        vertices[:, -2:] = np.multiply(fractions, last[-2:])
        return vertices

    def seek_interface(self, labels: Array, placement: Placement) -> None:
        """If the slice on screen holds one phase only, go to the slice with the most interface."""
        if labels.ndim != 3:
            return
        voxel = self.across_view(placement, labels.shape, [(0, 0)])
        crossings = np.count_nonzero(labels[..., 1:] != labels[..., :-1], axis=(1, 2))
        if crossings.any() and not crossings[int(voxel[0, 0])]:
            voxel[0, 0] = crossings.argmax()
            world = placement.to_world() @ [*placement.expand_points(voxel)[0], 1]
            axis, dims = placement.kept[0], self.viewer.dims
            dims.set_point(dims.ndim - len(placement.steps) + axis, world[axis])

    @staticmethod
    def unwrapped(layers: Iterable[Any]) -> list[Any]:
        """The layers without the proxy that docks get, which napari leaves on within lists."""
        return [inspect.unwrap(layer) for layer in layers]

    def adopt(self, key: str, layer: Any) -> Any:
        self._outputs[key] = layer
        if not layer.metadata.get(TRANSIENT):
            layer.events.name.connect(self._edited)
            if layer_kind(layer) == "labels":
                layer.events.paint.connect(self._edited)
        return layer

    def adopt_start(self, layer: Any) -> None:
        """A new smooth start takes the place of the last one that was made here."""
        self.drop("start")
        self.adopt("start", layer)

    def drop(self, *keys: str) -> None:
        outputs = [self._outputs.pop(key) for key in keys if key in self._outputs]
        remove_layers(self.viewer, [layer for layer in outputs if layer not in self._inputs()])

    def show(self, layers: Sequence[Any], *, grid: bool = False, centred: bool = False) -> None:
        """Show these layers and hide the dock's other inputs and outputs."""
        present = list(self.viewer.layers)
        shown = [layer for layer in layers if layer in present]
        if not shown:
            return
        related = [*self._inputs(), *self._outputs.values()]
        switched = [
            layer
            for layer in present
            if layer.visible != (layer in shown)
            and (layer in shown or layer in related or TAG in layer.metadata)
        ]
        grid = grid and len(shown) > 1
        # While its grid is on, napari builds a new one, and keeps the old, at each new shape.
        self.viewer.canvas.grid.enabled = grid and not switched
        for layer in switched:
            layer.visible = not layer.visible
        self.viewer.canvas.grid.enabled = grid
        self.shown = [layer.name for layer in present if layer in shown]
        self._frame(shown[0], len(shown) if grid else 1, centred)

    def _frame(self, layer: Any, cells: int, centred: bool) -> None:
        """Bring a layer into view, unless that would only undo the user's own zoom and slice."""
        low, high = layer.extent.world
        framed = (tuple(low), tuple(high), cells)
        if framed == self._framed and not centred:
            return
        self._framed = framed
        dims = self.viewer.dims
        for axis, start, stop in zip(
            range(dims.ndim - layer.ndim, dims.ndim), low, high, strict=True
        ):
            if centred or not start <= dims.point[axis] <= stop:
                dims.set_point(axis, (start + stop) / 2)
        # napari cannot frame a layer that has fewer axes than the viewer.
        whole = layer.ndim != dims.ndim
        # Each time that it is given layers, napari leaves dead connections on them.
        whole = whole or np.array_equal(self.viewer.layers.extent.world, (low, high))
        self.viewer.fit_to_view(layers=None if whole else self.unwrapped([layer]))

    def _removed(self, event: Any) -> None:
        self._forget(event.value)

    def _edited(self, event: Any) -> None:
        self._forget(event.source)

    def _forget(self, layer: Any) -> None:
        self._outputs = {key: kept for key, kept in self._outputs.items() if kept != layer}


def look_of(layer: Any) -> dict[str, Any]:
    """The style that makes a new image comparable with `layer`."""
    if layer is None or layer_kind(layer) != "image":
        return {}
    names = ("contrast_limits", "gamma")
    return {"colormap": layer.colormap.name, **{name: getattr(layer, name) for name in names}}


def signed_look(values: Array) -> dict[str, Any]:
    """The style for a residual or a difference: white is zero."""
    spread = values.ravel()[:: max(1, values.size // 10**5)]
    limit = float(np.percentile(np.abs(np.nan_to_num(spread)), 99.5)) or 1.0
    return {"colormap": "PiYG", "contrast_limits": (-limit, limit)}


def phase_look() -> dict[str, Any]:
    """Labels in the colours of the histogram's lines."""
    colours = {phase: phase_colour(phase) for phase in range(1, MOST_PHASES)}
    return {"colormap": {**colours, 0: "transparent", None: "white"}}
