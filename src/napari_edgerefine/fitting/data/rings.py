"""Rings: each detector pixel adds an offset of its own to every view.

The offsets have a Gaussian prior and are solved for at every step, which amounts to trusting the
mean over the views less. Nothing is taken out of the data beforehand, so a tube that is centred on
the axis is never mistaken for a ring: at worst it is known less well.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Literal, Self

import numpy as np

from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise import Noise
from napari_edgerefine.fitting.data.nuisance import Nuisance
from napari_edgerefine.fitting.grids import block_sums
from napari_edgerefine.numerals import number

#: Standard errors by which a pattern must stand out to be fitted.
CLEAR = 5.0
FEWEST_VIEWS = 12
#: The mean over the views is trusted so many times less at most, apart from strong stripes. The
#: lower limit is for views that differ by noise alone: a centred cylinder lies in their mean only.
DISTRUST = (16.0, 100.0)
#: At most so many of the longest waves across the detector are left to the object. Rings would
#: otherwise stand in for faint matter around the axis, and for the object's bulk.
BROAD_WAVES = 20
#: These are a beam that is brighter on one side, wherever the object's mean is symmetric.
LOPSIDED_WAVES = (1, 3)
#: Stripes are looked for in merged bins of these widths, as long as so many of those are left.
WIDTHS, FEWEST_BINS = (1, 2, 4, 8, 16), 48


@dataclass(frozen=True)
class RingRecord(Nuisance):
    """What a run found. Each tile fits the rings of its own rows."""

    kind: Literal["rings"]
    spread: float
    strongest: float

    @property
    def is_affine(self) -> bool:
        return True

    def apply(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> torch.Tensor:
        return predicted

    def describe(self) -> str:
        return (
            f"Rings were fitted as an offset per detector pixel: {number(self.spread, 2)} on "
            f"average, and up to {number(self.strongest, 2)}."
        )


@dataclass(frozen=True, eq=False)
class Rings(Nuisance):
    """The prior's `variance` is for data divided by `gain`. `strong` stripes have no prior."""

    variance: float
    strong: torch.Tensor | None
    gain: float
    waves: tuple[int, ...]

    @classmethod
    def of(
        cls, data: Array, mask: Array | None, gain: float, device: torch.device, *, warily: bool
    ) -> Self | None:
        """None unless fine detail stays in its place while the object turns.

        A fit from nothing takes them `warily`, as it must find all of the mean in its few steps.
        """
        variance, strong = _pattern(data, mask, DISTRUST[0] if warily else DISTRUST[1])
        if not variance and strong is None:
            return None
        flags = None if strong is None else torch.from_numpy(strong).to(device)
        waves = min(BROAD_WAVES, data.shape[-1] // 12)
        return cls(variance / gain**2, flags, gain, tuple(range(waves)))

    def under_symmetry(self) -> Self:
        """For views whose mean is symmetric, whatever the object."""
        return replace(self, waves=tuple(n for n in self.waves if n not in LOPSIDED_WAVES))

    def apply(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> torch.Tensor:
        return predicted.add_(self._offsets(data - predicted, noise, scale))

    def fit(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> RingRecord:
        sizes = self._offsets(data - predicted, noise, scale).abs_() * abs(scale * self.gain)
        return RingRecord("rings", float(sizes.mean()), float(sizes.max()))

    def marginal(self, noise: Noise, scale: float) -> Noise:
        return _Marginal(noise.weight, partial(self._offsets, noise=noise, scale=scale))

    def without_free_part(self, gradient: torch.Tensor, noise: Noise) -> torch.Tensor:
        if self.strong is None:
            return gradient
        means = gradient.sum(0).mul_(self.strong).div_(_total(noise, gradient))
        return gradient.addcmul_(means, noise.weight, value=-1)

    def coarsened(self, factors: Shape) -> Self:
        """Coarse grids trust the mean more, as they have the whole object to find."""
        strong = None if self.strong is None else block_sums(self.strong.float(), factors[1:]) > 0
        return replace(self, variance=self.variance / math.prod(factors[1:]) / 2, strong=strong)

    def cropped(self, entries: Region) -> Self:
        return self if self.strong is None else replace(self, strong=self.strong[entries[1:]])

    def describe(self) -> str:
        return "Rings follow the fit."

    def _offsets(self, residual: torch.Tensor, noise: Noise, scale: float) -> torch.Tensor:
        total, variance = _total(noise, residual), self.variance / scale**2
        means = (residual * noise.weight).sum(0).div_(total)
        broad = _cosines(means.shape[-1], self.waves, means.device)
        fine = means if self.strong is None else means.masked_fill(self.strong, 0.0)
        fine = (fine - fine @ broad.T @ broad).mul_(variance * total / (1 + variance * total))
        fine -= fine @ broad.T @ broad
        return fine if self.strong is None else torch.where(self.strong, means, fine)


@dataclass(frozen=True)
class _Marginal(Noise):
    offsets: Callable[[torch.Tensor], torch.Tensor]

    def precision(self, change: torch.Tensor) -> torch.Tensor:
        return change.sub_(self.offsets(change)).mul_(self.weight)


@lru_cache(16)
def _cosines(bins: int, orders: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """Orthonormal waves, as rows."""
    from scipy import fft

    impulses = np.equal.outer([n for n in orders if n < bins], np.arange(bins))
    waves = fft.idct(impulses.astype(np.float32), norm="ortho")
    with torch.inference_mode(False):
        return torch.from_numpy(waves).to(device)


def _total(noise: Noise, data: torch.Tensor) -> torch.Tensor:
    """Per pixel, the weight of all views together."""
    total = noise.weight.sum(0) if noise.weight.ndim else noise.weight * len(data)
    return total.clamp(min=1e-30)


def _pattern(data: Array, mask: Array | None, distrust: float) -> tuple[float, Array | None]:
    """The variance of the common offsets, and the pixels that stand out from them."""
    from scipy import ndimage

    seen = np.ones(len(data), bool) if mask is None else mask.reshape(len(data), -1).any(1)
    if np.count_nonzero(seen) < FEWEST_VIEWS or data.shape[-1] < 16:
        return 0.0, None
    means = np.array([_mean(data, mask, part) for part in np.array_split(np.flatnonzero(seen), 3)])
    common, apart = _still_and_moving(means)
    filled = np.where(np.isnan(means), np.nanmedian(means), means)
    peaks = filled - ndimage.median_filter(filled, 5, axes=[-1], mode="nearest")
    least = np.maximum(peaks.min(0), -peaks.max(0))
    # The crest of a centred cylinder is a peak too, but no steeper than its flanks.
    slopes = np.abs(np.gradient(filled.mean(0), axis=-1))
    flanks = ndimage.median_filter(slopes, 11, axes=[-1], mode="nearest")
    floor = 1e-3 * float(np.ptp(filled))
    strong = least > np.maximum(max(CLEAR * math.sqrt(common + 2 * apart), floor), 2 * flanks)
    some = slice(None, None, len(data) // FEWEST_VIEWS)
    changes = np.nan_to_num(data[some] - filled.mean(0))
    moving = float(np.var(changes, where=True if mask is None else mask[some])) / seen.sum()
    variance = _broadest(means, moving, distrust) if common > floor**2 / 100 else 0.0
    return variance, strong if strong.any() else None


def _broadest(means: Array, moving: float, distrust: float) -> float:
    """The largest variance per bin at any width. Broad stripes show only in merged bins."""
    bins, variance = means.shape[-1], 0.0
    for width in (width for width in WIDTHS if width == 1 or bins >= FEWEST_BINS * width):
        merged = means[..., : bins // width * width].reshape(*means.shape[:-1], -1, width).mean(-1)
        common, apart = (width * each for each in _still_and_moving(merged))
        # `apart` is the noise of a mean over two thirds of the views.
        of_mean = apart * 2 / 3
        most = np.clip(DISTRUST[0] * moving * width, DISTRUST[0] * of_mean, distrust * of_mean)
        variance = max(variance, min(common, float(most)))
    return variance


def _still_and_moving(means: Array) -> tuple[float, float]:
    """The variance of the detail that the first and the last views share, and of the rest."""
    first, _, last = np.diff(means, 4) / math.sqrt(math.comb(8, 4))
    together, apart = (_deviation(part) ** 2 / 4 for part in (first + last, first - last))
    # A squared median scatters widely, and neighbouring differences share their entries.
    clear = together > apart * (1.5 + CLEAR * 5 / math.sqrt(first.size))
    return together - apart if clear else 0.0, apart


def _mean(data: Array, mask: Array | None, views: Array) -> Array:
    if mask is None:
        return np.asarray(data[views].mean(0, dtype=np.float64))
    with np.errstate(invalid="ignore"):
        return np.asarray(data[views].sum(0, np.float64, where=mask[views]) / mask[views].sum(0))


def _deviation(values: Array) -> float:
    sizes = np.abs(values[np.isfinite(values)])
    return 1.4826 * float(np.median(sizes)) if sizes.size else 0.0
