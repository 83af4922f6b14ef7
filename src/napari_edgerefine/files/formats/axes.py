"""From what a file states to named axes, one voxel size in one unit, and a place."""

import math

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.stored import Stored


def name_axes(stored: Stored) -> tuple[str | int, ...]:
    """Unnamed axes become x, y, z, then time or channel; stated ones of length 1 are dropped."""
    layout: list[str | int] = list(stored.axes or "?" * len(stored.shape))
    for position, size in enumerate(stored.shape):
        if size == 1 and layout[position] in ("T", "C", "Z", "S"):
            layout[position] = 0
    unnamed = [position for position, axis in enumerate(layout) if axis == "?"]
    free = [axis for axis in "TCZYX" if axis not in (stored.axes or "")]
    if len(unnamed) < len(free) and free[:2] == ["T", "C"]:
        free.remove("C")
    for position, axis in zip(reversed(unnamed), reversed(free), strict=False):
        layout[position] = axis
    letters = [axis for axis in layout if isinstance(axis, str)]
    if "?" in letters or len(set(letters)) < len(letters):
        raise InputError(
            f"The axes of this array of shape {stored.shape} cannot be told apart. "
            "Export one frame and one channel."
        )
    return tuple(layout)


def calibration(
    stored: Stored, axes: list[str]
) -> tuple[tuple[float, ...] | None, str | None, tuple[str, ...]]:
    """The voxel size along `axes`, its unit, and what the user should know about them."""
    sizes = {
        axis: entry
        for axis, entry in (stored.sizes or {}).items()
        if axis in axes and 0 < entry[0] < math.inf
    }
    if not sizes:
        return None, None, ()
    unit = units.symbol(sizes.get(axes[-1], (0, None))[1])
    # Beside a calibrated x, a size in pixels is no size.
    stated = {a for a, (_, own) in sizes.items() if (units.symbol(own) is None) == (unit is None)}
    if missing := [axis.lower() for axis in axes if axis not in stated]:
        return None, None, (f"The file gives no voxel size in {missing[0]}; set the spacing.",)
    try:
        spacing = tuple(sizes[axis][0] * units.factor(sizes[axis][1], unit) for axis in axes)
    except InputError as error:
        return None, None, (str(error),)
    return (None if unit is None and set(spacing) == {1.0} else spacing), unit, ()


def spatial_affine(stored: Stored, ndim: int) -> Array | None:
    """The affine for `ndim` axes. A single slice keeps it only if it lies in a plane of one z."""
    affine = stored.affine
    if affine is None or ndim < 2 or not np.isfinite(affine).all():
        return None
    if ndim == 2 and np.abs(affine[0, 1:3]).max() > 1e-6 * np.abs(affine[:3, 1:3]).max():
        return None
    kept = affine[-ndim - 1 :, -ndim - 1 :]
    return kept if np.linalg.matrix_rank(kept[:-1, :-1]) == ndim else None
