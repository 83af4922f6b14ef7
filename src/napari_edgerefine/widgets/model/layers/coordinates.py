"""What users draw and place in the viewer, in the voxels of a field."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.layers.selection import whole
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot, take_snapshot

#: How many slices a flat box reaches to either side.
BOX_HALF_DEPTH = 4
#: In pixels of the screen.
_EASY_TO_SEE = 60

Rasterise: TypeAlias = Callable[[Placement, Shape], Array]


@dataclass(frozen=True)
class Frame:
    """A layer's coordinates, noted so that they can be used after it has changed or gone."""

    to_world: Array
    units: tuple[Any, ...]

    @classmethod
    def of(cls, layer: Any) -> Self:
        origin = np.array(layer.data_to_world(np.zeros(layer.ndim)))
        steps = [np.array(layer.data_to_world(step)) - origin for step in np.eye(layer.ndim)]
        matrix = np.eye(layer.ndim + 1)
        matrix[:-1] = np.column_stack([*steps, origin])
        return cls(matrix, tuple(layer.units))

    def to_field(self, coordinates: Array, placement: Placement) -> Array:
        """Rows of the layer's data coordinates as fractional voxel indices of a field."""
        matrix, kept = self._matrix(placement)
        linear = matrix[kept, -len(self.to_world) : -1]
        result: Array = np.asarray(coordinates) @ linear.T + matrix[kept, -1]
        return result

    def from_field(self, placement: Placement) -> tuple[Array, Array]:
        """The matrix and the offset that take a field's voxel indices to the layer's."""
        matrix, kept = self._matrix(placement)
        rows = np.linalg.inv(matrix)[-len(self.to_world) : -1]
        return rows[:, kept], rows[:, -1]

    def _matrix(self, placement: Placement) -> tuple[Array, list[int]]:
        """From the layer to the field, with axes matched from the last as napari matches them."""
        field = placement.to_world()
        size = max(len(self.to_world), len(field))
        source, target = np.eye(size), np.eye(size)
        source[-len(self.to_world) :, -len(self.to_world) :] = self.to_world
        target[-len(field) :, -len(field) :] = field
        pairs = zip(self.units[::-1], placement.keywords.get("units", ())[::-1], strict=False)
        for axis, (own, other) in enumerate(pairs):
            source[-2 - axis] *= _factor(own, other)
        return np.linalg.solve(target, source), [a + size - len(field) for a in placement.kept]


def drawn_support(layer: Any, role: str = "support") -> Rasterise:
    """Note what a Shapes or Labels layer covers now. The result rasterises it, in any thread."""
    frame = Frame.of(layer)
    if not hasattr(layer, "shape_type"):
        return partial(_painted, take_snapshot(layer, whole(layer)).frozen(), frame)
    outlines = [
        _outline(np.array(vertices), kind)
        for vertices, kind in zip(layer.data, layer.shape_type, strict=True)
        if kind not in ("line", "path")
    ]
    if not outlines:
        raise InputError(
            f"The {role} layer {layer.name!r} holds no area. Draw an ellipse, a rectangle or a "
            f"polygon on it, or pick no {role}."
        )
    return partial(_filled, outlines, frame)


def box_region(corners: Array, shape: Shape) -> tuple[slice, ...]:
    """The voxels within the bounds of `corners`, given some depth where the box is flat."""
    low, high = np.rint(corners.min(axis=0)), np.rint(corners.max(axis=0))
    depth = np.where(low == high, BOX_HALF_DEPTH, 0)
    starts, stops = np.clip(low - depth, 0, shape), np.clip(high + depth + 1, 0, shape)
    if (starts >= stops).any():
        raise InputError("The box lies outside the image. Move it onto the image.")
    return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))


def world_factors(viewer: Any, names: Sequence[Any]) -> Array:
    """Per axis of a layer with these units, the viewer's coordinate for a length of one."""
    common = viewer.layers.extent.units
    if common is None:
        return np.ones(len(names))
    pairs = zip(names, common[-len(names) :], strict=True)
    return np.array([_factor(own, other) for own, other in pairs])


def axes_in_view(viewer: Any, placement: Placement) -> list[int]:
    """The axes of a field that run down and across the screen; its last two if it is edge-on."""
    first = viewer.dims.ndim - len(placement.steps)
    shown = [axis - first for axis in viewer.dims.displayed[-2:]]
    if not set(shown) <= set(placement.kept):
        shown = list(placement.kept[-2:])
    return [placement.kept.index(axis) for axis in shown]


