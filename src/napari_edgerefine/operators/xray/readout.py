"""A detector's readings as line integrals, converted region by region as they are read."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array, Region, Shape, read_part
from napari_edgerefine.errors import InputError
from napari_edgerefine.progress import checkpoint

# Stored entries that are read at once.
_CHUNK = 2**24


@dataclass(frozen=True, eq=False)
class Frames:
    """Every `step`-th view of `source`, turned so that the axis is vertical, and binned.

    `source` needs only a shape and slicing. Binning leaves out NaN and the `dead` pixels, which
    are marked on the turned detector.
    """

    source: Any
    step: int = 1
    turned: bool = False
    binning: int = 1
    dead: Array | None = None

    def __post_init__(self) -> None:
        if not self.frame[1]:
            raise InputError(f"A binning of {self.binning} leaves nothing of the detector.")

    @property
    def stored_frame(self) -> Shape:
        """The rows and bins before binning. A sinogram has one row."""
        rows, bins = (1, *self.source.shape[1:])[-2:]
        return (bins, rows) if self.turned else (rows, bins)

    @property
    def factors(self) -> Shape:
        return (min(self.binning, self.stored_frame[0]), self.binning)

    @property
    def frame(self) -> Shape:
        return tuple(size // f for size, f in zip(self.stored_frame, self.factors, strict=True))

    @property
    def shape(self) -> Shape:
        views = len(range(0, self.source.shape[0], self.step))
        return (views, *self.frame[3 - len(self.source.shape) :])

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float64 if self.source.dtype == np.float64 else np.float32)

    def like(self, source: Any) -> Frames:
        """The same choice from another array that lies on the detector."""
        return replace(self, source=source, dead=None)

    def read(self, views: slice, rows: slice = slice(None)) -> Array:
        """Whole rows of some views, as `(views, rows, bins)`."""
        chosen, kept = range(0, self.source.shape[0], self.step)[views], range(self.frame[0])[rows]
        down, across = self.factors
        window = (slice(kept.start * down, kept.stop * down), slice(0, self.frame[1] * across))
        values = np.empty((len(chosen), len(kept), self.frame[1]), self.dtype)
        at_once = max(_CHUNK // max(math.prod(values.shape[1:]) * down * across, 1), 1)
        for first in range(0, len(chosen) if kept else 0, at_once):
            checkpoint()
            some = chosen[first : first + at_once]
            block = self._stored(slice(some.start, some[-1] + 1, some.step), window)
            if self.dead is not None:
                block[:, self.dead[window]] = np.nan
            values[first : first + at_once] = block_means(block, down, across)
        return values

    def _stored(self, views: slice, window: Region) -> Array:
        if len(self.source.shape) == 2:
            return read_part(self.source, (views, window[1])).astype(self.dtype)[:, None]
        if self.turned:
            block = read_part(self.source, (views, *window[::-1])).swapaxes(1, 2)
            return block.astype(self.dtype, order="C")
        return read_part(self.source, (views, *window)).astype(self.dtype)


@dataclass(frozen=True, eq=False)
class Readout:
    """An array of which regions can be read: line integrals, and NaN where there are none.

    With a `flat` field they are `−log((frames − dark) / (flat − dark))`. Each view is then lowered
    by what its `air` reads, and moved back by its `shifts` in rows and bins.
    """

    frames: Frames
    flat: Array | float | None = None
    dark: Array | float = 0.0
    air: Array | None = None
    shifts: Array | None = None
    gain: float = 1.0

    @property
    def shape(self) -> Shape:
        return self.frames.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.frames.dtype

    def __getitem__(self, region: Region) -> Array:
        views, *rows, bins = region or (slice(None),) * len(self.shape)
        values = self.read(views, *rows)[..., bins]
        return values if rows else values[:, 0]

    def read(self, views: slice, rows: slice = slice(None)) -> Array:
        """Whole rows of some views, as `(views, rows, bins)`."""
        window = rows if self.shifts is None else slice(None)
        values = self.frames.read(views, window)
        if self.flat is not None:
            flat, dark = (
                np.broadcast_to(part, self.frames.frame)[window] for part in (self.flat, self.dark)
            )
            values = attenuation(values, flat, dark).astype(self.dtype, copy=False)
        if self.air is not None:
            values -= self.air[views, None, None]
        if self.shifts is not None:
            values = moved_back(values, self.shifts[views])[:, rows]
        return values if self.gain == 1 else values * self.gain


@dataclass(frozen=True, eq=False)
class Flags:
    """A mask on the detector. A binned pixel counts as measured if all of its parts do."""

    parts: Readout
    dtype = np.dtype(bool)

    @property
    def shape(self) -> Shape:
        return self.parts.shape

    def __getitem__(self, region: Region) -> Array:
        return self.parts[region] > 1 - 1e-4


def attenuation(counts: Array, flat: Array, dark: Array | np.float32) -> Array:
    """`−log((counts − dark) / (flat − dark))`, and NaN where either difference is not positive."""
    seen, offered = counts - dark, flat - dark
    valid = (seen > 0) & (offered > 0)
    with np.errstate(all="ignore"):
        return np.where(valid, -np.log(seen / offered), np.float32(np.nan))


def block_means(views: Array, down: int, across: int) -> Array:
    """The means of the finite entries in whole blocks of each view."""
    if down * across == 1:
        return views
    rows, bins = views.shape[1] // down * down, views.shape[2] // across * across
    known = np.isfinite(views)

    def sums(values: Array) -> Array:
        values = sum(values[:, first:rows:down] for first in range(down))  # type: ignore[assignment]
        return np.asarray(sum(values[..., first:bins:across] for first in range(across)))

    if known.all():
        return sums(views) / (down * across)
    with np.errstate(invalid="ignore"):
        return np.asarray(sums(np.where(known, views, 0)) / sums(known.astype(views.dtype)))


def moved_back(views: Array, shifts: Array) -> Array:
    """Rows from beyond the detector are unknown. Bins from beyond it are air, like its ends."""
    from scipy import ndimage

    for view, shift in zip(views, shifts, strict=True):
        view[...] = ndimage.shift(view, -shift, order=1, mode="nearest")
        origins = np.arange(len(view)) + shift[0]
        view[(origins < -0.5) | (origins > len(view) - 0.5)] = np.nan
    return views
