"""The level set, which is the default method."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.priors import TotalVariation
from napari_edgerefine.fitting.solvers.descent import descend
from napari_edgerefine.fitting.solvers.fista import FISTA, coarse_to_fine
from napari_edgerefine.fitting.solvers.quasi_newton import for_grid
from napari_edgerefine.operators.base import Operator
from napari_edgerefine.options import option
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement.methods.base import Candidate, PhaseMethod, Task, check_indices
from napari_edgerefine.refinement.methods.level_set import functions as outlines
from napari_edgerefine.refinement.methods.level_set import nested, neural
from napari_edgerefine.refinement.methods.level_set.bending import BendingPrior
from napari_edgerefine.refinement.methods.level_set.model import MultiphaseLevelSet
from napari_edgerefine.refinement.methods.level_set.searched import SearchedSurfaces, first_values
from napari_edgerefine.refinement.methods.multi_well import fit_wells, steepest_slope

PLAIN_STEPS = 200
SURFACE_STEPS = 80
#: The pull of the wells in the start, over the weight of total variation. Projections need
#: more, to draw together what the directions that they miss leave smeared out.
WELLS, PROJECTION_WELLS = 0.25, 2.0
#: The cost of a voxel face between the outer phases, in units of half a squared noise deviation.
PERIMETER = 0.5
#: Sizes are capped, so that one large object does not smooth the small ones away.
LARGEST_SIZE = 10.0
#: The variance of an interface's position, in squared ramp widths, when noise pulls on a voxel
#: with a force of one. Drawing that much softer gives the least squared error.
UNCERTAINTY = 0.38
#: An unfinished fit leaves this much more misfit than its start without any fault in the model.
MILD = 2.0
#: Stiffer interfaces fit worse still, so this must not feed on itself until no phase is left.
MOST_STIFFENING = 10.0
#: Total variation of a field with free phases, over the force of noise on a voxel.
FREE_TV = 0.34
#: Its faint and thin parts need outlines that bend more easily.
FREE_BENDING = 0.15


@dataclass(frozen=True, kw_only=True)
class LevelSet(PhaseMethod):
    """Phases bounded by crisp interfaces that move by fractions of a voxel.

    The regular representation starts from a convex fit between the outer phase values, solved
    from coarse to fine, in which phases can appear anywhere. It then fits one smooth function per
    interface, and any phase may touch any other. "grid" is the plain method: one function with a
    value per voxel, started from the smooth field, with nested phases. "neural" is the same with a
    coordinate network.

    The value of each phase in `free_phases` varies from voxel to voxel.
    """

    key = "level_set"
    title = "Level set"

    free_phases: tuple[int, ...] = ()
    smoothness: float = option(
        1.0,
        "Multiplies the cost of bending an interface. Lower it to keep more corners and detail.",
        label="Smoothness",
        minimum=0.0,
        maximum=1e4,
    )
    representation: Literal["regular", "grid", "neural"] = option(
        "regular",
        "Regular: smooth interfaces from a convex start, and phases in any order. Grid: the plain "
        "nested level set. Neural: the nested level set as a coordinate network.",
        label="Representation",
        rare=True,
    )
    render: Literal["area", "point"] = option(
        "area",
        "Area gives a voxel on an interface its share of each phase; point samples its centre.",
        label="Rendering",
        rare=True,
    )
    perimeter: float | Literal["auto"] = option(
        "auto",
        "The cost of one voxel face of interface, in units of half a squared noise deviation.",
        label="Perimeter",
        minimum=0.0,
        maximum=1e9,
        rare=True,
    )

    def check_phases(self, count: int) -> None:
        super().check_phases(count)
        check_indices("free_phases", self.free_phases, count)
        if both := set(self.free_phases) & set(self.fixed_phases):
            raise InputError(f"Phase {min(both)} is both fixed and free; choose one.")

    @property
    def hides_false_prior(self) -> bool:
        return self.representation != "regular"

    def unused(self) -> frozenset[str]:
        return frozenset() if self.representation == "regular" else frozenset({"smoothness"})

    def sharpen(self, task: Task) -> Job[Candidate]:
        if self.representation == "regular":
            return self._regular(task)
        return self._nested(task)

    def _regular(self, task: Task) -> Job[Candidate]:
        objective = task.objective
        field, values, best = yield from portion(self._convex_start(task), 0.0, 0.4)
        inflation = _variance_inflation(objective, field)
        model, sizes = self._surfaces(task, field, values, inflation)
        del field
        model.choose_steps()
        steps = self.steps or SURFACE_STEPS
        if objective.nonlinear:
            steps = self.steps or for_grid(steps, objective)
            yield from portion(descend(model, objective.misfit, steps, "Sharpening"), 0.4, 1.0)
        else:
            job = descend(model, objective.misfit, steps - steps // 2, "Sharpening")
            yield from portion(job, 0.4, 0.7)
            # The soft start hides much of the model's error, which only shows now.
            left = objective.misfit.broad_chi(model.result()) ** 2
            model.scale_priors(max(min(left / (MILD * inflation), MOST_STIFFENING), _relief(left)))
            yield from portion(descend(model, objective.misfit, steps // 2, "Sharpening"), 0.7, 1.0)
        return Candidate(*model.drawing(point=self.render == "point"), best, sizes)

    def _surfaces(
        self, task: Task, field: torch.Tensor, values: torch.Tensor, inflation: float
    ) -> tuple[MultiphaseLevelSet, tuple[float, ...]]:
        objective = task.objective
        # A soft field may fall well short of a phase's value.
        reached = values.clamp(field.min(), field.max())
        cuts = outlines.first_cuts(field, reached, self.free_phases)
        functions = outlines.level_functions(field, reached, cuts)
        found = (max(outlines.feature_size(each, objective.scales), 1.0) for each in functions)
        sizes = task.feature_sizes or tuple(
            1 / math.hypot(1 / size, 1 / LARGEST_SIZE) for size in found
        )
        if self.perimeter != "auto":
            perimeter = float(self.perimeter)
        elif self.free_phases:
            # Where noise has raised the problem's own weight already, twice that is too much.
            perimeter = min(max(FREE_TV * objective.noise_gradient, objective.tv), 2 * objective.tv)
        else:
            perimeter = PERIMETER * inflation
        bending = self.smoothness * inflation * (FREE_BENDING if self.free_phases else 1.0)
        model = (SearchedSurfaces if objective.nonlinear else MultiphaseLevelSet)(
            objective,
            functions,
            values,
            self.learned(task),
            {
                phase: outlines.interior(field, functions, phase, values[phase])
                for phase in self.free_phases
            },
            objective.variation(perimeter),
            [BendingPrior(size, bending, objective.sides) for size in sizes],
            math.sqrt(1 + UNCERTAINTY / max(objective.noise_gradient**2, UNCERTAINTY)),
        )
        return model, sizes

    def _convex_start(self, task: Task) -> Job[tuple[torch.Tensor, torch.Tensor, float]]:
        steps, stage = self.budget(task), "Finding the phases"
        if task.objective.nonlinear:
            field, best = yield from task.continued(steps, stage)
            return field, first_values(field, task.value_tensor(), self.learned(task)), best
        if not self.free_phases:
            pull = _well_pull(task.objective.misfit.operator)
            weight = pull * task.objective.tv / steepest_slope(task)
            wells, best = yield from fit_wells(task, self.learned(task), weight, steps, stage)
            return wells.result(), wells.values.value, best
        low, high = task.objective.misfit.bounds
        low = low if 0 in self.free_phases else task.values[0]
        high = high if len(task.values) - 1 in self.free_phases else task.values[-1]

        def build(level: Objective, start: torch.Tensor, _: FISTA | None) -> FISTA:
            return FISTA(level, start, level.variation(level.tv), (low, high))

        model, best = yield from coarse_to_fine(task.objective, task.smooth, build, steps, stage)
        return model.result(), task.value_tensor(), best

    def _nested(self, task: Task) -> Job[Candidate]:
        begun = 0.0
        if self.representation == "neural":
            begun = 0.3
            function, parameters = yield from portion(neural.warm_started(task), 0.0, begun)
        else:
            function, parameters = nested.on_grid(task)
        perimeter = self.perimeter
        if perimeter == "auto":
            roughness = TotalVariation(1.0, task.objective.scales, 0.0).energy(task.smooth)
            perimeter = task.penalty_budget() / roughness
        job = nested.fit_nested(
            task,
            function,
            parameters,
            learned=self.learned(task),
            free_phases=self.free_phases,
            perimeter=float(perimeter),
            point=self.render == "point",
            steps=self.steps or PLAIN_STEPS,
        )
        return (yield from portion(job, begun, 1.0))


def _well_pull(operator: Operator) -> float:
    """From a very short arc the convex fit is mostly a guess, which strong wells would lock in."""
    if not operator.projects:
        return WELLS
    return float(np.interp(operator.directions_seen(), (0.2, 0.33), (WELLS, PROJECTION_WELLS)))


def _variance_inflation(objective: Objective, field: torch.Tensor) -> float:
    """How much more than noise the priors must withstand, given the misfit that is left."""
    return max(objective.misfit.broad_chi(field), 1.0) ** 2


def _relief(misfit: float) -> float:
    """A misfit clearly below the noise shows that the noise was overrated, and the priors too."""
    return min(max(misfit / 0.8, 0.25), 1.0)
