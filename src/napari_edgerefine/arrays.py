"""Users' arrays, checked and converted."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_edgerefine.errors import InputError

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Region: TypeAlias = tuple[slice, ...]
Bounds: TypeAlias = tuple[float | None, float | None]


def real_array(values: ArrayLike, name: str) -> Array:
    """A private, contiguous, native copy: float32 where that loses nothing, else float64."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"The {name} is not a rectangular array of numbers.") from error
    if array.dtype.kind not in "buif":
        raise InputError(f"The {name} has type {array.dtype}; give real numbers.")
    if array.size == 0:
        raise InputError(f"The {name} is empty (shape {array.shape}).")
    exact = np.can_cast(array.dtype, np.float32)
    return np.array(array, dtype=np.float32 if exact else np.float64, order="C")


def finite_array(values: ArrayLike, name: str) -> Array:
    """Like `real_array`, but refuses NaN and infinity."""
    array = real_array(values, name)
    finite = np.isfinite(array)
    if not finite.all():
        first = tuple(int(index) for index in np.unravel_index(finite.argmin(), array.shape))
        raise InputError(
            f"The {name} holds {array.size - int(finite.sum())} NaN or infinite values, the first "
            f"at {first}. Replace them with finite values."
        )
    return array


def is_grey(pixels: Array) -> bool:
    """Whether a picture, with its samples last, has no colour. Masks are often saved like that."""
    colours = range(1, 3 if pixels.shape[-1] > 2 else 1)
    return all(np.array_equal(pixels[..., 0], pixels[..., colour]) for colour in colours)


def field_shape(shape: Sequence[int]) -> Shape:
    """The shape of a 2-D or 3-D field."""
    sizes = tuple(int(size) for size in shape)
    if len(sizes) not in (2, 3) or min(sizes) < 1:
        raise InputError(
            f"A field must be a 2-D image or a 3-D volume, not of shape {sizes}. "
            "Pick one frame and one channel."
        )
    return sizes


def voxel_spacing(spacing: float | Sequence[float] | None, ndim: int) -> tuple[float, ...]:
    """One positive voxel size per axis; 1 where none is given."""
    sizes = np.atleast_1d(np.asarray(1.0 if spacing is None else spacing, dtype=float))
    if sizes.shape not in ((1,), (ndim,)) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise InputError(
            f"The spacing is {spacing}; give one positive size for each of {ndim} axes."
        )
    return tuple(float(size) for size in np.broadcast_to(sizes, ndim))


def read_part(lazy: Any, region: Region) -> Array:
    """A region of anything that can be sliced, such as a dask or Zarr array."""
    part = lazy[region]
    # A dask array is computed on the spot: this may run inside a task already.
    return np.asarray(part.compute(scheduler="synchronous") if hasattr(part, "compute") else part)


def is_smooth(length: int) -> bool:
    """Whether no prime factor exceeds 7."""
    return not pow(210, length.bit_length(), length)
