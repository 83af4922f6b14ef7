"""The level set under linear physics: a convex start, then momentum steps of a fixed size."""

from __future__ import annotations

import math
from collections.abc import Iterable

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import VOXEL_RAMP
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.priors import REFRESH
from napari_edgerefine.fitting.solvers.descent import Damper, Momentum, descend
from napari_edgerefine.fitting.solvers.fista import FISTA, coarse_to_fine
from napari_edgerefine.operators.base import Pullback
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement.methods import tuning
from napari_edgerefine.refinement.methods.base import Task
from napari_edgerefine.refinement.methods.level_set.first_functions import feature_size
from napari_edgerefine.refinement.methods.level_set.model import (
    RAMP,
    MultiphaseLevelSet,
    Rendering,
    ramp_scales,
    render,
)
from napari_edgerefine.refinement.methods.level_set.own_values import OwnValues
from napari_edgerefine.refinement.methods.multi_well import fit_wells, steepest_slope

POWER_ITERATIONS = 6


def start_steps(
    task: Task, learned: torch.Tensor, free_phases: tuple[int, ...], steps: int, stage: str
) -> Job[tuple[torch.Tensor, torch.Tensor, float]]:
    """A field between the outer phase values, those values, and the best χ."""
    if not free_phases:
        pull = task.objective.misfit.operator.effort().wells
        weight = pull * task.objective.tv / steepest_slope(task)
        finish = _finish(task.objective, (task.smooth - cut for cut in task.thresholds))
        wells, best = yield from fit_wells(task, learned, weight, steps, stage, finish)
        return wells.result(), wells.values.value, best
    low, high = task.objective.misfit.bounds
    low = low if 0 in free_phases else task.values[0]
    high = high if len(task.values) - 1 in free_phases else task.values[-1]

    def build(level: Objective, start: torch.Tensor, _: FISTA | None) -> FISTA:
        return FISTA(level, start, level.variation(level.tv), (low, high))

    model, best = yield from coarse_to_fine(task.objective, task.smooth, build, steps, stage)
    return model.result(), task.value_tensor(), best


