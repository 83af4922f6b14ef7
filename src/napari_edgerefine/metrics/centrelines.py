"""Overlap of centrelines, which weighs a thin branch as much as a thick one."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.morphology import skeletonize

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.metrics.betti import binary_mask, components


def cl_dice(mask: ArrayLike, truth: ArrayLike) -> float:
    """clDice (Shit et al., CVPR 2021), from 0 to 1; 1 for two empty masks.

    The harmonic mean of the share of each mask's skeleton that lies inside the other mask.
    """
    found, true = binary_mask(mask), binary_mask(truth)
    if found.shape != true.shape:
        raise InputError(
            f"The mask has shape {found.shape} and the truth {true.shape}; give equal shapes."
        )
    if not (found.any() and true.any()):
        return float(found.any() == true.any())
    precision, recall = true[centrelines(found)].mean(), found[centrelines(true)].mean()
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0


def centrelines(mask: Array) -> Array:
    """The skeleton of a boolean mask, with at least one voxel in every object."""
    skeleton: Array = skeletonize(np.array(mask, order="C"))
    # In 3-D, scikit-image thins some objects of even width away altogether.
    objects, count = components(mask)
    vanished = np.setdiff1d(np.arange(1, count + 1), objects[skeleton])
    if vanished.size:
        depth = ndimage.distance_transform_cdt(np.pad(mask, 1))[(slice(1, -1),) * mask.ndim]
        deepest = np.zeros(count + 1, depth.dtype)
        np.maximum.at(deepest, objects[mask], depth[mask])
        skeleton |= np.isin(objects, vanished) & (depth == deepest[objects])
    return skeleton
