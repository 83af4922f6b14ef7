"""Saturated readings, which say only that the signal was at least that high."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Self

from napari_edgerefine.arrays import Region, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise import Noise
from napari_edgerefine.fitting.data.nuisance import Nuisance
from napari_edgerefine.fitting.data.response import DetectorResponse
from napari_edgerefine.fitting.grids import block_sums


@dataclass(frozen=True)
class Saturation(Nuisance):
    """On `flags`, the residual becomes the score of Tobin's censored likelihood."""

    flags: torch.Tensor

    def apply(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> torch.Tensor:
        deviation = noise.weight.clamp(min=1e-12).rsqrt()
        above = ((predicted - data) / deviation).clamp_(max=6.0)
        # The inverse Mills ratio; far below the limit it tends to the plain residual.
        near = above.clamp(min=-4.0)
        mills = (-0.5 * near**2).exp_() / torch.erfc(-near / math.sqrt(2)) * math.sqrt(2 / math.pi)
        return torch.where(self.flags, data - deviation * (mills + near - above), predicted)

    def fit(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> Nuisance:
        """Nothing to hand on: each tile finds its own saturated voxels."""
        return DetectorResponse()

    def coarsened(self, factors: Shape) -> Self:
        return replace(self, flags=block_sums(self.flags.float(), factors) > math.prod(factors) / 2)

    def cropped(self, entries: Region) -> Self:
        return replace(self, flags=self.flags[entries])

    def describe(self) -> str:
        return ""
