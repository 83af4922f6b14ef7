"""Betti numbers and the Euler characteristic of 2-D and 3-D masks.

With `connectivity="full"`, voxels that share a corner are joined (8 neighbours in 2-D, 26 in 3-D)
and the background is joined through faces only (4 or 6). "face" swaps the two. Everything beyond
the border is background, so a hole that the border cuts is no hole.
"""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_edgerefine.arrays import Array, field_shape
from napari_edgerefine.errors import InputError

Connectivity: TypeAlias = Literal["full", "face"]


def betti(mask: ArrayLike, connectivity: Connectivity = "full") -> tuple[int, ...]:
    """(objects, holes) of an image, or (objects, loops, cavities) of a volume.

    The foreground is every voxel that is not zero.
    """
    padded = np.pad(binary_mask(mask), 1)
    euler = _euler(padded, connectivity)
    objects = components(padded, connectivity)[1]
    if padded.ndim == 2:
        return objects, objects - euler
    cavities = components(~padded, "face" if connectivity == "full" else "full")[1] - 1
    return objects, objects + cavities - euler, cavities


def euler_characteristic(mask: ArrayLike, connectivity: Connectivity = "full") -> int:
    """The alternating sum of the Betti numbers."""
    return _euler(np.pad(binary_mask(mask), 1), connectivity)


def betti_error(mask: ArrayLike, truth: ArrayLike) -> tuple[int, ...]:
    """The absolute difference of each Betti number."""
    return tuple(abs(found - true) for found, true in zip(betti(mask), betti(truth), strict=True))


def components(mask: Array, connectivity: Connectivity = "full") -> tuple[Array, int]:
    """The connected parts of a boolean mask, numbered from 1, and their count."""
    reach = mask.ndim if connectivity == "full" else 1
    labels, count = ndimage.label(mask, ndimage.generate_binary_structure(mask.ndim, reach))
    return labels, int(count)


def parts_holding(
    region: Array, marks: Array, connectivity: Connectivity, fewest: int = 1
) -> Array:
    """The connected parts of `region` that hold at least `fewest` marked voxels."""
    parts, count = components(region, connectivity)
    holding: Array = region & (np.bincount(parts[marks], minlength=count + 1) >= fewest)[parts]
    return holding


def binary_mask(mask: ArrayLike) -> Array:
    """The foreground of a mask or label image. Probabilities are refused, not rounded."""
    array = np.asarray(mask)
    field_shape(array.shape)
    kind = array.dtype.kind
    if kind not in "buif" or (kind == "f" and (array != np.rint(array)).any()):
        raise InputError(
            "A mask must hold booleans or whole numbers. Threshold it first, as in `image > 0.5`."
        )
    return array.astype(bool, copy=False)


def _euler(padded: Array, connectivity: Connectivity) -> int:
    """Count the cells of the cubical complex, with alternating signs.

    Under "full" voxels are closed cubes, and a face between two exists if either does. Under
    "face" they are vertices, and an edge exists if both do.
    """
    if connectivity not in ("full", "face"):
        raise InputError(f"The connectivity is {connectivity!r}; choose 'full' or 'face'.")
    between = np.logical_or if connectivity == "full" else np.logical_and

    def signed_count(cells: Array, axis: int) -> int:
        if axis == cells.ndim:
            return int(np.count_nonzero(cells))
        before = (slice(None),) * axis
        shared = between(cells[(*before, slice(1, None))], cells[(*before, slice(-1))])
        return signed_count(cells, axis + 1) - signed_count(shared, axis + 1)

    return signed_count(padded, 0) * ((-1) ** padded.ndim if connectivity == "full" else 1)
