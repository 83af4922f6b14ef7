"""Grey values that were saved as RGB, or through a palette."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Region, is_grey
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.stored import Stored

COLOUR = (
    "This is a colour (RGB) image. Convert it to grey, or split its channels and use the one "
    "that holds the signal."
)
_Fetch: TypeAlias = Callable[[Region], ArrayLike]


def without_grey_samples(stored: Stored) -> Stored:
    """Drop the axis of samples if the middle plane is grey. Other planes are checked later."""
    axes, chunks = stored.axes or "", stored.chunks
    if (at := axes.find("S")) < 0 or not is_grey(np.moveaxis(_middle_plane(stored), at, -1)):
        return stored
    return replace(
        stored,
        shape=stored.shape[:at] + stored.shape[at + 1 :],
        axes=axes.replace("S", ""),
        chunks=chunks and chunks[:at] + chunks[at + 1 :],
        fetch=partial(_fetch_grey, stored.fetch, at, stored.shape[at]),
    )


def through_palette(stored: Stored, palette: Array) -> Stored:
    """Shades of grey replace their indices. Colours mark labels or a look-up table, and do not."""
    grey = (palette == palette[:, :1]).all(axis=1)
    if not grey.all():
        used = np.unique(_middle_plane(stored))
        # A plane with two entries may be the background and one label.
        if len(used) < 3 or not grey[used].all():
            note = "The colours of the palette were ignored: the values are its indices."
            return replace(stored, notes=(*stored.notes, note))
    shades = palette[:, 0]
    return replace(stored, dtype=shades.dtype, fetch=partial(_fetch_shades, stored.fetch, shades))


def _middle_plane(stored: Stored) -> Array:
    region = tuple(
        slice(0, size) if axis in "YXS" else slice(size // 2, size // 2 + 1)
        for axis, size in zip(stored.axes or "YX", stored.shape, strict=True)
    )
    return np.asarray(stored.fetch(region))


def _fetch_grey(fetch: _Fetch, at: int, samples: int, region: Region) -> Array:
    pixels = np.moveaxis(np.asarray(fetch((*region[:at], slice(0, samples), *region[at:]))), at, -1)
    if not is_grey(pixels):
        raise InputError(COLOUR)
    return pixels[..., 0]


def _fetch_shades(fetch: _Fetch, shades: Array, region: Region) -> Array:
    return shades.take(np.asarray(fetch(region), np.intp))
