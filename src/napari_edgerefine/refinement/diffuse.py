"""The last stage of the phase field, whose wells follow a smooth interface instead of the grid."""

from __future__ import annotations

from itertools import pairwise

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.descent import Momentum
from napari_edgerefine.fitting.grids import smoothed, smoothstep
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.voxels import Voxels
from napari_edgerefine.refinement.outlines import FINAL_RAMP, voxel_distances


class DiffuseInterfaces(Voxels):
    """Each voxel is tied by a `spring` to a crisp drawing of the field's own smoothed outlines.

    Away from interfaces that is the nearest phase value. On them it is the share of the voxel on
    either side, which plain wells would round to none or all.
    """

    def __init__(
        self, objective: Objective, start: torch.Tensor, values: torch.Tensor, spring: float
    ) -> None:
        bounds = float(values[0]), float(values[-1])
        super().__init__(objective, start, objective.variation(objective.tv), bounds)
        self.field = Momentum(self.field.value, limit=0.9)
        self._values, self.added_stiffness = values, spring

    def update(self, gradient: torch.Tensor) -> None:
        field = self.field.ahead
        super().update(gradient.add_(field - self._crisp(field), alpha=self.added_stiffness))

    def _crisp(self, field: torch.Tensor) -> torch.Tensor:
        crisp = self._values[0]
        for low, high in pairwise(self._values):
            once = smoothed(((field - low) / (high - low)).clamp_(0, 1).sub_(0.5), 2)
            # Adding back what a second smoothing removes keeps curved outlines from shrinking.
            distances = voxel_distances(2 * once - smoothed(once, 2), field.ndim)
            crisp = crisp + (high - low) * smoothstep(distances.div_(FINAL_RAMP))[0]
        return crisp
