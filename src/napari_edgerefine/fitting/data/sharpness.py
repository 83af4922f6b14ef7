"""How much sharper or softer the views are than the operator predicts.

A focal spot and a scintillator blur the views. The voxel grid blurs the prediction, once where an
edge is averaged over a voxel and once in that voxel's shadow. A free grid makes up for either and a
sharp field cannot, so the difference is fitted: `p + ½ Σ variance · ∂²p` over the detector's axes.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Literal

from napari_edgerefine.arrays import Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise import Noise
from napari_edgerefine.fitting.data.nuisance import Nuisance

#: Per pass: how far apart its taps are, and the range of its variance in squared pixels. The
#: least is what two boxes and a drawn ramp add, and more blur would excuse a wrong drawing.
PASSES = ((2, 0.0, 0.5), (1, -0.25, 0.5))
#: The grid's blur is undone from none to all as its error's variance, as a share of all, rises
#: through this range. In more noise, sharpening would only make up for the priors (0.5 dB).
GRID_SHOWS = (0.5, 0.9)


@dataclass(frozen=True)
class Sharpness(Nuisance):
    """`variances` is per detector axis and pass. Without them they follow the fit."""

    kind: Literal["sharpness"] = "sharpness"
    variances: tuple[float, ...] | None = None
    grid_error: float = 0.0

    @property
    def is_affine(self) -> bool:
        return self.variances is not None and not any(self.variances)

    def apply(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> torch.Tensor:
        if not self.is_affine:
            self._blur(predicted, data, noise)
        return predicted

    def fit(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise, scale: float
    ) -> Sharpness:
        found = self._blur(predicted.clone(), data, noise)
        return Sharpness(variances=tuple(float(variance) for variance in found))

    def coarsened(self, factors: Shape) -> Sharpness:
        return Sharpness(variances=())

    def describe(self) -> str:
        values, count = self.variances or (0.0,), len(PASSES)
        width = max(sum(values[first : first + count]) for first in range(0, len(values), count))
        if width < 0.05:
            return ""
        return f"The views are softer than the model, by a blur of σ = {width**0.5:.2f} pixels."

    def _blur(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise
    ) -> list[torch.Tensor]:
        """Changes `predicted`, one axis after the other, and returns the variances."""
        used: list[torch.Tensor] = []
        low, high = GRID_SHOWS
        shows = ((self.grid_error**2 * noise.weight.mean() - low) / (high - low)).clamp(0, 1)
        for axis, (gap, least, most) in product(range(1, data.ndim), PASSES):
            bend, size = torch.zeros_like(predicted), data.shape[axis] - gap
            if size > 0:
                slopes = predicted.narrow(axis, gap, size) - predicted.narrow(axis, 0, size)
                bend.narrow(axis, 0, size).add_(slopes)
                bend.narrow(axis, gap, size).sub_(slopes)
            if self.variances is None:
                weighted = noise.precision(bend.clone()).ravel()
                norm = torch.dot(weighted, bend.ravel()).clamp(min=1e-30)
                share = torch.dot(weighted, (data - predicted).ravel()) / norm
                used.append((2 * gap**2 * share).clamp(min=least * shows).clamp(max=most))
            else:
                used.append(predicted.new_tensor(self.variances[len(used)]))
            predicted.addcmul_(bend, used[-1], value=0.5 / gap**2)
        return used
