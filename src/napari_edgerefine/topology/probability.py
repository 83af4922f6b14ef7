"""Users' probability maps and labels, checked and converted."""

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, field_shape, finite_array
from napari_edgerefine.errors import InputError

# Interpolation and half precision leave a probability map slightly outside [0, 1].
_SLACK = 1e-3


def probability_map(values: ArrayLike) -> Array:
    """A float32 copy in [0, 1].

    Unsigned integers count up to their type's maximum, as PNG and TIFF files store probabilities.
    Integers that are all 0 or 1 are a mask.
    """
    array = finite_array(values, "probability map")
    low, high = float(array.min()), float(array.max())
    stored = np.asarray(values).dtype
    if stored.kind == "u" and stored.itemsize <= 2 and high > np.iinfo(stored).max / 2:
        array /= np.iinfo(stored).max
    elif low < -_SLACK or high > 1 + _SLACK:
        raise InputError(
            f"The values run from {low:g} to {high:g}, so this is not a probability map, which "
            "lies between 0 and 1. Apply a sigmoid or softmax to logits, divide by the full scale, "
            "or turn labels into a mask with `labels > 0`."
        )
    return np.clip(array, 0, 1).astype(np.float32, copy=False)


def is_binary(probability: Array) -> bool:
    """Whether a map holds only 0 and 1."""
    return bool(((probability == 0) | (probability == 1)).all())


def segmentation_map(values: ArrayLike) -> Array:
    """A 2-D or 3-D float32 map in [0, 1]. Integers are labels: all but 0 are foreground."""
    array = np.asarray(values)
    field_shape(array.shape)
    return (array != 0).astype(np.float32) if array.dtype.kind in "biu" else probability_map(array)
