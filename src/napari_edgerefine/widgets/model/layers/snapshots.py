"""A part of a layer as a job sees it."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, Shape, is_grey
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.placement import SPACE_KEY
from napari_edgerefine.widgets.model.layers.file_voxels import FILE_VOXEL, FileVoxel, file_voxel
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.layers.selection import (
    VIEW_LABELS,
    Selection,
    default_selection,
    level_shapes,
)

#: Larger arrays are copied by the job as its first act, since that would stall the window.
COPY_AT_ONCE_BYTES = 2**25
#: Metadata key of a layer whose scale is its voxel size, and whose affine only lays it on another.
OWN_SCALE = "edgerefine_own_scale"
#: Metadata key of what the reader had to say about a layer's file.
NOTES = "edgerefine_notes"


@dataclass(frozen=True)
class Snapshot:
    """A layer's chosen part, as it was when a job began. Lazy data load only in `read`."""

    name: str
    shape: Shape
    spacing: tuple[float, ...]
    unit: str | None
    placement: Placement
    source: Any = field(repr=False)
    #: The chosen part within the layer's (level's) `whole_shape`.
    index: tuple[int | slice, ...]
    whole_shape: Shape
    #: Per axis, how many of the layer's finest voxels one voxel of the part spans.
    strides: tuple[float, ...]
    own_scale: bool = False
    #: "RAS" or "LPS" for a patient's coordinates.
    space: str | None = None
    notes: tuple[str, ...] = ()
    #: Whether `source` is a copy of the chosen part alone.
    copied: bool = False
    #: Set where the voxel size is that of the layer's file, and the layer itself is in pixels.
    file_voxel: FileVoxel | None = None

    @property
    def calibrated(self) -> bool:
        return self.unit is not None or any(side != 1 for side in self.spacing)

    @property
    def marks(self) -> dict[str, Any]:
        """The metadata with which a layer at this placement has this voxel size and space."""
        marks = {OWN_SCALE: self.own_scale, SPACE_KEY: self.space, FILE_VOXEL: self.file_voxel}
        return {key: mark for key, mark in marks.items() if mark}

    @property
    def in_memory(self) -> bool:
        return isinstance(self.source, np.ndarray) and not isinstance(self.source, np.memmap)

    def read(self) -> Array:
        """A private copy of the values. Call it in the background."""
        return np.array(self.view())

    def view(self) -> Any:
        """The values, neither loaded nor copied: a NumPy view or a dask array."""
        source, kept = self.source, self.placement.kept
        if self.copied:
            return source
        if not isinstance(source, np.ndarray):
            import dask.array as da

            source = source if isinstance(source, da.Array) else da.from_array(source, name=False)
        return source[self.index].transpose([sorted(kept).index(axis) for axis in kept])

    @property
    def measured_placement(self) -> Placement:
        """The placement that the part would have if its layer had the file's voxel size."""
        if self.file_voxel is None:
            return self.placement
        (sides, unit), keywords = self.file_voxel, dict(self.placement.keywords)
        factors = np.array([side or 1.0 for side in sides])
        keywords |= {name: tuple(keywords[name] * factors) for name in ("scale", "translate")}
        length = units.symbol(unit) if units.is_length(unit) else None
        keywords["units"] = tuple(length if side and length else "pixel" for side in sides)
        return Placement(keywords, self.placement.kept, self.placement.steps * factors[:, None])

    def affine(self) -> Array:
        """The homogeneous matrix from the part's indices to the world, in the part's unit."""
        placement = self.measured_placement
        keywords = dict(placement.keywords)
        if self.own_scale:
            del keywords["affine"]
        axes = [*self.placement.kept, -1]
        matrix = replace(placement, keywords=keywords).to_world()[np.ix_(axes, axes)]
        if self.unit is not None:
            for row, axis in enumerate(self.placement.kept):
                matrix[row] *= units.factor(str(keywords["units"][axis]), self.unit)
        return matrix

    def checksum(self) -> int | None:
        """Tells of edits in place, for which napari has no event. None for lazy data."""
        return zlib.crc32(np.ascontiguousarray(self.view()).data) if self.in_memory else None

    def frozen(self) -> Snapshot:
        """A snapshot that later edits of the layer cannot reach."""
        if not self.in_memory or self.view().nbytes > COPY_AT_ONCE_BYTES:
            return self
        return replace(self, source=self.read(), copied=True)


