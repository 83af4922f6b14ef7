"""What the data hold beside the object."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Self

from napari_edgerefine.arrays import Region, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise import Noise


class Nuisance(ABC):
    """A map from the ideal prediction to what is measured, with values in the user's units.

    Its `affine` part is taken out of the data once, and the rest is applied at every step. Tensors
    are in working units, of which one is `scale` in the ideal prediction.
    """

    def affine(self) -> tuple[float, float]:
        """The gain and the offset."""
        return 1.0, 0.0

    @property
    def is_affine(self) -> bool:
        """Whether `apply` has nothing left to do."""
        return False

    @abstractmethod
    def apply(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> torch.Tensor:
        """May overwrite `predicted`. Values that follow the fit are solved for here."""

    def fit(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> Nuisance:
        """What `apply` finds, as a record for the report and for the other tiles of a volume."""
        return self

    def marginal(self, noise: Noise, scale: float) -> Noise:
        """The noise under which earlier nuisances are solved, given this one's freedom."""
        return noise

    def without_free_part(self, gradient: torch.Tensor, noise: Noise) -> torch.Tensor:
        """Clears what `apply` fits without a prior, which a preconditioner smears back in."""
        return gradient

    def coarsened(self, factors: Shape) -> Self:
        """For data that are averaged over blocks."""
        return self

    def cropped(self, entries: Region) -> Self:
        return self

    @abstractmethod
    def describe(self) -> str:
        """A sentence for the report, or nothing if the data are left as they are."""
