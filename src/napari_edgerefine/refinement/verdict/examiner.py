"""Gathering the evidence on a candidate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.imaging.counting import grey_levels
from napari_edgerefine.imaging.survey import Picture, busiest
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement.calibration.image import GLANCE
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.methods.base import Candidate, Method
from napari_edgerefine.refinement.methods.control import Continue
from napari_edgerefine.refinement.verdict.acceptance import Acceptance
from napari_edgerefine.refinement.verdict.centring import measure_centring
from napari_edgerefine.refinement.verdict.checks import SHORT_ARC, run_checks
from napari_edgerefine.refinement.verdict.evidence import Evidence, Fit, HeldOut, Volumes
from napari_edgerefine.refinement.verdict.excuses import in_doubt
from napari_edgerefine.refinement.verdict.held_out import Trial, prepare_trial
from napari_edgerefine.refinement.verdict.misfit_map import MisfitMap, borders
from napari_edgerefine.refinement.verdict.outlines import crisp, measure_outlines
from napari_edgerefine.refinement.verdict.pieces import count_pieces
from napari_edgerefine.refinement.verdict.rival import may_be_thinner, rival_steps
from napari_edgerefine.refinement.verdict.rules import Circumstances, objections

#: The part of the field, and the part of the data, that the evidence is taken on.
Core: TypeAlias = tuple[tuple[slice, ...], tuple[slice, ...]]


@dataclass(frozen=True)
class Findings:
    """The evidence, with the fields that it was taken from. `start` holds the thresholded start."""

    evidence: Evidence
    control: torch.Tensor
    start: torch.Tensor
    misfit: torch.Tensor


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
        self, method: Method, candidate: Candidate, circumstances: Circumstances
    ) -> Job[Findings]:
        task, acceptance = self.setup.task, self.acceptance
        if task.sketch is None:
            # The task keeps its control, so this is fitted once however many methods are run.
            job = task.continued(method.budget(task), "Running the control")
            control, _ = yield from portion(job, 0.0, 0.45, shown=False)
        else:
            control = task.sketch.estimate
        findings = self._findings(candidate, control, soft=method.hides_false_prior)
        if isinstance(method, Continue) or not acceptance.held_out:
            return findings
        checks = run_checks(findings.evidence, circumstances, acceptance)
        if may_be_thinner(findings.evidence, circumstances) and not objections(checks):
            job_of_rival = rival_steps(self.setup.problem, len(candidate.values))
            rival = yield from portion(job_of_rival, 0.45, 0.6)
            findings = replace(findings, evidence=replace(findings.evidence, rival=rival))
            checks = run_checks(findings.evidence, circumstances, acceptance)
        if task.sketch is not None:
            return findings
        suspect = method.hides_false_prior or task.objective.misfit.is_patterned(candidate.field)
        if acceptance.always_hold_out or in_doubt(findings.evidence, checks, suspect=suspect):
            held_out = yield from portion(self._hold_out(method), 0.6, 1.0)
            findings = replace(findings, evidence=replace(findings.evidence, held_out=held_out))
        return findings

    def grey_levels(self, smooth: Array) -> tuple[float, ...]:
        """The phases that the busiest part of the start shows, whatever number was asked for."""
        spacing, sketch = self.setup.problem.spacing, self.setup.task.sketch
        if sketch is not None and sketch.appearance.start.glow is not None:
            return ()  # A glow has plateaus of its own.
        if self.setup.problem.operator.directions_seen() < SHORT_ARC:
            return ()  # So have the streaks of a short arc.
        picture = Picture(smooth, self.setup.region, spacing)
        part = picture.cropped(busiest(picture, GLANCE[smooth.ndim]))
        if part.measured is not None and not part.measured.all():
            return ()
        return grey_levels(part.image.astype(float), spacing)

    def _hold_out(self, method: Method) -> Job[HeldOut | None]:
        if method.steps not in self._trials:
            job = prepare_trial(self.setup.task, method.steps)
            self._trials[method.steps] = yield from portion(job, 0.0, 0.5)
        trial = self._trials[method.steps]
        return None if trial is None else (yield from portion(trial.judge(method), 0.5, 1.0))

    def _findings(self, candidate: Candidate, control: torch.Tensor, *, soft: bool) -> Findings:
        setup, task = self.setup, self.setup.task
        misfit, field, voxels = task.objective.misfit, candidate.field, self._voxels
        rim = borders(candidate.labels)
        # A soft field can follow a gradual image, so its outlines are drawn crisply for this.
        drawing = crisp(candidate) if soft and task.sketch is not None else field
        residual = misfit.residual(drawing)
        outlines = measure_outlines(setup, candidate, residual, rim, voxels)
        refined, whitened = self._whitened_fit(
            residual if drawing is field else misfit.residual(field)
        )
        del drawing, residual
        where = MisfitMap(task.objective, field, whitened)
        del whitened
        evidence = Evidence(
            self._fit(task.smooth),
            self._fit(control),
            refined,
            candidate.best_chi**2 * refined.count / self._expected_square,
            self._volumes(candidate),
            None if self.truth is None else self._fit(setup.tensor(self.truth)),
            flat=self._fit(torch.full_like(control, float(field.mean()))).whitened,
            pieces=count_pieces(self._start, candidate, where, voxels),
            zones=where.zones(candidate.labels, rim, len(candidate.values), voxels),
            outlines=outlines,
            centring=measure_centring(misfit, field, self._entries),
        )
        return Findings(evidence, control, self._start, where.scores)

    @cached_property
    def _start(self) -> torch.Tensor:
        task = self.setup.task
        if task.sketch is not None:
            start = task.sketch.first.to(task.smooth.device)
        else:
            start = torch.zeros_like(task.smooth, dtype=torch.uint8)
            for cut in task.thresholds:
                start += task.smooth > cut
        return self._measured(start)

    def _measured(self, labels: torch.Tensor) -> torch.Tensor:
        """With the lowest phase where nothing was measured, as in a candidate."""
        region = self.setup.region
        return labels if region is None else labels * torch.from_numpy(region).to(labels.device)

    def _fit(self, field: torch.Tensor) -> Fit:
        misfit = self.setup.task.objective.misfit
        residual = misfit.residual(field)
        if not self.whole:
            return self._whitened_fit(residual)[0]
        return self._fit_of(self._plain_squares(residual), misfit.noise.squares(residual))

    def _whitened_fit(self, residual: torch.Tensor) -> tuple[Fit, torch.Tensor]:
        """The fit and the whitened residual. Overwrites `residual`."""
        plain = self._plain_squares(residual)
        whitened = self.setup.task.objective.misfit.noise.whiten(residual)
        return self._fit_of(plain, float(whitened[self._entries].square().sum())), whitened

    def _plain_squares(self, residual: torch.Tensor) -> float:
        """Zeroes the entries of `residual` that were not measured."""
        misfit = self.setup.task.objective.misfit
        if misfit.noise.weight.ndim:
            residual *= misfit.noise.weight > 0
        return float(residual[self._entries].square().sum()) * misfit.data_unit**2

    def _fit_of(self, plain: float, whitened: float) -> Fit:
        count, data_squares = self._data_sums
        return Fit(count, plain, whitened / self._expected_square, data_squares)

    @cached_property
    def _expected_square(self) -> float:
        misfit = self.setup.task.objective.misfit
        return max(misfit.noise.expected_square(misfit.data), 0.1)

    @cached_property
    def _data_sums(self) -> tuple[int, float]:
        problem = self.setup.problem
        data = problem.data[self._entries]
        if problem.mask is not None:
            data = data[problem.mask[self._entries]]
        axes = list(range(data.ndim))
        return data.size, float(np.einsum(data, axes, data, axes, [], dtype=float))

    def _volumes(self, candidate: Candidate) -> Volumes:
        task, levels = self.setup.task, self.setup.levels
        inside = task.objective.misfit.units.inside

        def above(field: torch.Tensor, level: float) -> int:
            return int(self._measured(field > inside(level))[self._voxels].count_nonzero())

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
