"""Whether the loops of a mask lie where the true ones do. Their count can be right by luck."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.metrics.betti import betti, binary_mask, components
from napari_edgerefine.metrics.centrelines import centrelines

_TOLERANCE = 2


def loop_error(mask: ArrayLike, truth: ArrayLike) -> int:
    """The loops missed plus the loops invented; never less than the error of β1.

    In an image, two holes match if their IoU is above a half. In a volume, the loops of each mask
    are counted whose centreline stays within two voxels of the other, and the smaller count match.
    """
    found, true = binary_mask(mask), binary_mask(truth)
    if found.shape != true.shape:
        raise InputError(
            f"The mask has shape {found.shape} and the truth {true.shape}; give equal shapes."
        )
    counts = betti(found)[1], betti(true)[1]
    if found.ndim == 2:
        return sum(counts) - 2 * _matching_holes(found, true)
    return sum(counts) - 2 * min(*counts, _loops_along(found, true), _loops_along(true, found))


def _matching_holes(found: Array, true: Array) -> int:
    """Part 1 of each padded background is the outside."""
    first, second = (components(~np.pad(mask, 1), "face")[0].ravel() for mask in (found, true))
    both, stride = (first > 1) & (second > 1), np.int64(second.max()) + 1
    pairs, shared = np.unique(first[both] * stride + second[both], return_counts=True)
    union = np.bincount(first)[pairs // stride] + np.bincount(second)[pairs % stride] - shared
    return int(np.count_nonzero(2 * shared > union))


def _loops_along(mask: Array, other: Array) -> int:
    return betti(centrelines(mask) & ndimage.maximum_filter(other, 2 * _TOLERANCE + 1))[1]
