"""Which part of a layer a job works on, and where its outputs go. No Qt."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.errors import InputError

TIME_LABELS = frozenset({"t", "time", "frame", "frames"})
CHANNEL_LABELS = frozenset({"c", "ch", "channel", "channels", "s"})
#: Larger arrays are copied by the job as its first act, since that would stall the window.
COPY_AT_ONCE_BYTES = 2**25


@dataclass(frozen=True)
class Selection:
    """Per axis of a layer, one index (a frame or a channel) or the stretch to use."""

    index: tuple[int | slice, ...]
    level: int = 0

    @property
    def kept(self) -> tuple[int, ...]:
        return tuple(axis for axis, cut in enumerate(self.index) if isinstance(cut, slice))


@dataclass(frozen=True)
class Placement:
    """Puts an array on the part of a layer that it came from."""

    #: Keywords for `viewer.add_image` and its kin.
    keywords: dict[str, Any]
    #: The layer's axes that the array has; it lies at one index of each other axis.
    kept: tuple[int, ...]
    #: Physical displacement per step along each of the layer's axes, as columns.
    steps: Array

    @classmethod
    def plain(cls, spacing: Sequence[float], unit: str | None = None) -> Placement:
        """For a field that lies on no layer yet."""
        keywords: dict[str, Any] = {"scale": tuple(spacing), "translate": (0.0,) * len(spacing)}
        if unit is not None:
            keywords["units"] = (unit,) * len(spacing)
        return cls(keywords, tuple(range(len(spacing))), np.diag(spacing))

    def expand(self, array: Array) -> Array:
        """The array with the layer's other axes put back, at length one."""
        return np.expand_dims(array, [a for a in range(len(self.steps)) if a not in self.kept])

    def shifted(self, region: Sequence[slice]) -> Placement:
        """The placement of a region of the array."""
        shift = self.steps[:, self.kept] @ [cut.start or 0 for cut in region]
        translate = tuple(self.keywords["translate"] + shift)
        return replace(self, keywords={**self.keywords, "translate": translate})


@dataclass(frozen=True)
class Snapshot:
    """A layer's chosen part, as it was when a job began. Lazy data load only in `read`."""

    name: str
    shape: Shape
    spacing: tuple[float, ...]
    unit: str | None
    placement: Placement
    source: Any = field(repr=False)
    index: tuple[int | slice, ...] = ()

    def read(self, stride: int = 1) -> Array:
        """A private copy of the values, or of every `stride`-th. Call it in the background."""
        index = tuple(
            slice(cut.start, cut.stop, stride) if isinstance(cut, slice) else cut
            for cut in self.index
        )
        return np.array(self.source[index])

    def frozen(self) -> Snapshot:
        """A snapshot that later edits of the layer cannot reach."""
        in_memory = isinstance(self.source, np.ndarray) and not isinstance(self.source, np.memmap)
        if not in_memory or math.prod(self.shape) * self.source.itemsize > COPY_AT_ONCE_BYTES:
            return self
        return replace(self, source=self.read(), index=(slice(None),) * len(self.shape))


def default_selection(layer: Any, *, spatial: bool = True) -> Selection:
    """All of space, at the first frame and channel. Data that are not `spatial` keep three axes."""
    shape = level_shapes(layer)[0]
    axes = list(range(layer.ndim))
    if spatial:
        axes = [axis for axis in axes if not _is_frame_or_channel(layer, axis)]
        # A short unnamed axis is far more often channels than depth.
        axes = [
            axis
            for axis in axes
            if axis in axes[-2:] or shape[axis] > (1 if _is_named(layer, axis) else 4)
        ]
    return Selection(tuple(slice(None) if a in axes[-3:] else 0 for a in range(layer.ndim)))


def level_shapes(layer: Any) -> list[Shape]:
    levels = layer.data if layer.multiscale else [layer.data]
    return [tuple(int(size) for size in level.shape[: layer.ndim]) for level in levels]


def parse_region(text: str, shape: Shape) -> tuple[slice, ...]:
    """Slices from text such as "0:32, :, 100:300"; empty text is everything."""
    if not text.strip():
        return (slice(None),) * len(shape)
    try:
        ends = [part.split(":") for part in text.split(",")]
        region = tuple(
            slice(*slice(_optional_int(start), _optional_int(stop)).indices(size)[:2])
            for (start, stop), size in zip(ends, shape, strict=True)
        )
    except ValueError:
        example = ", ".join(f"0:{size}" for size in shape)
        raise InputError(f"The region is {text!r}; give start:stop per axis: {example}.") from None
    if any(cut.start >= cut.stop for cut in region):
        raise InputError(f"The region {text!r} holds nothing of a layer of shape {shape}.")
    return region


def take_snapshot(layer: Any, selection: Selection | None = None) -> Snapshot:
    """Note what a job needs of an Image or Labels layer, without loading or copying it."""
    if getattr(layer, "rgb", False):
        raise InputError(
            f"The layer {layer.name!r} is RGB. Right-click it in the layer list, choose "
            "'Split RGB', and pick one channel."
        )
    selection = selection or default_selection(layer)
    shapes = level_shapes(layer)
    shape, kept = shapes[selection.level], selection.kept
    factors = np.divide(shapes[0], shape)
    first = [cut.start or 0 if isinstance(cut, slice) else cut for cut in selection.index]
    origin = (np.add(first, 0.5) * factors) - 0.5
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
    sides = np.linalg.norm(world[:, 1:] - world[:, :1], axis=0)
    spacing, unit = _in_one_unit([sides[a] for a in kept], [layer.units[a] for a in kept])
    return Snapshot(
        name=str(layer.name),
        shape=tuple(len(range(shape[axis])[selection.index[axis]]) for axis in kept),  # type: ignore[arg-type]
        spacing=spacing,
        unit=unit,
        placement=Placement(keywords, kept, physical[:, 1:] - physical[:, :1]),
        source=layer.data[selection.level] if layer.multiscale else layer.data,
        index=selection.index,
    )


def is_time(layer: Any, axis: int) -> bool:
    named = layer.axis_labels[axis].lower() in TIME_LABELS
    return named or bool(layer.units[axis].is_compatible_with("second"))


def _is_frame_or_channel(layer: Any, axis: int) -> bool:
    return is_time(layer, axis) or layer.axis_labels[axis].lower() in CHANNEL_LABELS


def _is_named(layer: Any, axis: int) -> bool:
    return not layer.axis_labels[axis].lstrip("-").isdigit()


def _optional_int(text: str) -> int | None:
    return int(text) if text.strip() else None


def _in_one_unit(sides: list[float], units: list[Any]) -> tuple[tuple[float, ...], str | None]:
    if units and all(unit.is_compatible_with("metre") for unit in units):
        sides = [(side * unit).m_as(units[-1]) for side, unit in zip(sides, units, strict=True)]
        return _rounded(sides), f"{units[-1]:~}"
    return _rounded(sides), None


def _rounded(sides: list[float]) -> tuple[float, ...]:
    # Differences of positions carry rounding errors, which would make equal sides unequal.
    return tuple(float(f"{side:.10g}") for side in sides)
