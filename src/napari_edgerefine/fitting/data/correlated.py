"""Noise with a spectrum, as in a reconstructed volume or a textured object."""

from __future__ import annotations

from dataclasses import dataclass

from napari_edgerefine.arrays import Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise import Noise
from napari_edgerefine.fitting.dct import DCT


@dataclass(frozen=True)
class CorrelatedNoise(Noise):
    """`W` divides each cosine mode by its deviation; `weight` only marks what was measured.

    `steepest` is the largest curvature that this loss has through the blur it was fitted under.
    """

    dct: DCT
    precisions: torch.Tensor
    steepest: float

    @property
    def independent(self) -> bool:
        return False

    @property
    def uniform(self) -> bool:
        return False

    def whiten(self, residual: torch.Tensor) -> torch.Tensor:
        return self._filtered(residual, self.precisions.sqrt())

    def squares(self, residual: torch.Tensor) -> float:
        if self.weight.ndim:
            return super().squares(residual)
        modes = self.dct.analyse(residual[None], overwrite=True)
        return float(modes.square_().mul_(self.precisions).sum())

    def whiten_adjoint(self, whitened: torch.Tensor) -> torch.Tensor:
        return self.whiten(whitened)

    def precision(self, change: torch.Tensor) -> torch.Tensor:
        return self._filtered(change, self.precisions)

    def curvature_bound(self) -> float:
        return self.steepest

    def coarsened(self, data: torch.Tensor, factors: Shape) -> None:
        return None

    def _filtered(self, values: torch.Tensor, gains: torch.Tensor) -> torch.Tensor:
        masked = self.weight.ndim > 0
        filtered = self.dct.filtered((values.mul_(self.weight) if masked else values)[None], gains)[
            0
        ]
        return filtered.mul_(self.weight) if masked else filtered
