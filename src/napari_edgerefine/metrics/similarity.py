"""Agreement between two fields, measured against the truth's range."""

import math

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.metrics.pairs import unit_pair


def psnr(field: ArrayLike, truth: ArrayLike) -> float:
    """The peak signal-to-noise ratio in dB; infinite for equal fields."""
    found, wanted = unit_pair(field, truth)
    error = float(np.square(found - wanted).mean(dtype=float))
    return -10 * math.log10(error) if error else math.inf


def ssim(field: ArrayLike, truth: ArrayLike) -> float:
    """scikit-image's structural similarity, with the truth's lowest value as black."""
    from skimage.metrics import structural_similarity

    found, wanted = (side.squeeze() for side in unit_pair(field, truth))
    if found.ndim > 1 and min(found.shape) < 3:
        # Too thin for a window: lay the slices end to end.
        thin = int(np.argmin(found.shape))
        found, wanted = (np.concatenate(np.moveaxis(side, thin, 0)) for side in (found, wanted))
    if min(found.shape) < 3:
        return math.nan
    window = min(7, (min(found.shape) - 1) // 2 * 2 + 1)
    return float(structural_similarity(found, wanted, win_size=window, data_range=1.0))


def edge_f1(field: ArrayLike, truth: ArrayLike) -> float:
    """The F1 score of edge voxels, which may be one voxel off.

    An edge voxel has a gradient magnitude above half of the truth's largest.
    """
    found, wanted = (_squared_slope(side) for side in unit_pair(field, truth))
    edges, true_edges = found > wanted.max() / 4, wanted > wanted.max() / 4
    if not edges.any():
        return 0.0
    precision, recall = _near(true_edges)[edges].mean(), _near(edges)[true_edges].mean()
    return float(2 * precision * recall / (precision + recall)) if precision else 0.0


def _squared_slope(field: Array) -> Array:
    total = np.zeros_like(field)
    for axis in np.flatnonzero(np.array(field.shape) > 1):
        total += np.square(np.gradient(field, axis=int(axis)))
    return total


def _near(mask: Array) -> Array:
    """The mask grown by one voxel, diagonals included."""
    from scipy import ndimage

    grown: Array = ndimage.maximum_filter(mask, 3)
    return grown
