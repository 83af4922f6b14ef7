"""Which layers are on show, and in which panels of napari's grid."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.widgets.model.bundles import TAG
from napari_edgerefine.widgets.model.layers.coordinates import world_factors
from napari_edgerefine.widgets.model.layers.outputs import TRANSIENT, layer_kind, unwrapped
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.session import Session

#: The share of its panel that a framed layer takes.
_FILL = 0.95


class Panels:
    def __init__(self, session: Session) -> None:
        self._session, self.viewer, self.outputs = session, session.viewer, session.outputs
        self._panels: list[list[Any]] = []
        #: What was on show before, such as the image of the last job.
        self._earlier: list[Any] = []
        self._framed: object = None
        self._users_stride = self.viewer.canvas.grid.stride
        for event in ("inserted", "removed", "reordered"):
            getattr(self.viewer.layers.events, event).connect(self._keep_panels)

    def put_shape(
        self, key: str, kind: str, vertices: Array, placement: Placement, name: str
    ) -> Any:
        """A Shapes layer with one line or box for the user to move."""
        self.outputs.drop(key)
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
        return self.outputs.adopt(key, layer)

    def show(self, *panels: Sequence[Any], centred: bool = False) -> None:
        """Show panels side by side, each with its layers from the bottom up.

        The dock's other inputs and outputs are hidden, but never the image that is being refined.
        """
        present = list(self.viewer.layers)
        kept = [[layer for layer in panel if layer in present] for panel in panels]
        kept = [panel for panel in kept if panel]
        if not kept:
            return
        shown, sources = [layer for panel in kept for layer in panel], self._session.sources
        image = sources.data.layer if sources.image is sources.data else None
        # Channels that add up are meant to be seen together.
        earlier = [layer for layer in self._earlier if layer.blending != "additive"]
        related = [*sources.layers(), *self.outputs.layers(), *earlier]
        self._earlier = [layer for layer in present if layer in (*earlier, *shown)]
        hidden = [
            layer
            for layer in present
            if layer not in (*shown, image) and (layer in related or TAG in layer.metadata)
        ]
        switched = [one for one in hidden if one.visible] + [
            one for one in shown if not one.visible
        ]
        same_cells = [panel[0] for panel in kept] == [panel[0] for panel in self._panels]
        self._panels, grid = [], self.viewer.canvas.grid
        if not same_cells:
            # While its grid is on, napari builds a new one, and keeps the old, at each new shape.
            grid.enabled = False
        for layer in switched:
            layer.visible = not layer.visible
        self._stack(shown)
        self._panels = kept
        grid.stride = self._stride() or self._users_stride
        grid.enabled = self._stride() is not None
        self._frame(shown[0], len(kept), centred)

    def _stack(self, shown: list[Any]) -> None:
        """Put the layers in this order, with no other image covering the first."""
        layers = self.viewer.layers
        covering = [
            index
            for index, layer in enumerate(layers)
            if layer_kind(layer) == "image"
            and layer.visible
            and layer.blending != "additive"
            and layer not in shown
        ]
        if covering and layers.index(shown[0]) < covering[-1]:
            layers.move(layers.index(shown[0]), covering[-1] + 1)
        others = [i for i, layer in enumerate(layers) if layer.visible and layer not in shown]
        floor = max([layers.index(shown[0]), *others])
        for layer in shown[1:]:
            if layers.index(layer) < floor:
                layers.move(layers.index(layer), floor + 1)
            floor = layers.index(layer)

    def _stride(self) -> int | None:
        """napari fills each cell of its grid with so many neighbours from the list of layers."""
        layers = list(self.viewer.layers)
        places = [[layers.index(one) for one in panel if one in layers] for panel in self._panels]
        places = [panel for panel in places if panel]
        if len(places) < 2:
            return None
        for stride in range(max(places[1]), 0, -1):
            cells = [{index // stride for index in panel} for panel in places]
            if all(len(cell) == 1 for cell in cells) and all(a != b for a, b in pairwise(cells)):
                return stride
        return None

    def _keep_panels(self) -> None:
        self._earlier = [layer for layer in self._earlier if layer in self.viewer.layers]
        grid = self.viewer.canvas.grid
        if self._panels and grid.enabled:
            grid.stride = self._stride() or self._users_stride

    def _frame(self, layer: Any, cells: int, centred: bool) -> None:
        """Bring a layer into view, unless that would only undo the user's own zoom and slice."""
        factors = world_factors(self.viewer, layer.units)
        low, high = layer.extent.world * factors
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
        shown = [axis - dims.ndim for axis in dims.displayed]
        if dims.ndisplay == 3 or min(shown) < -layer.ndim:
            self.viewer.fit_to_view(layers=unwrapped([layer]) if layer.ndim == dims.ndim else None)
            return
        # napari's own fit takes neither a layer with fewer axes than the viewer, nor its units.
        sides = (high - low + layer.extent.step * factors)[shown]
        camera, cell = self.viewer.scene.camera, self.viewer.canvas.viewbox_size(self.viewer.layers)
        camera.center = tuple((low + high)[shown] / 2)
        camera.zoom = _FILL * np.min(cell / sides)
