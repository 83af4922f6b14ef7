"""The detector response `offset + gain · p + hardening · p²` of an ideal prediction `p`.

A free gain would trade off against the phase values, so it is set once, against the smooth field,
whose units the result then keeps. For projections the offset and the hardening follow the fit,
with the square term made orthogonal to `p` for the same reason.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import block_sums

#: A drift must remove this share of the misfit, and this many noise variances, to be called for.
NEEDED_SHARE = 0.004
NEEDED_VARIANCES = 25.0


@dataclass(frozen=True)
class DetectorResponse:
    offset: float = 0.0
    gain: float = 1.0
    hardening: float = 0.0

    def describe(self) -> str:
        text = f"offset {self.offset:.4g}, gain {self.gain:.4g}"
        return f"{text}, beam hardening {self.hardening:.4g}" if self.hardening else text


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
class Drift:
    """The part of the response that is refitted at every step: `a + p + c · p (p / pivot − 1)`.

    Without a `pivot` only the offset is free. Unless `forced`, a term stays zero until the data
    call for it. An offset below `lowest` would be made up for by matter where there is air.
    """

    pivot: float | None
    lowest: float
    forced: bool

    def fit(
        self, predicted: torch.Tensor, data: torch.Tensor, weight: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The weighted least-squares `a` and `c`."""
        weight = weight.expand_as(data)
        residual = data - predicted
        weighted = weight * residual
        total = weight.sum()
        mean = weighted.sum() / total
        misfit = (weighted * residual).sum()
        needed = 0.0 if self.forced else (NEEDED_SHARE * misfit).clamp(min=NEEDED_VARIANCES)
        offset = torch.where(total * mean**2 > needed, mean, 0.0).clamp(min=self.lowest)
        if self.pivot is None:
            return offset, torch.zeros_like(offset)
        bend = self._bend(predicted)
        bend_mean = (weight * bend).sum() / total
        bend -= bend_mean
        norm = (weight * bend * bend).sum().clamp(min=1e-30)
        # Hardening only ever lowers thick paths, and must leave the response rising.
        curvature = ((weighted * bend).sum() / norm).clamp(-0.4, 0.0)
        curvature = torch.where(norm * curvature**2 > needed, curvature, 0.0)
        joint = (mean - curvature * bend_mean).clamp(min=self.lowest)
        return torch.where(curvature < 0, joint, offset), curvature

    def apply(
        self, predicted: torch.Tensor, data: torch.Tensor, weight: torch.Tensor
    ) -> torch.Tensor:
        offset, curvature = self.fit(predicted, data, weight)
        if self.pivot is not None:
            predicted = torch.addcmul(predicted, self._bend(predicted), curvature)
        return predicted + offset

    def _bend(self, predicted: torch.Tensor) -> torch.Tensor:
        assert self.pivot is not None
        return (predicted / self.pivot).sub_(1).mul_(predicted)
