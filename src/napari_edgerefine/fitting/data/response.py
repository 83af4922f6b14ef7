"""The detector response `offset + gain · p + hardening · p²` of an ideal prediction `p`.

A free gain would trade off against the phase values, so it is set once, against the smooth field,
whose units the result then keeps. For projections the offset and the hardening follow the fit,
with the square term made orthogonal to `p` for the same reason.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise import Noise
from napari_edgerefine.fitting.data.nuisance import Nuisance
from napari_edgerefine.fitting.grids import block_sums
from napari_edgerefine.numerals import number

#: A drift must remove this share of the misfit, and this many noise variances, to be called for.
NEEDED_SHARE = 0.004
NEEDED_VARIANCES = 25.0
#: At least this share of the detector is taken to see air, if any of it does.
AIR_SHARE = 0.03


@dataclass(frozen=True)
class DetectorResponse(Nuisance):
    offset: float = 0.0
    gain: float = 1.0
    hardening: float = 0.0

    def affine(self) -> tuple[float, float]:
        return self.gain, self.offset

    @property
    def is_affine(self) -> bool:
        return not self.hardening

    def apply(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> torch.Tensor:
        bend = self.hardening * scale / self.gain
        return predicted.addcmul_(predicted, predicted, value=bend) if bend else predicted

    def describe(self) -> str:
        bend = f", beam hardening {number(self.hardening)}" if self.hardening else ""
        values = f"offset {number(self.offset)}, gain {number(self.gain)}{bend}"
        return "" if self == DetectorResponse() else f"A detector response was fitted: {values}."


def match_units(
    data: Array, predicted: Array, mask: Array | None, *, forced: bool, offset: bool
) -> DetectorResponse:
    """The gain, and with `offset` the offset, that take a smooth field's prediction to the data.

    Only block means enter: any reconstruction gets those right, while its lost detail would pass
    for a gain above one.
    """
    measured = np.ones(data.shape, bool) if mask is None else mask
    block = tuple(min(size, max(size // 8, 4)) for size in data.shape)
    counts = block_sums(torch.from_numpy(measured.astype(np.float32)), block).numpy()

    def block_means(values: Array) -> Array:
        kept = values if mask is None else np.where(mask, values, 0)
        sums: Array = block_sums(torch.from_numpy(kept), block).numpy().astype(float)
        return np.asarray(sums[counts > 0] / counts[counts > 0])

    wanted, given = block_means(data), block_means(predicted)
    gain = 1.0
    if wanted.size > 2 and np.ptp(given) > 1e-6 * np.abs(given).max():
        slope = float(np.cov(wanted, given, ddof=0)[0, 1] / given.var())
        unexplained = np.var(wanted - slope * given)
        left = unexplained / max(np.var(wanted - given), np.finfo(float).tiny)
        called_for = left < 0.01 if 0.75 < slope < 1.33 else left < 0.25 or not 0.25 < slope < 4
        explains = unexplained < 0.5 * wanted.var()
        if explains and (forced or (called_for and abs(slope - 1) > 0.05)):
            gain = slope
    residual = predicted * -gain
    residual += data
    shift = float(residual.mean(where=measured))
    if offset and (forced or gain != 1 or abs(shift) > residual.std(where=measured)):
        return DetectorResponse(shift, gain)
    return DetectorResponse(0.0, gain)


@dataclass(frozen=True)
class Drift(Nuisance):
    """A response that is refitted at every step: `gain · (a + p + c · p (p / pivot − 1))`.

    Without a `pivot` only the offset is free. Unless `forced`, a term stays zero until the data
    call for it. An offset below `lowest` would be made up for by matter where there is air, and
    one above `highest` by less of it where no air is in sight.
    """

    gain: float
    pivot: float | None
    lowest: float
    forced: bool
    highest: float = math.inf

    @classmethod
    def of(cls, data: Array, gain: float, *, hardens: bool, forced: bool) -> Drift:
        """For `data` that are zero where unmeasured. `p (p − pivot)` is orthogonal to `p`."""
        thickness = np.maximum(data / gain, 0, dtype=np.float64)
        hardens = hardens and bool(thickness.any())
        pivot = float((thickness**3).sum() / (thickness**2).sum()) if hardens else None
        # Pixels that read less than air by more than their noise are rings.
        means = data.mean(axis=0) / gain
        air = np.quantile(means, AIR_SHARE)
        noise = float(data[:, means <= air].std(axis=0).mean()) / abs(gain) / math.sqrt(len(data))
        return cls(gain, pivot, min(max(float(means.min()), air - 3 * noise), 0.0), forced)

    def affine(self) -> tuple[float, float]:
        return self.gain, 0.0

    def apply(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> torch.Tensor:
        offset, curvature = self._solve(predicted, data, noise, scale)
        if self.pivot is not None:
            predicted.addcmul_(_bend(predicted, self.pivot / scale), curvature)
        return predicted.add_(offset)

    def fit(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> DetectorResponse:
        offset, bend = (self.gain * float(x) for x in self._solve(predicted, data, noise, scale))
        return DetectorResponse(scale * offset, self.gain - bend, bend / (self.pivot or 1.0))

    def describe(self) -> str:
        return "The detector's offset and beam hardening follow the fit."

    def _solve(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The weighted least-squares `a` and `c`."""
        limits, residual = (self.lowest / scale, self.highest / scale), data - predicted
        weight, weighted = noise.precision(torch.ones_like(data)), noise.precision(residual.clone())
        total = weight.sum()
        mean = weighted.sum() / total
        misfit = (weighted * residual).sum()
        needed = 0.0 if self.forced else (NEEDED_SHARE * misfit).clamp(min=NEEDED_VARIANCES)
        offset = torch.where(total * mean**2 > needed, mean, 0.0).clamp(*limits)
        if self.pivot is None:
            return offset, torch.zeros_like(offset)
        bend = _bend(predicted, self.pivot / scale)
        bend_mean = (weight * bend).sum() / total * (self.lowest < self.highest)
        bend -= bend_mean
        norm = noise.precision(bend.clone()).mul_(bend).sum().clamp(min=1e-30)
        # Hardening only ever lowers thick paths, and must leave the response rising.
        curvature = ((weighted * bend).sum() / norm).clamp(-0.4, 0.0)
        curvature = torch.where(norm * curvature**2 > needed, curvature, 0.0)
        joint = (mean - curvature * bend_mean).clamp(*limits)
        return torch.where(curvature < 0, joint, offset), curvature


def _bend(predicted: torch.Tensor, pivot: float) -> torch.Tensor:
    return (predicted / pivot).sub_(1).mul_(predicted)
