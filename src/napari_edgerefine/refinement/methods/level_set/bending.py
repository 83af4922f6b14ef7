"""The prior on a level function: a Gaussian process with a Matérn spectrum."""

from __future__ import annotations

import math

from napari_edgerefine.deferred import torch
from napari_edgerefine.refinement.methods.tuning import LENGTH, ORDER, STRENGTH


class BendingPrior:
    """The cost of each squared cosine coefficient, for features of a given `size`."""

    def __init__(self, size: float, strength: float, sides: tuple[float, ...]) -> None:
        self._length = size * LENGTH / math.sqrt(ORDER)
        ndim = len(sides)
        # The variance of the slope under the spectrum: an integral over all wavenumbers.
        moment = math.gamma(ndim / 2 + 1) * math.gamma(ORDER - ndim / 2 - 1) / math.gamma(ORDER)
        sphere = (4 * math.pi) ** (-ndim / 2) / math.gamma(ndim / 2)
        variance = math.prod(sides) * sphere * moment / self._length ** (ndim + 2)
        self._floor = STRENGTH[ndim] * strength * variance

    def cost(self, squared_wavenumbers: torch.Tensor) -> torch.Tensor:
        cost: torch.Tensor = self._floor * (1 + squared_wavenumbers * self._length**2) ** ORDER
        cost.view(-1)[0] = 0.0  # The mean is free: it sets how much of each phase there is.
        return cost.clamp_(max=1e20)

    def wavenumber_costing(self, cost: float) -> float:
        if not self._floor:
            return math.pi
        # However weak the data, the modes that carry the prior's own variance are needed.
        return math.sqrt(max(cost / self._floor, 100) ** (1 / ORDER) - 1) / self._length
