"""The noise as a fit sees it: whitening, and the loss."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from napari_edgerefine.arrays import Region, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import block_sums


@dataclass(frozen=True)
class Noise:
    """Independent Gaussian noise, with the loss `½ |W (predicted − data)|²`.

    `weight` is the inverse variance in working units, zero where nothing was measured, and has no
    axes where it is uniform. Methods may overwrite their first argument.
    """

    weight: torch.Tensor

    @property
    def independent(self) -> bool:
        """Whether `W` is diagonal, so that it keeps the signs of the operator's entries."""
        return True

    @property
    def uniform(self) -> bool:
        """Whether the loss is plain least squares times `weight`, as the normal operator needs."""
        return self.weight.ndim == 0

    def whiten(self, residual: torch.Tensor) -> torch.Tensor:
        """`W r`."""
        return residual.mul_(self._root_weight)

    def squares(self, residual: torch.Tensor) -> float:
        """`|W r|²`."""
        return float(self.whiten(residual).square_().sum())

    def whiten_adjoint(self, whitened: torch.Tensor) -> torch.Tensor:
        return whitened.mul_(self._root_weight)

    def precision(self, change: torch.Tensor) -> torch.Tensor:
        """`WᵀW r`: the Hessian of the loss, or a bound on it."""
        return change.mul_(self.weight)

    def gradient(self, predicted: torch.Tensor, data: torch.Tensor) -> torch.Tensor:
        return self.precision(predicted.sub_(data))

    def loss(self, predicted: torch.Tensor, data: torch.Tensor) -> torch.Tensor:
        return self.whiten(predicted.sub_(data)).square_().sum() / 2

    def expected_square(self, data: torch.Tensor) -> float:
        """The mean of `|W r|²` per measured entry that the truth would have."""
        return 1.0

    def curvature_bound(self) -> float | None:
        """The largest eigenvalue of the misfit's Hessian, where it is known already."""
        return None

    def without(self, hidden: torch.Tensor) -> Self:
        return replace(self, weight=self.weight.expand_as(hidden).masked_fill(hidden, 0.0))

    def cropped(self, entries: Region) -> Self:
        return replace(self, weight=self.weight[entries]) if self.weight.ndim else self

    def coarsened(self, data: torch.Tensor, factors: Shape) -> tuple[torch.Tensor, Noise] | None:
        """The weighted means of `data` over blocks, and their noise if that is known."""
        block = math.prod(factors)
        if not self.weight.ndim:
            return block_sums(data, factors) / block, Noise(self.weight * block)
        weight = block_sums(self.weight, factors)
        means = (block_sums(data * self.weight, factors) / weight).nan_to_num_(0.0)
        # A block that is mostly unmeasured says little about its mean.
        measured = block_sums((self.weight > 0).float(), factors)
        return means, Noise(weight * (measured > 0.7 * block))

    @cached_property
    def _root_weight(self) -> torch.Tensor:
        return self.weight.sqrt()
