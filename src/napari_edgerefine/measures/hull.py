"""Closing a solid with a ball that is too large for a structuring element."""

import math

import numpy as np
from scipy import ndimage

from napari_edgerefine.arrays import Array

#: The ball is rolled on a grid on which its radius is about this many cells, or on the voxels.
_CELLS = {2: 400, 3: 32}


def closed(solid: Array, radius: float, spacing: tuple[float, ...]) -> Array:
    """All that a ball of `radius` cannot reach from outside.

    A solid that runs out of the field is taken to go on as it is there.
    """
    factors = [max(int(radius / side / _CELLS[solid.ndim]), 1) for side in spacing]
    coarse = solid
    for axis, factor in enumerate(factors):
        coarse = np.logical_or.reduceat(coarse, np.arange(0, coarse.shape[axis], factor), axis)
    cells = np.multiply(spacing, factors)
    margins = [math.ceil(radius / cell) + 2 for cell in cells]
    padded = np.pad(coarse, [(margin, margin) for margin in margins], "edge")
    centres, _ = ndimage.label(ndimage.distance_transform_edt(~padded, cells) > radius)
    # Places for the ball that are shut in belong to large pores. The air reaches a corner.
    corners = centres[np.ix_(*[[0, -1]] * solid.ndim)]
    air = np.isin(centres, corners[corners > 0])
    if not air.any():
        return np.ones(solid.shape, bool)
    depth = ndimage.distance_transform_edt(~air, cells) - radius
    depth = depth[tuple(slice(margin, -margin) for margin in margins)]
    for axis, (factor, size) in enumerate(zip(factors, solid.shape, strict=True)):
        depth = depth.astype(np.float32).take(np.arange(size) // factor, axis)
    # The grid leaves crumbs between the ball and a smooth surface, which are no pores.
    sure = depth > (1.5 if max(factors) == 1 else 2.0) * float(cells.max())
    gaps, _ = ndimage.label(~solid & (depth > 0))
    outside, _ = ndimage.label(~solid)
    holes = ~np.isin(outside, np.unique(outside[depth <= 0]))
    region: Array = solid | holes | ((gaps > 0) & np.isin(gaps, np.unique(gaps[sure])))
    return region
