"""What a format tells about an array without reading it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.reading import CUT_OFF, SeveralArrays

Sizes: TypeAlias = dict[str, tuple[float, str | None]]


@dataclass(frozen=True)
class Stored:
    """An array in a file, in the file's own axis order.

    `fetch` opens the file, reads a region and closes it again, so that no handle stays open and the
    description can travel to another process. `axes` has a letter of "TCZYXS" per axis, or "?"
    where the file does not say. `sizes` holds a voxel side and its unit for each calibrated axis.
    `affine` takes a (z, y, x) index to the world's (z, y, x), in the unit of x, and `space` says
    whether that world is a patient's "RAS" or "LPS".
    """

    shape: Shape
    dtype: np.dtype[Any]
    fetch: Callable[[Region], ArrayLike]
    axes: str | None = None
    sizes: Sizes | None = None
    chunks: Shape | None = None
    notes: tuple[str, ...] = ()
    affine: Array | None = None
    space: str | None = None


def in_memory(values: Array, axes: str | None = None, notes: tuple[str, ...] = ()) -> Stored:
    """An array of a format that can only be read whole."""
    return Stored(values.shape, values.dtype, values.__getitem__, axes, None, values.shape, notes)


def mapped(path: Path, dtype: np.dtype[Any], offset: int, shape: Shape) -> Stored:
    """An array whose entries follow one another from the byte `offset` on."""
    if offset + math.prod(shape) * dtype.itemsize > path.stat().st_size:
        raise InputError(CUT_OFF)
    return Stored(shape, dtype, partial(_fetch_mapped, path, dtype, offset, shape))


def _fetch_mapped(
    path: Path, dtype: np.dtype[Any], offset: int, shape: Shape, region: Region
) -> Array:
    return np.memmap(path, dtype, "r", offset, shape)[region]


def affine_from(steps: ArrayLike, origin: ArrayLike) -> Array:
    """From one step in the world per axis and the first voxel's place, all in (x, y, z) order."""
    columns = np.c_[np.transpose(steps)[::-1, ::-1], np.asarray(origin, float)[::-1]]
    return as_volume(np.r_[columns, np.eye(len(columns) + 1)[-1:]])


def as_volume(affine: ArrayLike) -> Array:
    """The affine of an image as that of a volume with one slice."""
    given, whole = np.asarray(affine, float), np.eye(4)
    whole[-len(given) :, -len(given) :] = given
    return whole


def choose_part(names: Sequence[str], part: str | None) -> str:
    """The named array of a file that can hold several, or its only one."""
    if part is None and len(names) == 1:
        return names[0]
    if part is not None and part.strip("/") in names:
        return part.strip("/")
    if not names:
        raise InputError("The file holds no array of numbers.")
    problem = "The file holds several arrays" if part is None else f"There is no array {part!r}"
    raise SeveralArrays(f"{problem}. Name one of {', '.join(names[:20])} as FILE::NAME.", names)
