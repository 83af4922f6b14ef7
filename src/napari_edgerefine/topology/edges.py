"""Smoothing the edges of a soft map, as far as it is unsure of them."""

import numpy as np
from scipy import ndimage

from napari_edgerefine.arrays import Array
from napari_edgerefine.measures.extent import grown
from napari_edgerefine.topology.probability import SURE

# The cut that maximises the expected Dice is half that Dice (Lipton et al., 2014), so below 0.5.
_LEVEL = 0.4
_SMOOTHING = 0.5
_MOST_GROWTH = 1.1


def moved_edges(given: Array, answer: Array, kept: Array) -> Array:
    """`given > 0.5`, redrawn within a voxel of `kept` from both the map and the answer."""
    mask: Array = given > 0.5
    faces = ndimage.generate_binary_structure(given.ndim, 1)
    # A step of more than a half is an edge that the map drew on purpose.
    soft = mask | (ndimage.maximum_filter(given, footprint=faces) - given < 0.5)
    rim = grown(kept) & soft & (np.abs(given - 0.5) < 0.5 - SURE)
    if rim.any():
        blend = ndimage.gaussian_filter((answer + given) / 2, _SMOOTHING)[rim]
        room = _MOST_GROWTH * np.count_nonzero(kept) - np.count_nonzero(kept & ~rim)
        mask[rim] = blend > max(_LEVEL, np.quantile(blend, max(1 - room / blend.size, 0)))
    return mask
