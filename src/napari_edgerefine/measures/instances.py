"""Objects from phases: connected pieces, divided at their necks on request."""

from __future__ import annotations

import numpy as np

from napari_edgerefine.arrays import Array

#: In smallest voxel sides: how much deeper than their neck two parts must be to count as two.
NECK = 1.0


def objects_of(labels: Array, spacing: tuple[float, ...], *, split: bool = False) -> Array:
    """Ids from 1 up for the objects of all phases above the lowest, one phase after the other."""
    ids = instances(labels == 1, spacing, split=split)
    for phase in range(2, int(labels.max()) + 1):
        own = labels == phase
        ids[own] = ids.max() + instances(own, spacing, split=split)[own]
    return ids


def pores_of(mask: Array) -> Array:
    """Objects that share a corner belong together, so pores must share a face."""
    from scipy import ndimage

    ids: Array = ndimage.label(mask)[0]
    return ids


def numbered(ids: Array) -> tuple[Array, Array]:
    """The ids that occur, with 0 first, and the array with each id replaced by its place there."""
    if int(ids.max()) > ids.size:
        present = np.union1d(ids[ids > 0], np.zeros(1, ids.dtype))
        return present, np.searchsorted(present, ids).astype(np.int32)
    occurs = np.zeros(int(ids.max()) + 1, bool)
    occurs[ids] = occurs[0] = True
    return np.flatnonzero(occurs), (np.cumsum(occurs, dtype=np.int32) - 1)[ids]


def with_fringes(ids: Array, share: Array) -> Array:
    """Each partly filled voxel without an id gets that of its fullest neighbour."""
    padded, filled = np.pad(ids, 1), np.pad(share, 1).ravel()
    flat, steps = padded.ravel(), [stride // padded.itemsize for stride in padded.strides]
    open_places = np.flatnonzero((filled > 0) & (flat == 0))
    while len(open_places):
        chosen, best = np.zeros(len(open_places), ids.dtype), np.zeros(len(open_places), "f")
        for step in (*steps, *(-step for step in steps)):
            there = flat[open_places + step]
            fullness = filled[open_places + step] * (there > 0)
            chosen, best = np.where(fullness > best, there, chosen), np.maximum(best, fullness)
        if not chosen.any():
            break
        flat[open_places] = chosen
        open_places = open_places[chosen == 0]
    return np.ascontiguousarray(padded[(slice(1, -1),) * ids.ndim])


def instances(mask: Array, spacing: tuple[float, ...], *, split: bool = False) -> Array:
    """An id from 1 up for each object, and 0 elsewhere."""
    from scipy import ndimage

    ids: Array = ndimage.label(mask, np.ones((3,) * mask.ndim))[0]
    if not split:
        return ids
    sides, count = np.divide(spacing, min(spacing)), 0
    parts = np.zeros_like(ids)
    for number, box in enumerate(ndimage.find_objects(ids), 1):
        box = tuple(slice(max(cut.start - 3, 0), cut.stop + 3) for cut in box)
        own = ids[box] == number
        divided = _divided(own, sides)[own]
        parts[box][own] = count + divided
        count += divided.max()
    return parts


def _divided(mask: Array, sides: Array) -> Array:
    """The watershed of one object's depth, from summits that stand `NECK` above their saddle."""
    from scipy import ndimage
    from skimage.morphology import local_maxima, reconstruction
    from skimage.segmentation import watershed

    # A hole, such as a nucleolus, makes no neck.
    solid = ndimage.binary_fill_holes(mask)
    if solid.all():
        return np.ones(mask.shape, int)
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(solid, sides), 1 / sides)
    summits = local_maxima(reconstruction(depth - NECK, depth)) & mask
    markers, count = ndimage.label(summits, np.ones((3,) * mask.ndim))
    parts: Array = watershed(-depth, markers, mask.ndim, mask=solid) if count > 1 else 1 * solid
    return parts
