"""Rings: each detector pixel adds an offset of its own to every view.

The offsets have a Gaussian prior and are solved for at every step, which amounts to trusting the
mean over the views less. Nothing is taken out of the data beforehand, so a tube that is centred on
the axis is never mistaken for a ring: at worst it is known less well.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise import Noise
from napari_edgerefine.fitting.data.nuisance import Nuisance
from napari_edgerefine.fitting.grids import block_sums

#: Standard errors by which a pattern must stand out to be fitted.
CLEAR = 5.0
FEWEST_VIEWS = 12
#: The mean over the views is trusted at most so many times less, apart from single strong stripes.
#: All that is known of a centred cylinder lies in it, and the priors are not weakened to match.
MOST_DISTRUST = 16.0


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
            f"Rings were fitted as an offset per detector pixel: {self.spread:.2g} on average, and "
            f"up to {self.strongest:.2g}."
        )


@dataclass(frozen=True, eq=False)
class Rings(Nuisance):
    """The prior's `variance` is for data divided by `gain`. `strong` stripes have no prior."""

    variance: float
    strong: torch.Tensor | None
    gain: float

    @classmethod
    def of(cls, data: Array, mask: Array | None, gain: float, device: torch.device) -> Self | None:
        """None unless fine detail stays in its place while the object turns."""
        variance, strong = _pattern(data, mask)
        if not variance and strong is None:
            return None
        flags = None if strong is None else torch.from_numpy(strong).to(device)
        return cls(variance / gain**2, flags, gain)

    def apply(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> torch.Tensor:
        return predicted.add_(self._offsets(predicted, data, noise, scale))

    def fit(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> RingRecord:
        sizes = self._offsets(predicted, data, noise, scale).abs_() * abs(scale * self.gain)
        return RingRecord("rings", float(sizes.mean()), float(sizes.max()))

    def without_free_part(self, gradient: torch.Tensor, noise: Noise) -> torch.Tensor:
        if self.strong is None:
            return gradient
        means = gradient.sum(0).mul_(self.strong).div_(_total(noise, gradient))
        return gradient.addcmul_(means, noise.weight, value=-1)

    def coarsened(self, factors: Shape) -> Self:
        strong = None if self.strong is None else block_sums(self.strong.float(), factors[1:]) > 0
        return replace(self, variance=self.variance / math.prod(factors[1:]), strong=strong)

    def cropped(self, entries: Region) -> Self:
        return self if self.strong is None else replace(self, strong=self.strong[entries[1:]])

    def describe(self) -> str:
        return "Rings follow the fit."

    def _offsets(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> torch.Tensor:
        total, variance = _total(noise, data), self.variance / scale**2
        share = variance / (1 + variance * total)
        if self.strong is not None:
            share = torch.where(self.strong, 1 / total, share)
        return (data - predicted).mul_(noise.weight).sum(0).mul_(share)


def _total(noise: Noise, data: torch.Tensor) -> torch.Tensor:
    """Per pixel, the weight of all views together."""
    total = noise.weight.sum(0) if noise.weight.ndim else noise.weight * len(data)
    return total.clamp(min=1e-30)


def _pattern(data: Array, mask: Array | None) -> tuple[float, Array | None]:
    """The variance of the common offsets, and the pixels that stand out from them."""
    from scipy import ndimage

    seen = np.ones(len(data), bool) if mask is None else mask.reshape(len(data), -1).any(1)
    if np.count_nonzero(seen) < FEWEST_VIEWS or data.shape[-1] < 16:
        return 0.0, None
    means = np.array([_mean(data, mask, part) for part in np.array_split(np.flatnonzero(seen), 3)])
    # The object's detail moves on between the first and the last third of the views.
    first, _, last = np.diff(means, 4) / math.sqrt(math.comb(8, 4))
    together, apart = _deviation(first + last) / 2, _deviation(first - last) / 2
    # The scatter of a median's square, and neighbouring differences that share their entries.
    clear = together**2 > apart**2 * (1.5 + CLEAR * 5 / math.sqrt(first.size))
    common = together**2 - apart**2 if clear else 0.0
    filled = np.where(np.isnan(means), np.nanmedian(means), means)
    peaks = filled - ndimage.median_filter(filled, 5, axes=[-1], mode="nearest")
    least = np.maximum(peaks.min(0), -peaks.max(0))
    # The crest of a centred cylinder is a peak too, but no steeper than its flanks.
    slopes = np.abs(np.gradient(filled.mean(0), axis=-1))
    flanks = ndimage.median_filter(slopes, 11, axes=[-1], mode="nearest")
    floor = 1e-3 * float(np.ptp(filled))
    strong = least > np.maximum(max(CLEAR * math.sqrt(common + 2 * apart**2), floor), 2 * flanks)
    # `apart` is the noise of a mean over two thirds of the views.
    variance = min(common, MOST_DISTRUST * apart**2 * 2 / 3) if common > floor**2 / 100 else 0.0
    return variance, strong if strong.any() else None


def _mean(data: Array, mask: Array | None, views: Array) -> Array:
    if mask is None:
        return np.asarray(data[views].mean(0, dtype=np.float64))
    with np.errstate(invalid="ignore"):
        return np.asarray(data[views].sum(0, np.float64, where=mask[views]) / mask[views].sum(0))


def _deviation(values: Array) -> float:
    sizes = np.abs(values[np.isfinite(values)])
    return 1.4826 * float(np.median(sizes)) if sizes.size else 0.0
