"""Given labels, checked and weighed against the smooth field before any fit."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.measures.instances import instances, numbered

#: An outline may move this share of its object's radius, and this many voxels in any case.
REACH, LEAST_REACH = 0.5, 4.0
#: Standard errors by which an object must differ from its surroundings.
SIGNIFICANT = 3.0
#: Over the typical contrast: no more than this is shading, however many voxels show it.
SHADING = 0.04
LARGEST_ID = 2**31 - 1


@dataclass(frozen=True)
class Drawing:
    """Given `ids`. Other arrays number them by their place in `present`, which starts with 0.

    `nearest` is the object that each voxel could join, and `visible` says per object whether the
    smooth field shows it. `others` are objects that have no label. `dark` objects are the lowest
    phase. `values` are the two phases' typical ones.
    """

    ids: Array
    present: Array
    rows: Array
    nearest: Array
    visible: Array
    others: Array
    dark: bool
    values: tuple[float, float]

    @property
    def marks(self) -> Array:
        """Each voxel's nearest object, from 1 up. The sign is positive in the upper phase."""
        from scipy import ndimage

        upper = (self.visible[self.rows] | self.others) != self.dark
        owners = self.nearest + 1
        owners[self.others] = len(self.present) + ndimage.label(self.others)[0][self.others]
        return np.where(upper, owners, -owners)


def checked_ids(
    labels: ArrayLike, shape: Shape, background: int | None = None, region: Array | None = None
) -> Array:
    """Labels as ids with 0 for the background. A mask, with one id, has its pieces numbered."""
    ids = np.asarray(labels)
    if ids.shape != shape:
        raise InputError(
            f"The labels have shape {ids.shape}, but the field has {shape}. Pick the labels of "
            "this image."
        )
    whole = ids.dtype.kind in "biu" or (ids.dtype.kind == "f" and (ids == np.round(ids)).all())
    if not whole:
        raise InputError("The labels are not whole numbers. Threshold a probability map first.")
    if background is not None:
        if not (ids == background).any():
            raise InputError(f"No voxel of the labels has the background's value {background}.")
        ids = ids.astype(np.int64)
        ids = np.where(ids == background, 0, np.where(ids == 0, max(ids.max(), 0) + 1, ids))
    if ids.min() < 0 or ids.max() > LARGEST_ID:
        raise InputError(f"The labels run from {ids.min()} to {ids.max()}; ids are 0 to 2³¹ − 1.")
    if ids.all():
        values = ", ".join(str(int(value)) for value in np.unique(ids)[:5])
        raise InputError(f"The labels hold {values} and no 0. Say which value is the background.")
    ids = ids.astype(np.int32) * (True if region is None else region)
    if not ids.any():
        where = "" if region is None else " in the region"
        raise InputError(f"The labels hold no object{where}. Draw one, or give no labels.")
    if ids[ids > 0].min() == ids.max():
        pieces = instances(ids > 0, (1.0,) * ids.ndim)
        return pieces if pieces.max() > 1 else ids
    return ids


def weighed(ids: Array, smooth: Array, spacing: tuple[float, ...]) -> Drawing:
    """Compare each object with the free space around it."""
    from scipy import ndimage

    present, rows = numbered(ids)
    sides = np.divide(spacing, min(spacing))
    distances, places = ndimage.distance_transform_edt(rows == 0, sides, return_indices=True)
    nearest = rows[tuple(places)]
    del places
    sizes = np.bincount(rows.ravel())
    reaches = np.maximum(REACH * radii_of(sizes, sides), max(LEAST_REACH, 1.5 * sides.max()))
    nearest *= distances <= reaches[nearest]
    around = (rows == 0) & (nearest > 0)
    own, outside = ndimage.mean(smooth, rows, np.arange(len(present))), smooth[around].astype(float)
    dark = bool(np.average(own[1:], weights=sizes[1:]) < outside.mean())
    # Objects without a label may take up much of the surroundings.
    sign, ring = -1 if dark else 1, nearest[around]
    floors, counts = _lower_medians(sign * outside, ring, len(present))
    contrasts = sign * own - floors
    typical = float(np.median(contrasts[1:]))
    scatter = _block_scatter(smooth, rows == 0)
    errors = scatter * np.sqrt(_cell(ids.ndim) * (1 / sizes + 1 / counts).clip(max=1))
    visible = contrasts > np.maximum(SIGNIFICANT * errors, SHADING * abs(typical))
    visible[0] = False
    floor, height = float(np.median(floors)), float(np.median(contrasts[visible | ~visible.any()]))
    soft = sign * ndimage.gaussian_filter(smooth, 1 / sides)
    bright = (soft > floor + max(height / 2, 4 * scatter)) & (rows == 0)
    others = beyond_reach(bright, nearest, sides)
    low, high = sorted((sign * floor, sign * (floor + height)))
    return Drawing(ids, present, rows, nearest, visible, others, dark, (low, high))


def radii_of(sizes: Array, sides: Array) -> Array:
    """Of discs or balls with so many voxels."""
    radii: Array = (sizes * sides.prod() * 2 * len(sides) / math.pi) ** (1 / len(sides)) / 2
    return radii


def beyond_reach(found: Array, nearest: Array, sides: Array) -> Array:
    """What was `found` too far from every label to be its object, up to where the labels begin."""
    from scipy import ndimage

    far: Array = found & (nearest == 0)
    if not far.any():
        return far
    close: Array = ndimage.distance_transform_edt(~far, sides) <= 1.5 * LEAST_REACH
    close &= found
    return close


def _lower_medians(values: Array, rows: Array, count: int) -> tuple[Array, Array]:
    """Per row the median of its values and their number. Empty rows get those of all."""
    counts = np.bincount(rows, minlength=count)
    ordered = values[np.lexsort((values, rows))]
    middles = (np.cumsum(counts) - (counts + 1) // 2).clip(0, len(values) - 1)
    medians = np.where(counts > 0, ordered[middles], np.median(values))
    return medians, np.where(counts > 0, counts, len(values))


def _cell(ndim: int) -> int:
    return int(2**ndim)


def _block_scatter(smooth: Array, free: Array) -> float:
    """The deviation of the background's means over blocks of two voxels a side."""
    means = smooth.astype(float)
    for axis, size in enumerate(smooth.shape):
        if size >= 4:
            even, odd = np.arange(0, size - 1, 2), np.arange(1, size, 2)
            means = (means.take(even, axis) + means.take(odd, axis)) / 2
            free = free.take(even, axis) & free.take(odd, axis)
    # Differences two blocks apart see through shading, and past most of the noise's correlation.
    steps = (means[..., 2:] - means[..., :-2])[free[..., 2:] & free[..., :-2]]
    return 1.4826 * float(np.median(np.abs(steps))) / math.sqrt(2) if steps.size else 0.0
