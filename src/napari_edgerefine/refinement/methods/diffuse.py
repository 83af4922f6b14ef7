"""The last stage of the phase field, whose wells follow a smooth interface instead of the grid."""

from __future__ import annotations

from itertools import pairwise

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import VOXEL_RAMP, smoothed, smoothstep
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.solvers.descent import Momentum
from napari_edgerefine.fitting.solvers.fista import FISTA
from napari_edgerefine.refinement.methods.tuning import FOLLOW
from napari_edgerefine.refinement.phases.interfaces import voxel_distances


class DiffuseInterfaces(FISTA):
    """Each voxel is tied by a `spring` to a crisp drawing of the field's own smoothed outlines.

    Away from interfaces that is the nearest phase value. On them it is the share of the voxel on
    either side, which plain wells would round to none or all.
    """

    def __init__(
        self,
        objective: Objective,
        start: torch.Tensor,
        values: torch.Tensor,
        learned: torch.Tensor,
        spring: float,
    ) -> None:
        self.values, self._learned, self.added_lipschitz = values, learned, spring
        variation = objective.variation(objective.tv)
        super().__init__(objective, start, variation, objective.misfit.bounds)
        self.field = Momentum(self.field.value, limit=0.9)

    def update(self, gradient: torch.Tensor) -> None:
        field = self.field.ahead
        shares = self._crisp_shares(field)
        crisp = torch.tensordot(self.values, shares, 1)
        # Voxels that rest on a value cannot pass it, so the data pull on the value too.
        wanted = (FOLLOW * (field - crisp) - gradient / self.objective.lipschitz).ravel()
        cores = (shares > 0.999).flatten(1).float()
        moves = self._learned * (cores @ wanted) / cores.sum(1).clamp(min=1)
        self.values = (self.values + moves).clamp(*self.bounds)
        super().update(gradient.add_(field - crisp, alpha=self.added_lipschitz))

    def project(self, field: torch.Tensor) -> torch.Tensor:
        return self.objective.confine(field.clamp_(self.values[0], self.values[-1]), self.values[0])

    def _crisp_shares(self, field: torch.Tensor) -> torch.Tensor:
        above = [torch.ones_like(field)]
        for low, high in pairwise(self.values):
            once = smoothed(((field - low) / (high - low).clamp(min=1e-3)).clamp_(0, 1) - 0.5, 2)
            # Adding back what a second smoothing removes keeps curved outlines from shrinking.
            distances = voxel_distances(2 * once - smoothed(once, 2), field.ndim)
            above.append(smoothstep(distances.div_(VOXEL_RAMP))[0])
        return -torch.stack([*above, torch.zeros_like(field)]).diff(dim=0)
