"""Gathering the evidence on a candidate."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.methods.base import Candidate, Method
from napari_edgerefine.refinement.methods.control import Continue
from napari_edgerefine.refinement.verdict.acceptance import (
    Acceptance,
    in_doubt,
    run_checks,
)
from napari_edgerefine.refinement.verdict.evidence import Evidence, Fit, HeldOut, Volumes
from napari_edgerefine.refinement.verdict.held_out import Trial, prepare_trial

#: The part of the field, and the part of the data, that the evidence is taken on.
Core: TypeAlias = tuple[tuple[slice, ...], tuple[slice, ...]]


class Examiner:
    """Judges candidates for one task. They share the control and the held-out trial."""

    def __init__(
        self, setup: Setup, acceptance: Acceptance, truth: Array | None, core: Core | None = None
    ) -> None:
        self.setup, self.acceptance, self.truth = setup, acceptance, truth
        self.whole = core is None
        self._voxels, self._entries = core or ((), ())
        self._trials: dict[int | None, Trial | None] = {}

    def judge(
        self, method: Method, candidate: Candidate, values: tuple[float, ...]
    ) -> Job[tuple[Evidence, torch.Tensor]]:
        """The evidence on a candidate with these phase `values`, and the control."""
        task, acceptance = self.setup.task, self.acceptance
        # The task keeps its control, so this is fitted once however many methods are run.
        job = task.continued(method.budget(task), "Running the control")
        control, _ = yield from portion(job, 0.0, 0.45, shown=False)
        evidence = self._evidence(candidate, control)
        if isinstance(method, Continue) or not acceptance.held_out or task.sketch is not None:
            return evidence, control
        checks = run_checks(evidence, values, acceptance, noise_given=self.setup.noise is None)
        suspect = method.hides_false_prior or task.objective.misfit.is_patterned(candidate.field)
        if acceptance.always_hold_out or in_doubt(checks, suspect=suspect):
            held_out = yield from portion(self._hold_out(method), 0.45, 1.0)
            evidence = replace(evidence, held_out=held_out)
        return evidence, control

    def _hold_out(self, method: Method) -> Job[HeldOut | None]:
        if method.steps not in self._trials:
            job = prepare_trial(self.setup.task, method.steps)
            self._trials[method.steps] = yield from portion(job, 0.0, 0.5)
        trial = self._trials[method.steps]
        return None if trial is None else (yield from portion(trial.judge(method), 0.5, 1.0))

    def _evidence(self, candidate: Candidate, control: torch.Tensor) -> Evidence:
        task = self.setup.task
        refined = self._fit(candidate.field)
        truth = None
        if self.truth is not None:
            truth = self._fit(self.setup.tensor(self.truth))
        return Evidence(
            self._fit(task.smooth),
            self._fit(control),
            refined,
            candidate.best_chi**2 * refined.count,
            self._volumes(candidate),
            truth,
        )

    def _fit(self, field: torch.Tensor) -> Fit:
        misfit = self.setup.task.objective.misfit
        residual = misfit.residual(field)
        if misfit.noise.weight.ndim:
            residual *= misfit.noise.weight > 0
        plain = float(residual[self._entries].square().sum()) * misfit.data_unit**2
        whitened = float(misfit.noise.whiten(residual)[self._entries].square_().sum())
        count, data_squares = self._data_sums
        return Fit(count, plain, whitened, data_squares)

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
