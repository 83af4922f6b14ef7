"""Gathering the evidence on a candidate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.nuisance import DetectorResponse
from napari_edgerefine.operators.blur.operator import Blur
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement.methods.base import Candidate, Method, PhaseMethod
from napari_edgerefine.refinement.methods.control import Continue
from napari_edgerefine.refinement.methods.level_set.method import LevelSet
from napari_edgerefine.refinement.psf_width import refitted_blur
from napari_edgerefine.refinement.report.report import Context
from napari_edgerefine.refinement.setup import Setup, set_up
from napari_edgerefine.refinement.verdict.acceptance import (
    Acceptance,
    Check,
    in_doubt,
    run_checks,
    vouched_for,
    winnable,
)
from napari_edgerefine.refinement.verdict.evidence import Evidence, Fit, HeldOut, Volumes
from napari_edgerefine.refinement.verdict.held_out import Trial, prepare_trial

#: The part of the field, and the part of the data, that the evidence is taken on.
Core: TypeAlias = tuple[tuple[slice, ...], tuple[slice, ...]]


@dataclass(frozen=True)
class Measured:
    """A candidate in the user's units, with what is needed to conclude on it."""

    candidate: Array
    labels: Array
    control: Array
    evidence: Evidence
    context: Context


class Examiner:
    """Runs methods on one task. The control and the held-out trial are shared between them."""

    def __init__(
        self, setup: Setup, acceptance: Acceptance, truth: Array | None, core: Core | None = None
    ) -> None:
        self.setup, self.acceptance, self.truth = setup, acceptance, truth
        self._voxels, self._entries = core or ((), ())
        self._trials: dict[int | None, Trial | None] = {}

    def measure(self, method: Method) -> Job[Measured]:
        setup, is_control = self.setup, isinstance(method, Continue)
        done = 0.75 if is_control else 0.55
        candidate = control = yield from portion(method.sharpen(setup.task), 0.0, done)
        if not is_control:
            # The task keeps its control, so this is fitted once however many methods are run.
            job = Continue(steps=method.steps).sharpen(setup.task)
            control = yield from portion(job, done, 0.75, shown=False)
        evidence, context = self._evidence(candidate, control), self._context(method, candidate)
        if not is_control and self._wants_held_out(method, candidate, evidence, context):
            held_out = yield from portion(self._hold_out(method), 0.75, 0.9)
            evidence = replace(evidence, held_out=held_out)
            if self._voxels == () and winnable(self._checks(evidence, context)):
                retry = self._with_fitted_width(method, evidence, context)
                evidence, context = yield from portion(retry, 0.9, 1.0)
        labels = candidate.labels.cpu().numpy()
        fields = setup.array(candidate.field), setup.array(control.field)
        return Measured(fields[0], labels, fields[1], evidence, context)

    def _checks(self, evidence: Evidence, context: Context) -> tuple[Check, ...]:
        values, given = context.calibration.values, self.setup.noise is None
        return run_checks(evidence, values, self.acceptance, noise_given=given)

    def _wants_held_out(
        self, method: Method, candidate: Candidate, evidence: Evidence, context: Context
    ) -> bool:
        if not self.acceptance.held_out:
            return False
        misfit = self.setup.task.objective.misfit
        suspect = method.hides_false_prior or misfit.is_patterned(candidate.field)
        doubtful = in_doubt(self._checks(evidence, context), suspect=suspect)
        return self.acceptance.always_hold_out or doubtful

    def _hold_out(self, method: Method) -> Job[HeldOut | None]:
        if method.steps not in self._trials:
            job = prepare_trial(self.setup.task, method.steps)
            self._trials[method.steps] = yield from portion(job, 0.0, 0.5)
        trial = self._trials[method.steps]
        return None if trial is None else (yield from portion(trial.judge(method), 0.5, 1.0))

    def _with_fitted_width(
        self, method: Method, evidence: Evidence, context: Context
    ) -> Job[tuple[Evidence, Context]]:
        """Repeat the held-out check with a fitted PSF width, if that may be all that is wrong.

        A free grid makes up for a wrong width and a sharp field cannot, so under the wrong width
        the check says little about whether the object has edges.
        """
        setup = self.setup
        blur = yield from portion(refitted_blur(setup.problem, len(setup.levels.values)), 0.0, 0.5)
        if blur is None:
            return evidence, context
        smooth, device = setup.array(setup.task.smooth), str(setup.task.smooth.device)
        problem = setup.problem.replace(operator=blur)
        refitted = set_up(problem, smooth, method, setup.levels, "auto", device, self.acceptance)
        job = Examiner(refitted, self.acceptance, None)._hold_out(method)
        held_out = yield from portion(job, 0.5, 1.0)
        if held_out is None or held_out.advantage < 0:
            return evidence, context
        second = replace(evidence, held_out=held_out)
        # Under a far too narrow blur, edges are mimicked by ripples however right the prior is.
        assert isinstance(setup.problem.operator, Blur)
        near = np.divide(blur.width, setup.problem.operator.width).max() < 1.5
        vouched = near and vouched_for(self._checks(second, context))
        sigmas = ", ".join(f"{sigma:.3g}" for sigma in np.multiply(blur.width, problem.spacing))
        hint = (
            f"The edges call for a blur of σ = ({sigmas}), not the one given"
            f"{', and the held-out check used that width' if vouched else ''}. Run again with it."
        )
        return second if vouched else evidence, replace(context, hints=(hint,))

    def _evidence(self, candidate: Candidate, control: Candidate) -> Evidence:
        task = self.setup.task
        refined = self._fit(candidate.field)
        truth = None
        if self.truth is not None:
            truth = self._fit(task.objective.misfit.units.tensor(self.truth, task.smooth.device))
        return Evidence(
            self._fit(task.smooth),
            self._fit(control.field),
            refined,
            candidate.best_chi**2 * refined.count,
            self._volumes(candidate),
            truth,
        )

    def _fit(self, field: torch.Tensor) -> Fit:
        misfit = self.setup.task.objective.misfit
        weight = misfit.weight.expand_as(misfit.data)[self._entries]
        squares = misfit.residual(field)[self._entries].square_()
        if misfit.weight.ndim:
            squares *= weight > 0
        plain = float(squares.sum()) * misfit.data_unit**2
        count, data_squares = self._data_sums
        return Fit(count, plain, float(squares.mul_(weight).sum()), data_squares)

    @cached_property
    def _data_sums(self) -> tuple[int, float]:
        problem = self.setup.problem
        data = problem.data[self._entries]
        if problem.mask is not None:
            data = data[problem.mask[self._entries]]
        return data.size, float(np.square(data, dtype=np.float64).sum())

    def _volumes(self, candidate: Candidate) -> Volumes:
        task, levels = self.setup.task, self.setup.levels
        inside = task.objective.misfit.units.inside

        def above(field: torch.Tensor, level: float) -> int:
            return int((field[self._voxels] > inside(level)).count_nonzero())

        def transition(field: torch.Tensor, share: float) -> tuple[int, ...]:
            steps = pairwise(levels.values)
            return tuple(above(field, low + share * (high - low)) for low, high in steps)

        labels, band = candidate.labels[self._voxels], self.acceptance.band
        cumulative = [labels.numel(), *(above(task.smooth, cut) for cut in levels.thresholds), 0]
        return Volumes(
            tuple(more - fewer for more, fewer in pairwise(cumulative)),
            tuple(int((labels == phase).count_nonzero()) for phase in range(len(levels.values))),
            transition(task.smooth, 0.5 + band),
            transition(candidate.field, 0.5),
            transition(task.smooth, 0.5 - band),
        )

    def _context(self, method: Method, candidate: Candidate) -> Context:
        problem, calibration = self.setup.problem, self.setup.calibration(candidate)
        instrument, operator = calibration.instrument, problem.operator
        if instrument.noise is not None:
            noise = f"The noise was estimated from the data: {instrument.noise.describe()}."
        elif isinstance(problem.noise, float):
            noise = f"The noise was given: σ = {problem.noise:.3g}."
        else:
            noise = "The noise was given per entry."
        origin = "derived from the noise" if problem.tv is None else "given"
        notes = [noise, f"The TV weight was {origin}: {instrument.tv:.3g}."]
        if instrument.response != DetectorResponse():
            notes.append(f"A detector response was fitted: {instrument.response.describe()}.")
        if candidate.feature_sizes:
            sizes = ", ".join(f"{size:.2g}" for size in candidate.feature_sizes)
            notes.append(
                f"Interfaces were smoothed for an estimated feature size of {sizes} voxels."
            )
        if operator.dark_level and problem.bounds[0] == operator.dark_level:
            notes.append(
                f"The field was kept above {operator.dark_level:.4g}, the data's darkest level."
            )
        if problem.support is not None:
            notes.append(
                f"A support confined the object to {problem.support.mean():.0%} of the field."
            )
        return Context(
            method.title,
            operator.name,
            operator.checks_physics,
            problem.spacing,
            problem.unit,
            tuple(_role(method, phase) for phase in range(len(calibration.values))),
            calibration,
            (*notes, *operator.notes, *problem.notes),
        )


def _role(method: Method, phase: int) -> str:
    if isinstance(method, LevelSet) and phase in method.free_phases:
        return "free"
    learned = isinstance(method, PhaseMethod) and phase not in method.fixed_phases
    return "learned" if learned else "fixed"
