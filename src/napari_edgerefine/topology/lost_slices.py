"""Slices, rows or columns that are blank in the middle of a structure: never segmented."""

from itertools import pairwise

import numpy as np
from scipy import ndimage, special

from napari_edgerefine.arrays import Array

_LONGEST = 5
_FEWEST_VOXELS = 3


def fill_lost_slices(mask: Array, whole: Array) -> Array | None:
    """The interpolated probability in the lost slices, NaN elsewhere; None if there are none.

    `whole` marks the objects that may simply end there. If one blank clearly cuts a structure, the
    others are taken for lost too.
    """
    blanks = [(axis, *ends) for axis in range(mask.ndim) for ends in _blanks(mask, axis)]
    if not any(_is_cut(np.moveaxis(mask & ~whole, axis, 0), *ends) for axis, *ends in blanks):
        return None
    filled = np.full(mask.shape, np.nan, np.float32)
    for axis, first, last in blanks:
        planes = np.moveaxis(mask | (filled > 0.5), axis, 0)
        near, far = _depth(planes[first]), _depth(planes[last])
        for at in range(first + 1, last):
            depth = near + (far - near) * (at - first) / (last - first)
            np.moveaxis(filled, axis, 0)[at] = special.expit(3 * depth)
    return filled


def _blanks(mask: Array, axis: int) -> list[tuple[int, int]]:
    """The planes on either side of each short run of empty ones."""
    used = np.flatnonzero(mask.any(axis=tuple(set(range(mask.ndim)) - {axis}))).tolist()
    return [(first, last) for first, last in pairwise(used) if 1 < last - first <= _LONGEST + 1]


def _is_cut(planes: Array, first: int, last: int) -> bool:
    """Whether like sections face each other, and neither tapers or spreads towards the blank."""
    if first < 2 or last + 2 >= len(planes):
        return False
    for end, behind, other in ((first, first - 2, last), (last, last + 2, first)):
        area, reach = planes[end].sum(), 2 * ((last - first) // 2) + 1
        faced = np.count_nonzero(planes[end] & ndimage.maximum_filter(planes[other], reach))
        even = 0.6 < area / max(planes[behind].sum(), 1) < 1 / 0.6
        if not even or faced < max(0.4 * area, _FEWEST_VOXELS):
            return False
    return True


def _depth(section: Array) -> Array:
    """The distance inside the outline; negative outside."""
    inside, outside = (ndimage.distance_transform_edt(part) for part in (section, ~section))
    depth: Array = np.where(section, inside - 0.5, 0.5 - outside)
    return depth