def take_snapshot(layer: Any, selection: Selection | None = None) -> Snapshot:
    """Note what a job needs of an Image or Labels layer, without loading or copying it."""
    selection = selection or default_selection(layer)
    source = _values(layer, selection.level)
    shapes = level_shapes(layer)
    shape = shapes[selection.level]
    kept = tuple(
        sorted(selection.kept, key=lambda a: layer.axis_labels[a].lower() not in VIEW_LABELS)
    )
    spans = [
        range(size)[cut if isinstance(cut, slice) else slice(cut, cut + 1)]
        for size, cut in zip(shape, selection.index, strict=True)
    ]
    coarseness = np.divide(shapes[0], shape)
    origin = np.add([span.start for span in spans], 0.5) * coarseness - 0.5
    factors = coarseness * [span.step for span in spans]
    corners = [layer.data_to_world(origin + step) for step in (0, *np.diag(factors))]
    world = np.array(corners, dtype=float).T
    affine = np.array(layer.affine.affine_matrix)
    physical = np.linalg.solve(affine[:-1, :-1], world - affine[:-1, -1:])
    keywords = {
        "scale": tuple(np.asarray(layer.scale) * factors),
        "translate": tuple(physical[:, 0]),
        "rotate": np.array(layer.rotate),
        "shear": np.array(layer.shear),
        "affine": affine,
        "units": tuple(layer.units),
        "axis_labels": tuple(layer.axis_labels),
    }
    own_scale = bool(layer.metadata.get(OWN_SCALE))
    measured = physical if own_scale else world
    sides = np.linalg.norm(measured[:, 1:] - measured[:, :1], axis=0)
    spacing, unit = _in_one_unit([sides[a] for a in kept], [layer.units[a] for a in kept])
    if (voxel := file_voxel(layer)) is not None and all(voxel.sides[a] for a in kept):
        spacing, unit = _rounded([sides[a] * voxel.sides[a] for a in kept]), voxel.unit
    else:
        voxel = None
    return Snapshot(
        name=str(layer.name),
        shape=tuple(len(spans[axis]) for axis in kept),
        spacing=spacing,
        unit=unit,
        placement=Placement(keywords, kept, physical[:, 1:] - physical[:, :1]),
        source=source,
        index=selection.index,
        whole_shape=shape,
        strides=tuple(float(factors[axis]) for axis in kept),
        own_scale=own_scale,
        space=layer.metadata.get(SPACE_KEY),
        notes=tuple(layer.metadata.get(NOTES, ())),
        file_voxel=voxel,
    )


def first_calibrated(image: Snapshot | None, smooth: Snapshot | None) -> Snapshot | None:
    """The layer that gives the voxel size: the image, unless only its smooth start has one."""
    return smooth if image and smooth and smooth.calibrated > image.calibrated else image


def _values(layer: Any, level: int) -> Any:
    values = layer.data[level] if layer.multiscale else layer.data
    if not getattr(layer, "rgb", False):
        return values
    if isinstance(values, np.ndarray) and values.nbytes <= COPY_AT_ONCE_BYTES and is_grey(values):
        return values[..., 0]
    raise InputError(
        f"The layer {layer.name!r} is RGB. Right-click it in the layer list, choose "
        "'Split RGB', and pick one channel."
    )


def _in_one_unit(sides: list[float], own: list[Any]) -> tuple[tuple[float, ...], str | None]:
    names = [str(unit) for unit in own]
    if not names or not all(map(units.is_length, names)):
        return _rounded(sides), None
    sides = [side * units.factor(name, names[-1]) for side, name in zip(sides, names, strict=True)]
    return _rounded(sides), units.symbol(names[-1])


def _rounded(sides: list[float]) -> tuple[float, ...]:
    # Differences of positions carry rounding errors, which would make equal sides unequal.
    return tuple(float(f"{side:.10g}") for side in sides)
