"""The phase field."""

from __future__ import annotations

import math
from dataclasses import dataclass

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.solvers.descent import descend
from napari_edgerefine.fitting.solvers.quasi_newton import QuasiNewton, Unknown
from napari_edgerefine.imaging.cut import shares_above
from napari_edgerefine.imaging.survey import Sketch
from napari_edgerefine.options import option
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement.methods import tuning
from napari_edgerefine.refinement.methods.base import Candidate, PhaseMethod, Task, nearest_phases
from napari_edgerefine.refinement.methods.diffuse import DiffuseInterfaces
from napari_edgerefine.refinement.methods.level_set import nonlinear
from napari_edgerefine.refinement.methods.multi_well import fit_wells, steepest_slope, well_energy


@dataclass(frozen=True, kw_only=True)
class PhaseField(PhaseMethod):
    """A continuous field that a multi-well penalty pushes to the phase values.

    The penalty `mean Π_j ((x − v_j) / (v_last − v₀))²` is ramped up from 1 % of its weight, so the
    fit starts convex, and it stays soft wherever the data hold it between two phases.
    """

    key = "phase_field"
    title = "Phase field"

    strength: float = option(
        1.0,
        "Multiplies the weight of the wells, which is scaled from the fit tolerance.",
        label="Strength",
        minimum=0.0,
        maximum=1000.0,
        rare=True,
    )
    regular: bool = option(
        True,
        "Finish with wells that follow smooth interfaces between the voxels.",
        label="Regular",
        rare=True,
    )

    @property
    def takes_sketch(self) -> bool:
        return True

    def sharpen(self, task: Task) -> Job[Candidate]:
        if task.sketch is not None:
            return (yield from self._from_sketch(task, task.sketch))
        weight = task.penalty_budget() / max(well_energy(task), 1e-6)
        if task.objective.tv:
            weight = min(weight, tuning.STRONGEST * task.objective.tv / steepest_slope(task))
        steps = self.steps or 2 * self.budget(task)
        if task.objective.nonlinear:
            return (yield from self._search(task, self.strength * weight, steps))
        job = fit_wells(task, self.learned(task), self.strength * weight, steps, "Sharpening")
        wells, best = yield from portion(job, 0.0, 0.5 if self.regular else 1.0)
        field, values, objective = wells.result(), wells.values.value, task.objective
        if self.regular and bool((values.diff() > 0).all()):
            model = DiffuseInterfaces(
                objective,
                field,
                values,
                self.learned(task),
                self.strength * tuning.SPRING * objective.tv,
            )
            last = descend(
                model, objective.misfit, self.steps or tuning.REGULAR_STEPS, "Sharpening"
            )
            yield from portion(last, 0.5, 1.0)
            field, values = model.result(), model.values
        return nearest_phases(field, values, best)

    def _from_sketch(self, task: Task, sketch: Sketch) -> Job[Candidate]:
        """On a textured image the sketch stands in for the ramp, which would draw a halftone."""
        objective, values = task.objective, task.value_tensor()
        start = torch.tensordot(values.diff(), shares_above(sketch.functions)[0], 1)
        spring = self.strength * tuning.SKETCH_SPRING * float(objective.lipschitz)
        model = DiffuseInterfaces(objective, start, values, 0 * values, spring)
        steps = self.steps or tuning.REGULAR_STEPS // 3
        yield from descend(model, objective.misfit, steps, "Sharpening")
        return nearest_phases(model.result(), values, 1.0)

    def _search(self, task: Task, weight: float, steps: int) -> Job[Candidate]:
        """Under nonlinear physics, the control's fit stands in for the ramp."""
        objective, learned = task.objective, self.learned(task)
        bounds = objective.misfit.bounds
        job = nonlinear.start_steps(task, learned, (), self.budget(task), "Sharpening")
        start, values, best = yield from portion(job, 0.0, 0.3)

        def draw(parts: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
            field = objective.confine(parts[0], objective.floor)
            return field, weight * (field[..., None] - parts[1]).prod(dim=-1).square().sum()

        unknowns = [
            Unknown(start.clamp(*bounds), 1.0, bounds),
            Unknown(values.clamp(*bounds), learned / math.sqrt(start.numel()), bounds),
        ]
        model = QuasiNewton(objective, unknowns, draw, objective.tv)
        yield from portion(descend(model, objective.misfit, steps, "Sharpening"), 0.3, 1.0)
        return nearest_phases(model.result(), model.found()[1], best)
