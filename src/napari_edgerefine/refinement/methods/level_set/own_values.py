"""A phase in which each object has one value of its own, at a cost that only voxels set."""

from __future__ import annotations

from napari_edgerefine.deferred import torch
from napari_edgerefine.refinement.methods import tuning
from napari_edgerefine.refinement.methods.level_set.model import MultiphaseLevelSet


class OwnValues:
    """Gradient steps on those values. Making this sets the model's field to its objects' means."""

    def __init__(self, model: MultiphaseLevelSet, phase: int) -> None:
        assert model.owners is not None
        self._owners, self._bounds = model.owners, model.objective.misfit.bounds
        drawn = model.rendering()
        share = drawn.presence(phase)
        # The Hessian's row sums bound it, however the objects overlap in the data.
        masses = self._sums(model.objective.misfit.gauss_newton(drawn.field)(share.clone()) * share)
        self._steps = tuning.VALUE_STEP / masses.clamp(min=1e-6 * masses.max())
        means = self._sums(model.free[phase] * share) + 1e-3 * model.values[phase]
        model.free[phase] = means.div_(self._sums(share) + 1e-3)[self._owners]

    def stepped(self, field: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
        moves = self._sums(gradient).mul_(self._steps).clamp_(-0.05, 0.05)
        return (field - moves[self._owners]).clamp_(*self._bounds)

    def _sums(self, values: torch.Tensor) -> torch.Tensor:
        sums = values.new_zeros(int(self._owners.max()) + 1)
        return sums.index_add_(0, self._owners.flatten(), values.flatten())
