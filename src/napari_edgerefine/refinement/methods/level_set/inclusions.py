"""The level set for objects in a known background, under physics with a cheap Jacobian.

Each level function is a Gaussian process whose mean lies on the background's side, so an object
has a price and appears only where the data pay it. `H` starts wider than that offset, which lets
objects form anywhere, and narrows to a voxel while the grid grows finer.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import shrink, slope
from napari_edgerefine.fitting.solvers.gauss_newton import (
    GaussNewton,
    Process,
    body_of,
    bounds_of,
)
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement.methods.base import Candidate, Task
from napari_edgerefine.refinement.methods.level_set.model import RAMP, Rendering, render
from napari_edgerefine.refinement.phases.interfaces import (
    FARTHEST,
    phase_labels,
    phase_shares,
    voxel_distances,
)

# Tuned on simulated tanks and the four measured targets of the Kuopio challenge.
#: The functions' correlation length as a share of the grid, and the order of their spectrum.
LENGTH, ORDER = 0.1, 3.5
#: How many deviations their mean lies from an interface.
OFFSET = 1.6
#: A value's share of the way from the background to a bound has a normal logit, with this mean and
#: deviation. Conductivities spread over decades, so most materials are close to a bound.
LOGIT, LOGIT_SPREAD = 5.0, 2.0
#: The cost of an outline as long as the grid, and while `H` is soft, of an object that fills it.
PERIMETER, AREA = 30.0, 200.0


@dataclass(frozen=True)
class Stage:
    """`grid` counts from the coarsest, and `softness` is the width of `H` in offsets.

    `inflation` multiplies the noise's variance. That errs on the large side, for the verdict.
    """

    grid: int
    softness: float
    inflation: float
    steps: int


#: While `H` is this soft, a value and a share are the same thing, so the values are held.
SOFT = (Stage(0, 2.0, 3.0, 8), Stage(0, 1.4, 2.0, 8), Stage(0, 0.9, 2.0, 8))
SHARP = (Stage(1, 0.5, 1.2, 10), Stage(1, 0.0, 0.8, 14))
FINEST = (Stage(-1, 0.0, 0.6, 10),)
#: A smooth field overshoots a faint object, whose value starts at this share of its peak.
FAINT = 0.8


class Inclusions:
    """The phase nearest to the background takes its value, and the outer ones start extreme."""

    def __init__(self, task: Task, learned: torch.Tensor, smoothness: float) -> None:
        self._objective, self._smoothness = task.objective, smoothness
        misfit, values = task.objective.misfit, task.value_tensor()
        low, high = bounds_of(misfit)
        level = min(max(misfit.units.inside(misfit.operator.background), low), high)
        background = int((values - level).abs().argmin())
        self._level, self._given, self._learned = level, values, learned > 0
        self._spans = torch.where(values < level, low - level, high - level)
        self._spans[background] = 0.0
        self._logits = ((values - level) / self._spans).nan_to_num_().logit(1e-3)
        self._logits[0] = self._logits[-1] = LOGIT
        below = torch.arange(len(values) - 1).view(-1, *[1] * task.smooth.ndim) < background
        #: The sign of each function on the background.
        self._signs = torch.where(below, 1.0, -1.0).to(values)
        process = Process(task.smooth.ndim, LENGTH, ORDER, values.device)
        self._solver = GaussNewton(task.objective, process, len(values) - 1, len(values))
        coarsest = self._solver.grids[0].operator.shape
        factors = tuple(
            fine // size for fine, size in zip(task.smooth.shape, coarsest, strict=True)
        )
        departure = shrink(task.smooth, factors) - values[background]
        cuts = values.new_tensor(task.thresholds) - values[background]
        # Each function starts where the smooth field crosses its threshold.
        crossed = torch.stack([(departure / cut).clamp_(0, 2) for cut in cuts])
        self._solver.start_at(-OFFSET * self._signs * crossed)
        peaks = values.clone()
        peaks[0], peaks[-1] = task.smooth.min(), task.smooth.max()
        shares = (FAINT * (peaks - level) / self._spans).nan_to_num_(0.5, 0.5, 0.5)
        self._faint = (shares.logit(0.05) - self._logits) / LOGIT_SPREAD
        self._faint *= self._learned & (self._spans != 0)

    def search_steps(self, steps: int | None, name: str) -> Job[None]:
        """Small, strong objects and large, faint ones are separate minima, so both are tried."""
        solver, fits = self._solver, []
        first = solver.unknowns
        for index, scores in enumerate(
            [0 * self._faint, self._faint][: 1 + bool(self._faint.any())]
        ):
            solver.unknowns = first.clone()
            yield from portion(
                self.fit_steps(SOFT, steps, name, scores), index / 2, index / 2 + 0.2
            )
            solver.others(solver.unknowns).copy_(scores)
            job = self.fit_steps(SHARP, steps, name)
            energy = yield from portion(job, index / 2 + 0.2, index / 2 + 0.5)
            fits.append((energy, solver.unknowns))
        solver.unknowns = min(fits, key=lambda fit: fit[0])[1]

    def fit_steps(
        self,
        stages: tuple[Stage, ...],
        steps: int | None,
        name: str,
        held: torch.Tensor | None = None,
    ) -> Job[float]:
        grids, energy = self._solver.grids, 0.0
        for index, stage in enumerate(stages):
            grid = grids[min(stage.grid, len(grids) - 1)]
            draw = partial(self._draw, body_of(self._objective, grid), stage.softness, held)
            inflation = stage.inflation * max(self._smoothness, 1e-3)
            job = self._solver.descend(grid, draw, inflation, steps or stage.steps, name)
            energy = yield from portion(job, index / len(stages), (index + 1) / len(stages))
        return energy

    def candidate(self, *, point: bool) -> Candidate:
        solver, misfit = self._solver, self._objective.misfit
        functions = solver.functions(solver.unknowns, misfit.operator.shape)
        scores, body = solver.others(solver.unknowns), body_of(self._objective, misfit)
        drawn = self._rendering(functions, scores, body, 0.0)
        distances = voxel_distances(self._shifted(functions), body.ndim).clamp_(-FARTHEST, FARTHEST)
        distances = torch.where(
            body, distances, self._signs * (self._signs * distances).clamp(min=0.5)
        )
        values = torch.stack(self._values(scores))
        if point:
            drawn = render(distances.gt(0).float() - 0.5, list(values), None)
        labels, shares = phase_labels(distances), phase_shares(drawn.steps)
        return Candidate(drawn.field, labels, values, shares, distances, misfit.chi(drawn.field))

    def _draw(
        self,
        body: torch.Tensor,
        softness: float,
        held: torch.Tensor | None,
        functions: torch.Tensor,
        scores: torch.Tensor,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        drawn = self._rendering(functions, scores if held is None else held, body, softness)
        objects = (drawn.steps - (self._signs > 0).float()).abs()
        outlines = (slope(objects, (1.0,) * body.ndim).square() + 1e-6).sqrt() * max(body.shape)
        costs = PERIMETER * outlines + AREA * min(softness, 1.0) * objects
        return drawn.field, costs.sum(0).mean()

    def _shifted(self, functions: torch.Tensor) -> torch.Tensor:
        return functions + OFFSET * self._signs

    def _rendering(
        self, functions: torch.Tensor, scores: torch.Tensor, body: torch.Tensor, softness: float
    ) -> Rendering:
        # A ramp is odd about its interface, so its width barely changes the data.
        slopes = slope(functions.detach(), (1.0,) * body.ndim)
        widths = (RAMP * slopes).square_().add_((softness * OFFSET) ** 2).sqrt_().clamp_(min=1e-3)
        ramps = torch.where(body, self._shifted(functions) / widths, self._signs)
        return render(ramps, self._values(scores), None)

    def _values(self, scores: torch.Tensor) -> list[torch.Tensor]:
        parts = zip(self._spans, self._logits, scores, self._learned, self._given, strict=True)
        return [
            self._level + span * (logit + LOGIT_SPREAD * score).sigmoid() if learned else given
            for span, logit, score, learned, given in parts
        ]


def sharpen(
    task: Task, learned: torch.Tensor, smoothness: float, steps: int | None, *, point: bool
) -> Job[Candidate]:
    model = Inclusions(task, learned, smoothness)
    yield from portion(model.search_steps(steps, "Sharpening"), 0.0, 0.8)
    yield from portion(model.fit_steps(FINEST, steps, "Sharpening"), 0.8, 1.0)
    return model.candidate(point=point)


def evidence_per_phase(task: Task, stage: str) -> Job[list[float]]:
    """How much χ² rises if a phase gives way to the background, after all but the finest stage."""
    model = Inclusions(task, torch.ones_like(task.value_tensor()), 1.0)
    yield from model.search_steps(None, stage)
    found, misfit = model.candidate(point=False), task.objective.misfit
    level = misfit.units.inside(misfit.operator.background)
    fields = (
        found.field + share * (level - value)
        for share, value in zip(found.shares, found.values, strict=True)
    )
    return [misfit.count * (misfit.chi(field) ** 2 - found.best_chi**2) for field in fields]
