"""What instruments with sensors on a surface share: their grid, positions and checks."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Shape, field_shape, finite_array, voxel_spacing
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.physics import Physics, Setting
from napari_edgerefine.options import option

#: The lowest conductivity or diffusivity, as a share of the background's.
FLOOR = 1e-3


@dataclass(frozen=True)
class ProbedPhysics(Physics):
    """A physics whose data do not tell the field's grid."""

    grid: tuple[int, ...] | None = option(
        None,
        "Voxels per axis, for when there is no smooth field yet.",
        label="Grid",
        minimum=2,
        rare=True,
    )
    voxel: tuple[float, ...] | None = option(
        None,
        "Voxel size per axis, for when there is no smooth field yet.",
        label="Voxel size",
        minimum=0,
        rare=True,
    )

    #: What the axes of the data count, for messages.
    layout: ClassVar[str]

    def field_grid(self, setting: Setting) -> tuple[Shape, tuple[float, ...] | None]:
        """The field's own shape and voxel size; those of the form until there is a field."""
        if setting.data.ndim < 2:
            raise InputError(f"The data have shape {setting.data.shape}; give {self.layout}.")
        if setting.shape is not None:
            return setting.shape, setting.spacing or self.voxel
        if self.grid is None or self.voxel is None:
            raise InputError(
                f"The data of {self.title.lower()} do not tell the size of the field. Pick a "
                "smooth field, or set the grid and the voxel size."
            )
        return self.grid, self.voxel


def checked_grid(
    shape: ArrayLike, spacing: ArrayLike | None, ndim: int, name: str
) -> tuple[Shape, tuple[float, ...]]:
    sizes = field_shape(np.ravel(shape).tolist())
    if len(sizes) != ndim or min(sizes) < 2:
        raise InputError(
            f"The field has shape {sizes}, but {name} needs {ndim} axes of at least 2 voxels each."
        )
    return sizes, voxel_spacing(None if spacing is None else np.ravel(spacing).tolist(), ndim)


def coarse_grid(
    shape: Shape, spacing: tuple[float, ...], factors: Shape
) -> tuple[Shape, tuple[float, ...]] | None:
    """None unless whole blocks fill the body, whose surface must stay where it is."""
    if any(size % f or size < 2 * f for size, f in zip(shape, factors, strict=True)):
        return None
    sizes = tuple(size // f for size, f in zip(shape, factors, strict=True))
    return sizes, tuple(step * f for step, f in zip(spacing, factors, strict=True))


def positive(value: float, name: str, *, or_zero: bool = False) -> float:
    if not (math.isfinite(value) and (value > 0 or (or_zero and value == 0))):
        wanted = "zero or a positive" if or_zero else "a positive"
        raise InputError(f"The {name} is {value}; give {wanted} number.")
    return float(value)


def checked_points(points: ArrayLike, ndim: int, name: str) -> Array:
    """Positions with the coordinates on the last axis."""
    positions = finite_array(points, name).astype(float)
    if positions.ndim < 2 or positions.shape[-1] != ndim:
        order = ", ".join("zyx"[-ndim:])
        raise InputError(f"The {name} have shape {positions.shape}; give rows of ({order}).")
    return positions


def checked_times(times: ArrayLike) -> Array:
    values = finite_array(times, "list of times").astype(float)
    if values.ndim != 1 or values[0] < 0 or (np.diff(values) <= 0).any():
        raise InputError("The times must be one rising list, counted from zero at the pulse.")
    return values


def attached_times(setting: Setting, count: int, first: float, step: float) -> Array:
    """The attached times, or else evenly spaced ones."""
    if "times" not in setting.attachments:
        return first + positive(step, "time step") * np.arange(count)
    times = np.ravel(setting.attachments["times"])
    if len(times) != count:
        raise InputError(f"There are {len(times)} times, but the data hold {count}.")
    return times


def attached_points(setting: Setting, key: str, layout: Shape, ndim: int) -> Array | None:
    """The attached points, arranged like the axes of the data that count them."""
    if key not in setting.attachments:
        return None
    points = checked_points(setting.attachments[key], ndim, key).reshape(-1, ndim)
    if len(points) != math.prod(layout):
        raise InputError(
            f"There are {len(points)} {key}, but the data (shape {setting.data.shape}) hold "
            f"{math.prod(layout)}. Give one point for each, in the order of the data."
        )
    return points.reshape(*layout, ndim)


def front_array(shape: Shape, spacing: tuple[float, ...], counts: Shape, span: float) -> Array:
    """Points (*counts, 3) at the centres of equal tiles over the middle `span` of the front face.

    One count stands for a square array, row by row.
    """
    side = math.isqrt(counts[0])
    tiles = (side, side) if len(counts) == 1 else counts
    if len(tiles) != 2 or math.prod(tiles) != math.prod(counts):
        raise InputError(
            f"{math.prod(counts)} probes do not form a square array. Give their positions."
        )
    lines = [
        ((np.arange(count) + 0.5) / count - 0.5) * span * size * step + (size - 1) * step / 2
        for count, size, step in zip(tiles, shape[1:], spacing[1:], strict=True)
    ]
    grids = np.meshgrid([-spacing[0] / 2], *lines, indexing="ij")
    return np.stack(grids, axis=-1).reshape(*counts, 3)


def middle_share(count: int, share: float) -> Array:
    """True on a run of about `share` of `count` entries, and on at least one."""
    length = max(1, round(count * share))
    index = np.arange(count) - (count - length) // 2
    return (index >= 0) & (index < length)


def front_points(
    setting: Setting, key: str, layout: Shape, shape: Shape, spacing: tuple[float, ...], span: float
) -> Array:
    """The attached points, or else a regular array on the front face."""
    points = attached_points(setting, key, layout, 3)
    return front_array(shape, spacing, layout, span) if points is None else points
