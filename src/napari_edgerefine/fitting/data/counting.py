"""The Poisson likelihood, for a few photons per entry."""

from __future__ import annotations

from dataclasses import dataclass

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise import Noise


@dataclass(frozen=True)
class CountingNoise(Noise):
    """The score is `(predicted − data) / variance`, with the variance of the prediction itself.

    That is `gain · (predicted − zero)` in working units. `weight` is its inverse as guessed from
    the data, which sets the step sizes and χ.
    """

    gain: float
    zero: float

    @property
    def uniform(self) -> bool:
        return False

    def expected_square(self, data: torch.Tensor) -> float:
        """Below one, as the weights are capped in the dark. A count estimates its own variance."""
        weight = self.weight.expand_as(data)
        return float((weight * (data - self.zero)).sum() * self.gain / weight.count_nonzero())

    def gradient(self, predicted: torch.Tensor, data: torch.Tensor) -> torch.Tensor:
        variance = (predicted - self.zero).mul_(self.gain).clamp_(min=1e-12)
        # The steps would be too long for a much larger weight than the guessed one.
        return predicted.sub_(data).mul_(torch.minimum(variance.reciprocal_(), 1.5 * self.weight))
