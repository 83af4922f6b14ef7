"""Independent noise, with a few errors that many entries share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from napari_edgerefine.arrays import Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise import Noise
from napari_edgerefine.fitting.data.nuisance import Nuisance
from napari_edgerefine.fitting.data.response import DetectorResponse


@dataclass(frozen=True)
class SharedErrors(Noise):
    """The covariance is `1 / weight + modesᵀ modes`, with a flattened error in each row.

    That is the same as fitting the size of each error, under a prior of unit variance.
    """

    modes: torch.Tensor

    @property
    def independent(self) -> bool:
        return False

    @property
    def uniform(self) -> bool:
        return False

    def whiten(self, residual: torch.Tensor) -> torch.Tensor:
        """Takes a stack of residuals too."""
        return self._damped(super().whiten(residual))

    def whiten_adjoint(self, whitened: torch.Tensor) -> torch.Tensor:
        return super().whiten_adjoint(self._damped(whitened))

    def precision(self, change: torch.Tensor) -> torch.Tensor:
        return self.whiten_adjoint(self.whiten(change))

    def coarsened(self, data: torch.Tensor, factors: Shape) -> tuple[torch.Tensor, Noise] | None:
        return (data, self) if max(factors) == 1 else None

    def _damped(self, values: torch.Tensor) -> torch.Tensor:
        rows = values.reshape(-1, self._removal.shape[1])
        return (rows - rows @ self._removal.T @ self._removal).view_as(values)

    @cached_property
    def _removal(self) -> torch.Tensor:
        """`B` in `(1 + VᵀV)^−½ = 1 − BᵀB`, for the weighted modes `V`."""
        weighted = (self.modes * self._root_weight.flatten()).cpu().double()
        squares, vectors = torch.linalg.eigh(weighted @ weighted.T)
        roots = (1 + squares.clamp(min=0)).sqrt()
        removal: torch.Tensor = (vectors / (roots * (1 + roots)).sqrt()).T @ weighted
        return removal.to(self.modes)


@dataclass(frozen=True)
class CommonFactor(Nuisance):
    """A factor on all entries, which follows the fit.

    Left to a shared error alone, a field could shrink its misfit by shrinking its prediction.
    """

    def factor(self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise) -> torch.Tensor:
        return (noise.weight * data * predicted).sum() / (noise.weight * predicted**2).sum()

    def apply(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> torch.Tensor:
        return predicted.mul_(self.factor(predicted, data, noise))

    def fit(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> Nuisance:
        return DetectorResponse(gain=float(self.factor(predicted, data, noise)))

    def describe(self) -> str:
        return ""
