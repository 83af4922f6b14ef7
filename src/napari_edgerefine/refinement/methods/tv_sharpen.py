"""Sharpening by stronger total variation."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.priors import TotalVariation
from napari_edgerefine.fitting.solvers.adam import Adam
from napari_edgerefine.fitting.solvers.descent import descend
from napari_edgerefine.fitting.solvers.fista import continue_fit
from napari_edgerefine.options import option
from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.methods.base import Candidate, PhaseMethod, Task, nearest_phases

SWAP_STEPS = 200


@dataclass(frozen=True, kw_only=True)
class TVSharpen(PhaseMethod):
    """The control with more total variation, scaled from the fit tolerance.

    A two-phase field with both bounds is swapped for `v₀ + (v₁ − v₀) · σ(φ / ε)`, with ε shrinking
    from 1 to 0.1, which drives it to the two values.
    """

    key = "tv_sharpen"
    title = "TV sharpen"

    swap: bool = option(
        True,
        "Make the field binary when it has two phases, a lower and an upper bound.",
        label="Binarise",
        rare=True,
    )

    def sharpen(self, task: Task) -> Job[Candidate]:
        roughness = TotalVariation(1.0, task.objective.scales, 0.0).energy(task.smooth)
        objective = replace(
            task.objective, tv=task.objective.tv + task.penalty_budget() / roughness
        )
        task = replace(task, objective=objective)
        if self.swap and len(task.values) == 2 and all(map(math.isfinite, objective.misfit.bounds)):
            return (yield from self._binarise(task))
        model, best = yield from continue_fit(
            objective, task.smooth, self.budget(task), "Sharpening"
        )
        field = model.result()
        return nearest_phases(field, self._values_of(field, task), best)

    def _values_of(self, field: torch.Tensor, task: Task) -> torch.Tensor:
        """The fit knows no phases, so a learned value is the median of the voxels nearest to it."""
        values = task.value_tensor()
        labels = nearest_phases(field, values, 0.0).labels
        for phase, learned in enumerate(self.learned(task).tolist()):
            if learned and (members := field[labels == phase]).numel():
                values[phase] = members.median()
        return values

    def _binarise(self, task: Task) -> Job[Candidate]:
        objective, start, learned = task.objective, task.value_tensor(), self.learned(task)
        logits, moves = (task.smooth - start[0]).logit(0.02), torch.zeros_like(start)

        def values() -> torch.Tensor:
            return (start + learned * moves).clamp(*objective.misfit.bounds)

        def draw(sharpness: float) -> torch.Tensor:
            low, high = values()
            return objective.confine(low + (high - low) * (logits / 0.1**sharpness).sigmoid(), low)

        parameters = [(logits, 0.1), (moves, 0.003)]
        model = Adam(objective, parameters, draw, objective.variation(objective.tv))
        best = yield from descend(model, objective.misfit, self.steps or SWAP_STEPS, "Sharpening")
        return nearest_phases(model.result(), values().detach(), best)
