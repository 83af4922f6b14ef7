"""What a format tells about an array without reading it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Region, Shape
from napari_edgerefine.errors import InputError


@dataclass(frozen=True)
class Stored:
    """An array in a file, in the file's own axis order.

    `fetch` opens the file, reads a region and closes it again, so that no handle stays open and the
    description can travel to another process. `axes` has a letter of "TCZYXS" per axis, or "?"
    where the file does not say. `sizes` holds a voxel side and its unit for each calibrated axis.
    """

    shape: Shape
    dtype: np.dtype[Any]
    fetch: Callable[[Region], ArrayLike]
    axes: str | None = None
    sizes: dict[str, tuple[float, str | None]] | None = None
    chunks: Shape | None = None
    notes: tuple[str, ...] = ()


def choose_part(names: Sequence[str], part: str | None) -> str:
    """The named array of a file that can hold several, or its only one."""
    if part is None and len(names) == 1:
        return names[0]
    if part is not None and part.strip("/") in names:
        return part.strip("/")
    if not names:
        raise InputError("The file holds no array of numbers.")
    problem = "The file holds several arrays" if part is None else f"There is no array {part!r}"
    raise InputError(f"{problem}. Name one of {', '.join(names[:20])} as FILE::NAME.")