def across_view(
    viewer: Any, placement: Placement, shape: Shape, fractions: Sequence[tuple[float, float]]
) -> Array:
    """Voxel indices at fractions of a field's height and width, in the slice on screen."""
    point, names = np.array(viewer.dims.point), viewer.layers.extent.units or ()
    here = Frame(np.eye(len(point) + 1), tuple(names)).to_field(point, placement)
    last, axes = np.subtract(shape, 1), axes_in_view(viewer, placement)
    vertices = np.tile(np.clip(np.rint(here), 0, last), (len(fractions), 1))
    vertices[:, axes] = np.multiply(fractions, last[axes])
    return vertices


def seek_interface(viewer: Any, labels: Array, placement: Placement) -> None:
    """If the slice on screen holds one phase only, go to the slice with the most interface."""
    if labels.ndim != 3:
        return
    (depth,) = {0, 1, 2} - set(axes_in_view(viewer, placement))
    slices = np.moveaxis(labels, depth, 0)
    crossings = np.count_nonzero(slices[..., 1:] != slices[..., :-1], axis=(1, 2))
    voxel = across_view(viewer, placement, labels.shape, [(0, 0)])
    if crossings.any() and not crossings[int(voxel[0, depth])]:
        voxel[0, depth] = crossings.argmax()
        world = _in_viewer(viewer, voxel[0], placement)
        axis, dims = placement.kept[depth], viewer.dims
        dims.set_point(dims.ndim - len(world) + axis, world[axis])


def look_at(viewer: Any, voxel: Array, placement: Placement, size: float) -> None:
    """Go to the slice of a voxel, centre it, and zoom in until `size` voxels are easy to see."""
    world, dims = _in_viewer(viewer, voxel, placement), viewer.dims
    point = [*dims.point[: dims.ndim - len(world)], *world]
    dims.point = point
    viewer.scene.camera.center = [point[axis] for axis in dims.displayed]
    steps = (_in_viewer(viewer, voxel + step, placement) - world for step in np.eye(len(voxel)))
    length = max(size, 4) * min(map(np.linalg.norm, steps))
    viewer.scene.camera.zoom = max(viewer.scene.camera.zoom, _EASY_TO_SEE / length)


def _in_viewer(viewer: Any, voxel: Array, placement: Placement) -> Array:
    world: Array = (placement.to_world() @ [*placement.expand_points(voxel[None])[0], 1])[:-1]
    world *= world_factors(viewer, placement.keywords.get("units", (None,) * len(world)))
    return world


def line_profile(field: Array, ends: Array, spacing: tuple[float, ...]) -> tuple[Array, Array]:
    """Physical distances and the nearest voxels' values along a line. Outside, values are NaN."""
    span = ends[-1] - ends[0]
    steps = np.linspace(0, 1, min(int(np.abs(span).max()) + 2, 4 * max(field.shape)))
    voxels = np.rint(ends[0] + steps[:, None] * span).astype(int)
    inside = ((voxels >= 0) & (voxels < field.shape)).all(axis=1)
    values = np.full(len(steps), np.nan)
    values[inside] = field[tuple(voxels[inside].T)]
    return steps * np.linalg.norm(span * spacing), values


def _factor(own: Any, other: Any) -> float:
    lengths = units.is_length(str(own)) and units.is_length(str(other))
    return units.converted([1.0], str(own), str(other))[0] if lengths else 1.0


def _painted(marks: Snapshot, frame: Frame, placement: Placement, shape: Shape) -> Array:
    from scipy.ndimage import affine_transform

    matrix, offset = frame.from_field(placement)
    support: Array = affine_transform(
        marks.read() != 0, matrix, offset, shape, order=0, mode="grid-constant"
    )
    return support


def _filled(outlines: list[Array], frame: Frame, placement: Placement, shape: Shape) -> Array:
    from skimage.draw import polygon2mask

    support = np.zeros(shape, dtype=bool)
    for outline in (frame.to_field(vertices, placement) for vertices in outlines):
        # An outline lies in one plane, and holds for every plane parallel to it.
        across = [int(np.ptp(outline, axis=0).argmin())] if len(shape) == 3 else []
        plane = polygon2mask(tuple(np.delete(shape, across)), np.delete(outline, across, axis=1))
        support |= np.expand_dims(plane, across)
    return support


def _outline(vertices: Array, kind: str) -> Array:
    if kind != "ellipse":
        return vertices
    turn = np.linspace(0, 2 * np.pi, 360, endpoint=False)[:, None]
    first, second = (vertices[1] - vertices[0]) / 2, (vertices[3] - vertices[0]) / 2
    outline: Array = vertices.mean(axis=0) + np.cos(turn) * first + np.sin(turn) * second
    return outline