def fit_steps(
    model: MultiphaseLevelSet, inflation: float, steps: int | None, stage: str
) -> Job[None]:
    objective = model.objective
    functions = (model.dct.synthesise(modes[None])[0] for modes in model.modes)
    finish = 1.0 if model.free else _finish(objective, functions)
    steps = steps or round(tuning.STEPS * finish)
    if not model.free or model.owners is not None:  # A free field adapts to the descent's own ramp.
        spread = tuning.UNCERTAINTY / max(objective.noise_gradient**2, tuning.UNCERTAINTY)
        model.width = VOXEL_RAMP * math.sqrt(1 + spread)
    solver = MomentumSteps(model)
    yield from portion(descend(solver, objective.misfit, steps - steps // 2, stage), 0.0, 0.5)
    # The soft start hides much of the model's error, which only shows now.
    left = objective.misfit.broad_chi(solver.result()) ** 2
    if left < tuning.OVERRATED:
        solver.scale_priors(max(left / tuning.OVERRATED, tuning.LEAST_SCALING))
    elif left > tuning.MILD * inflation:
        solver.scale_priors(min(left / (tuning.MILD * inflation), tuning.MOST_SCALING))
    yield from portion(descend(solver, objective.misfit, steps // 2, stage), 0.5, 1.0)


def _finish(objective: Objective, functions: Iterable[torch.Tensor]) -> float:
    """The share of the steps that the finest grid needs. Coarse grids miss small features,
    and a start's specks take long to clear."""
    finish = objective.misfit.operator.effort().finish
    sizes = (feature_size(function.sign(), objective.scales) for function in functions)
    return finish if finish < 1 and min(sizes) > tuning.LARGE_FEATURES else 1.0


class MomentumSteps:
    """Nesterov steps on a model's unknowns, with each ramp taken for a distance to be moved."""

    warm_up = 0.0
    uses_autograd = False

    def __init__(self, model: MultiphaseLevelSet, interior: float | None = None) -> None:
        """`interior` weighs the total variation within free phases."""
        interior = tuning.INTERIOR * model.perimeter if interior is None else interior
        self._model, self._objective = model, model.objective
        self._modes, self._values = (
            Momentum(model.modes, tuning.INERTIA),
            Momentum(model.values, tuning.INERTIA),
        )
        self._own = {
            phase: OwnValues(model, phase) for phase in model.free if model.owners is not None
        }
        inertia = tuning.INERTIA if self._own else 0.95
        self._free = {phase: Momentum(field, inertia) for phase, field in model.free.items()}
        self._variation = self._objective.variation(model.perimeter)
        self._interiors = {phase: self._objective.variation(interior) for phase in model.free}
        self._mode_damper, self._value_damper = Damper(), Damper()
        self._calls = 0
        self._choose_steps()
        self._calls = 0

    def render(self, fraction: float) -> torch.Tensor:
        self._drawn = self._rendering()
        return self._drawn.field

    def update(self, gradient: torch.Tensor) -> None:
        model, drawn = self._model, self._drawn
        del self._drawn
        self._variation.add_gradient(drawn.field, gradient)
        self._objective.add_penalty_gradient(drawn.field, gradient)
        totals = []
        for phase, by_voxel in enumerate(drawn.pullback(gradient)):
            totals.append(by_voxel.sum())
            if phase in self._free:
                totals[-1].zero_()
                self._step_free(phase, by_voxel, drawn.presence(phase))
        moves = self._value_damper.step(torch.stack(totals)[None], self._value_steps)[0]
        moved = self._values.ahead - moves.clamp_(-0.02, 0.02)
        self._values.advance(moved.clamp_(*self._objective.misfit.bounds))
        by_mode = model.dct.analyse(drawn.bands).mul_(6 / RAMP)
        by_mode.addcmul_(model.prior, self._modes.ahead)
        self._modes.advance(self._modes.ahead - self._mode_damper.step(by_mode, self._steps))
        model.modes, model.values = self._modes.value, self._values.value
        model.free = {phase: free.value for phase, free in self._free.items()}

    def result(self) -> torch.Tensor:
        return self._model.rendering().field

    def scale_priors(self, factor: float) -> None:
        self._model.prior *= factor
        self._steps = 1 / (self._data_curvature + self._model.prior)
        self._variation = self._objective.variation(self._variation.weight * factor)

    def _rendering(self) -> Rendering:
        model, modes = self._model, self._modes
        functions = model.dct.synthesise(modes.ahead)
        if self._calls % REFRESH == 0:  # Back to unit slope at the interfaces.
            self._scales = functions  # Frees the old one's memory first.
            self._scales, mean = ramp_scales(functions)
            factor = mean.rsqrt()
            modes.value, modes.ahead = modes.value * factor, modes.ahead * factor
            functions *= factor
            self._scales /= factor
        self._calls += 1
        phases = model.phases(self._values.ahead, {j: free.ahead for j, free in self._free.items()})
        return render(functions.mul_(self._scales), phases, self._objective.support)

    def _step_free(self, phase: int, gradient: torch.Tensor, present: torch.Tensor) -> None:
        if self._own:
            self._free[phase].advance(self._own[phase].stepped(self._free[phase].ahead, gradient))
            return
        free, values, interior = self._free[phase], self._values.value, self._interiors[phase]
        interior.add_gradient(free.ahead, gradient)
        # Outside its phase a free field only has to follow its neighbours, and can do so quickly.
        lipschitz = self._objective.lipschitz + self._variation.lipschitz()
        lipschitz = present.clamp_(min=0.2).mul_(lipschitz).add_(interior.lipschitz())
        moved = torch.addcdiv(free.ahead, gradient, lipschitz, value=-tuning.FREE_STEP)
        if phase:
            moved.clamp_(min=values[phase - 1])
        if phase < len(values) - 1:
            moved.clamp_(max=values[phase + 1])
        free.advance(moved.clamp_(*self._objective.misfit.bounds))

    def _choose_steps(self) -> None:
        """Take step sizes from the Gauss-Newton Hessian at the start."""
        model, drawn = self._model, self._rendering()
        if self._variation.weight:
            self._variation.refresh(drawn.field)
        hessian = self._objective.misfit.gauss_newton(drawn.layers.pop(0))
        mass = torch.ones_like(model.values)
        if model.learned.any():
            shares = map(drawn.presence, range(len(model.values)))
            mass = torch.stack([hessian(share).mul_(share).sum() for share in shares])
        self._value_steps = tuning.VALUE_STEP * model.learned / mass.clamp(min=1e-6 * mass.max())
        bands = drawn.bands
        for phase, band in enumerate(bands):
            # A free phase may have next to no contrast at its rim, and gain it later.
            least = model.values.diff()[phase] / 2
            band.mul_((drawn.layers[phase] - drawn.phases[phase]).abs().clamp(min=least) * 6 / RAMP)
            for outer in drawn.steps[:phase]:
                band.mul_(outer)
        del drawn
        self._data_curvature = self._mode_bound(bands, hessian)
        self._steps = 1 / (self._data_curvature + model.prior)

    def _mode_bound(self, bands: torch.Tensor, hessian: Pullback) -> torch.Tensor:
        """Power iteration for a bound on the modes' Hessian."""
        dct, prior = self._model.dct, self._model.prior

        def product(modes: torch.Tensor) -> torch.Tensor:
            change = dct.synthesise(modes).mul_(bands).mul_(self._scales).sum(0)
            response = hessian(change)
            self._variation.add_curvature(change, response)
            del change
            return dct.analyse(bands * response).mul_(RAMP)

        axes, typical = tuple(range(1, prior.ndim)), self._objective.lipschitz.mean()
        bound = 0.2 * typical
        # Unlike a random start, this one flips with the field.
        probe = dct.analyse(bands) * (bound + prior).rsqrt()
        for done in range(POWER_ITERATIONS):
            root = (bound + prior).rsqrt()
            probe = probe / torch.linalg.vector_norm(probe, dim=axes, keepdim=True).clamp(min=1e-30)
            probe = root * product(root * probe)
            if done > 1:
                gain = torch.linalg.vector_norm(probe, dim=axes, keepdim=True)
                bound = (bound * gain / tuning.STEP).clamp(min=1e-4 * typical)
        return bound
