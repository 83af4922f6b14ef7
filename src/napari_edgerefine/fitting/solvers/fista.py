"""Fits in which every voxel is free, solved from coarse grids to fine ones."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import enlarge, shrink
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.priors import TotalVariation
from napari_edgerefine.fitting.solvers import gauss_newton, quasi_newton
from napari_edgerefine.fitting.solvers.descent import Momentum, descend
from napari_edgerefine.operators.factored import FactoredOperator
from napari_edgerefine.progress import Job, Progress, portion, relay

#: Steps per square root of the condition number.
STEP_FACTOR = 1.7
FEWEST_STEPS, MOST_STEPS = 40, 300
#: A grid that starts from a coarser one's answer gets no more than this.
FINISHING_STEPS, NONLINEAR_FINISHING_STEPS = 25, 45


class FISTA:
    """Accelerated projected gradient steps on a field between two bounds."""

    warm_up = 0.0
    uses_autograd = False
    #: The curvature of any penalty that a subclass adds to the gradient.
    added_lipschitz: float = 0.0
    #: Steps that a subclass needs, however few its grid is given.
    least_steps = 0

    def __init__(
        self,
        objective: Objective,
        start: torch.Tensor,
        variation: TotalVariation,
        bounds: tuple[float, float],
    ) -> None:
        self.objective, self.variation, self.bounds = objective, variation, bounds
        self.field = Momentum(self.project(start.clone()))

    def render(self, fraction: float) -> torch.Tensor:
        return self.field.ahead

    def update(self, gradient: torch.Tensor) -> None:
        field = self.field.ahead
        self.variation.add_gradient(field, gradient)
        self.objective.add_penalty_gradient(field, gradient)
        lipschitz = self.objective.lipschitz + (self.variation.lipschitz() + self.added_lipschitz)
        self.field.advance(self.project(gradient.mul_(-1 / lipschitz).add_(field)))

    def project(self, field: torch.Tensor) -> torch.Tensor:
        return self.objective.confine(field.clamp_(*self.bounds), self.objective.floor)

    def result(self) -> torch.Tensor:
        return self.field.value


VoxelSolver = TypeVar("VoxelSolver", bound=FISTA)
#: Builds the model of one grid from its start and the model of the grid before, if any.
Builder = Callable[[Objective, "torch.Tensor", VoxelSolver | None], VoxelSolver]


def coarse_to_fine(
    objective: Objective,
    start: torch.Tensor,
    build: Builder[VoxelSolver],
    steps: int,
    stage: str,
    finish: float = 1.0,
) -> Job[tuple[VoxelSolver, float]]:
    """Fit on each grid of the pyramid in turn. Returns the best χ on the finest too.

    That grid gets the share `finish` of the usual finishing steps.
    """
    previous, done = None, 0.0
    if objective.coarser is not None:
        coarse, factors = objective.coarser
        before, done = shrink(start, factors), 0.4
        job = coarse_to_fine(coarse, before, build, steps, stage)
        previous, _ = yield from relay(
            portion(job, 0.0, done), partial(_enlarged, factors, objective.shape)
        )
        # Only the change is carried up, so that the start keeps its fine detail.
        start = enlarge(previous.result() - before, factors, objective.shape).add_(start)
        steps = min(steps, round(FINISHING_STEPS * finish))
    model = build(objective, start, previous)
    del start, previous
    patience = objective.patience
    steps = round(max(steps * patience, model.least_steps))
    job_here = descend(model, model.objective.misfit, steps, stage, patience)
    return model, (yield from portion(job_here, done, 1.0))


def step_budget(objective: Objective) -> int:
    """Steps for a descent from scratch.

    An accelerated descent needs about the square root of the condition number, here the ratio of
    the Lipschitz bound to the penalty that takes over where the data see nothing.
    """
    if objective.nonlinear:
        return quasi_newton.for_grid(quasi_newton.STEPS, objective)
    if objective.coarser is not None:
        return step_budget(objective.coarser[0])
    penalty = objective.tv / min(objective.sides)
    ratio = float(objective.lipschitz.mean()) / penalty if penalty else math.inf
    factor = STEP_FACTOR * objective.misfit.operator.effort().steps
    return round(min(max(factor * math.sqrt(ratio), FEWEST_STEPS), MOST_STEPS))


def continue_fit(
    objective: Objective, start: torch.Tensor, steps: int, stage: str
) -> Job[tuple[FISTA | quasi_newton.QuasiNewton, float]]:
    """The problem's own objective, with no knowledge of phases."""
    if objective.nonlinear:
        return _nonlinear_fit(objective, start, steps, stage, quasi_newton.SOFTNESS)

    def build(level: Objective, field: torch.Tensor, _: FISTA | None) -> FISTA:
        return FISTA(level, field, level.variation(level.tv), level.misfit.bounds)

    return coarse_to_fine(objective, start, build, steps, stage)


