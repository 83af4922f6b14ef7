"""The level set under nonlinear physics: the control as its start, then L-BFGS on all unknowns."""

from __future__ import annotations

import math

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.solvers.descent import descend
from napari_edgerefine.fitting.solvers.quasi_newton import (
    NEGLIGIBLE,
    SOFTNESS,
    QuasiNewton,
    Unknown,
    for_grid,
)
from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.methods import tuning
from napari_edgerefine.refinement.methods.base import Task
from napari_edgerefine.refinement.methods.level_set.model import (
    RAMP,
    MultiphaseLevelSet,
    ramp_scales,
    render,
)

# Sensors on a body see an inclusion's mass and hardly its depth. The first steps leave it too small
# and too strong, and only the priors then draw it along that valley. Tuned on optical scenes, of
# which some are 3 dB worse without either; a sheet loses 2 dB by them.
#: By the number of dimensions: the multiple of the priors' weights, and the share of the misfit's
#: scatter that still counts as progress.
PRIOR_SCALE, LEAST_PROGRESS = {2: 1.0, 3: 3.0}, {2: NEGLIGIBLE, 3: 0.03}


def start_steps(
    task: Task, learned: torch.Tensor, free_phases: tuple[int, ...], steps: int, stage: str
) -> Job[tuple[torch.Tensor, torch.Tensor, float]]:
    """The control, the phase values with that of the largest phase read off it, and the best χ."""
    field, best = yield from task.continued(steps, stage)
    values = task.value_tensor()
    labels = (field[..., None] - values).abs().argmin(dim=-1)
    largest = labels.flatten().bincount().argmax()
    if learned[largest]:
        values[largest] = field[labels == largest].median()
    return field, values, best


def fit_steps(
    model: MultiphaseLevelSet, inflation: float, steps: int | None, stage: str
) -> Job[None]:
    objective, ndim = model.objective, len(model.objective.shape)
    model.prior *= PRIOR_SCALE[ndim]
    model.perimeter *= PRIOR_SCALE[ndim]

    def draw(parts: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        modes, values, *fields = parts
        functions = model.dct.synthesise(modes)
        scales, mean = ramp_scales(functions)
        phases = model.phases(values, dict(zip(model.free, fields, strict=True)))
        bending = (model.prior * modes.square() / mean).sum() / 2
        return render(functions * scales, phases, objective.support).field, bending

    unknowns = _unknowns(model)
    solver = QuasiNewton(objective, unknowns, draw, model.perimeter, SOFTNESS, LEAST_PROGRESS[ndim])
    yield from descend(solver, objective.misfit, steps or for_grid(tuning.STEPS, objective), stage)
    model.modes, model.values, *fields = solver.found()
    model.free = dict(zip(model.free, fields, strict=True))


def _unknowns(model: MultiphaseLevelSet) -> list[Unknown]:
    """The modes at unit slope, the values and the free fields, each with a rough curvature."""
    misfit, values = model.objective.misfit, model.values
    modes = model.modes * ramp_scales(model.dct.synthesise(model.modes))[1].rsqrt()
    model.free = {phase: free.clamp(*misfit.bounds) for phase, free in model.free.items()}
    drawn = model.rendering()
    seen = misfit.gradient_of_noise(drawn.field).square_()
    band = (6 / RAMP * drawn.steps * (1 - drawn.steps)).sum(0)
    coherent = tuning.COHERENCE * (seen * band.square()).sum() / band.count_nonzero().clamp(min=1)
    bending = (coherent * model.low_pass() + model.prior).clamp_(min=1e-12)
    hessian, shares = misfit.gauss_newton(drawn.field), map(drawn.presence, range(len(values)))
    masses = torch.stack([(hessian(share) * share).sum() for share in shares])
    masses = masses.clamp(min=1e-6 * masses.max())
    if misfit.bounds[0] > 0:
        masses *= values.square()
    free_metric = 1 / (seen.mean() + model.perimeter / SOFTNESS)
    return [
        Unknown(modes, 1 / bending, reach=tuning.REACH * math.sqrt(seen.numel())),
        Unknown(
            values.clamp(*misfit.bounds), tuning.VALUE_BOOST * model.learned / masses, misfit.bounds
        ),
        *(Unknown(free, free_metric, misfit.bounds) for free in model.free.values()),
    ]
