"""A result and its truth, checked against each other."""

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, finite_array
from napari_edgerefine.errors import InputError


def pair(result: ArrayLike, truth: ArrayLike) -> tuple[Array, Array]:
    """Both as finite arrays of one shape."""
    found, wanted = finite_array(result, "result"), finite_array(truth, "truth")
    if found.shape != wanted.shape:
        raise InputError(
            f"The result has shape {found.shape} and the truth {wanted.shape}. "
            "Compare arrays on the same grid."
        )
    return found, wanted


def unit_pair(field: ArrayLike, truth: ArrayLike) -> tuple[Array, Array]:
    """Both as float32, scaled so that the truth runs from 0 to 1."""
    found, wanted = pair(field, truth)
    low, span = float(wanted.min()), float(wanted.max()) - float(wanted.min())
    if not span:
        raise InputError("The truth is constant, so it has no range to score against.")
    found, wanted = (((side - low) / span).astype(np.float32) for side in (found, wanted))
    return found, wanted
