"""Users' probability maps and labels, checked and converted."""

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, finite_array
from napari_edgerefine.errors import InputError

# Interpolation and half precision leave a probability map slightly outside [0, 1].
_SLACK = 1e-3
#: A map is sure of a voxel that is this near to 0 or 1.
SURE = 0.1


def probability_map(values: ArrayLike) -> Array:
    """A float32 copy in [0, 1].

    Unsigned integers count up to their type's maximum, as PNG and TIFF files store probabilities.
    Integers that are all 0 or 1 are a mask.
    """
    array = finite_array(values, "probability map")
    low, high = float(array.min()), float(array.max())
    if is_stored_probability(stored := np.asarray(values)):
        array /= np.iinfo(stored.dtype).max
    elif low < -_SLACK or high > 1 + _SLACK:
        raise InputError(
            f"The values run from {low:g} to {high:g}, so this is not a probability map, which "
            "lies between 0 and 1. Apply a sigmoid or softmax to logits, or divide by the full "
            "scale. If these are labels, name their background."
        )
    return np.clip(array, 0, 1).astype(np.float32, copy=False)


def is_stored_probability(array: Array) -> bool:
    """Whether these are 8 or 16 bits that reach past half their range."""
    kind = array.dtype
    return kind.kind == "u" and kind.itemsize <= 2 and array.max() > np.iinfo(kind).max / 2


def is_binary(probability: Array) -> bool:
    """Whether a map holds only 0 and 1."""
    return bool(((probability == 0) | (probability == 1)).all())