def smooth_fit(objective: Objective, start: torch.Tensor, stage: str) -> Job[torch.Tensor]:
    """The smoothest field that explains the data."""
    if isinstance(objective.misfit.operator, FactoredOperator):
        return (yield from gauss_newton.smooth_fit(objective, stage))
    if objective.nonlinear:
        job = _nonlinear_fit(objective, start, step_budget(objective), stage, None)
        return (yield from job)[0].result()

    def build(level: Objective, field: torch.Tensor, _: FISTA | None) -> FISTA:
        smoothing = TotalVariation(level.tv, level.scales, None)
        return FISTA(level, field, smoothing, level.misfit.bounds)

    # A flat field has no roughness to scale the smoothing by, so the data take the first step.
    start = start - objective.misfit.gradient(start) / objective.lipschitz
    steps, finish = step_budget(objective), objective.misfit.operator.effort().finish
    model, _ = yield from coarse_to_fine(objective, start, build, steps, stage, finish)
    return model.result()


def _nonlinear_fit(
    objective: Objective, start: torch.Tensor, steps: int, stage: str, softness: float | None
) -> Job[tuple[quasi_newton.QuasiNewton, float]]:
    """From coarse to fine. A coarse grid's data are shifted by its own error at the start."""
    done, misfit = 0.0, objective.misfit
    if objective.coarser is not None and max(objective.coarser[1]) > 1:
        coarse, factors = objective.coarser
        start = start.clamp(*misfit.bounds)
        before, done = shrink(start, factors), 0.5
        left = replace(misfit, data=misfit.residual(start)).coarsened(factors)
        assert left is not None
        shifted = replace(coarse.misfit, data=coarse.misfit.prediction(before) + left.data)
        # Averaged data leave open what finer ones would decide, so they get only the first steps.
        averaged = left.data.shape != misfit.data.shape
        first = max(steps // 5, 1) if averaged else steps
        job = _nonlinear_fit(replace(coarse, misfit=shifted), before, first, stage, softness)
        previous, _ = yield from relay(
            portion(job, 0.0, done), partial(_enlarged, factors, objective.shape)
        )
        if misfit.bounds[0] > 0:
            start = enlarge(previous.result() / before, factors, objective.shape).mul_(start)
        else:
            start = enlarge(previous.result() - before, factors, objective.shape).add_(start)
        steps = max(steps - first, min(steps, NONLINEAR_FINISHING_STEPS))
    job = quasi_newton.search_voxels(objective, start, steps, stage, softness=softness)
    return (yield from portion(job, done, 1.0))


def _enlarged(factors: Shape, shape: Shape, progress: Progress) -> Progress:
    """A coarse grid's record, with a fine preview and without its χ, which differs."""
    coarse = progress.preview
    assert coarse is not None

    def fine() -> Array:
        return enlarge(torch.from_numpy(coarse()), factors, shape).numpy()

    return replace(progress, fit=None, preview=fine)
