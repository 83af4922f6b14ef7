"""How much sharper or softer the views are than the operator predicts.

A focal spot and a scintillator blur the views. The voxel grid blurs the prediction, once where an
edge is averaged over a voxel and once in that voxel's shadow. A free grid makes up for either and a
sharp field cannot, so the difference is fitted: `p + ½ Σ variance · ∂²p` over the detector's axes.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from napari_edgerefine.arrays import Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise import Noise
from napari_edgerefine.fitting.data.nuisance import Nuisance
from napari_edgerefine.fitting.grids import neighbours

#: In squared pixels: what two boxes and a drawn ramp add, and the most that three taps can blur.
SHARPEST, SOFTEST = -0.25, 0.5


@dataclass(frozen=True)
class Sharpness(Nuisance):
    """`variances` is per detector axis, in squared pixels. Without them they follow the fit."""

    kind: Literal["sharpness"] = "sharpness"
    variances: tuple[float, ...] | None = None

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
        return Sharpness(variances=tuple(round(float(variance), 3) for variance in found))

    def coarsened(self, factors: Shape) -> Sharpness:
        return Sharpness(variances=())

    def describe(self) -> str:
        width = max(self.variances or (0.0,))
        if width < 0.05:
            return ""
        return f"The views are softer than the model, by a blur of σ = {width**0.5:.2f} pixels."

    def _blur(
        self, predicted: torch.Tensor, data: torch.Tensor, noise: Noise
    ) -> list[torch.Tensor]:
        """Changes `predicted`, one axis after the other, and returns the variances."""
        used = []
        for axis in range(1, data.ndim if not self.is_affine else 0):
            bend = torch.zeros_like(predicted)
            slopes, (before, after) = predicted.diff(dim=axis), neighbours(bend, axis)
            before += slopes
            after -= slopes
            if self.variances is None:
                weighted = (bend * noise.weight).ravel()
                norm = torch.dot(weighted, bend.ravel()).clamp(min=1e-30)
                share = torch.dot(weighted, (data - predicted).ravel()) / norm
                used.append((2 * share).clamp(SHARPEST, SOFTEST))
            else:
                used.append(predicted.new_tensor(self.variances[axis - 1]))
            predicted.addcmul_(bend, used[-1], value=0.5)
        return used
