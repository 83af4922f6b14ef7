"""Objects from phases: connected pieces, divided at their necks on request."""

from __future__ import annotations

import numpy as np

from napari_edgerefine.arrays import Array

#: In smallest voxel sides: how much deeper than their neck two parts must be to count as two.
NECK = 1.0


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
