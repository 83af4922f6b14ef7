"""Which edges and objects do the data fix, and which did the prior choose?"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.devices import falling_back
from napari_edgerefine.errors import InputError
from napari_edgerefine.metrics.betti import betti, components
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, blocking, portion
from napari_edgerefine.refinement.calibration.stage import calibrate_steps
from napari_edgerefine.refinement.methods.base import Method
from napari_edgerefine.refinement.phases.levels import LevelsChoice, ThresholdChoice
from napari_edgerefine.refinement.report.report import Report
from napari_edgerefine.refinement.run import DEFAULT_ACCEPTANCE, DEFAULT_METHOD, outcome_steps
from napari_edgerefine.refinement.verdict.acceptance import Acceptance
from napari_edgerefine.refinement.verdict.examiner import Examiner
from napari_edgerefine.topology.fields import polynomial_field

STRENGTH = 0.3
ORDER = 16


@dataclass(frozen=True)
class Robustness:
    """`labels` is the phase that most runs give each voxel, and `agreement` their share.

    `betti` has a row per run, for everything above the lowest phase. `objects` numbers the
    connected parts of that in `labels`, and `survival[n - 1]` is the share of the runs that keep
    at least half of object `n`. `accepted` and `verdict` are those of the undisturbed run: runs
    can agree on a result that is refused.
    """

    agreement: Array
    labels: Array
    betti: Array
    objects: Array
    survival: Array
    accepted: bool
    verdict: str


@falling_back
def robustness_steps(
    problem: Problem,
    smooth: ArrayLike,
    method: Method = DEFAULT_METHOD,
    *,
    levels: LevelsChoice = 2,
    threshold: ThresholdChoice = "auto",
    count: int = 8,
    order: int = ORDER,
    strength: float = STRENGTH,
    seed: int = 0,
    acceptance: Acceptance = DEFAULT_ACCEPTANCE,
    device: str = "auto",
) -> Job[Robustness]:
    """Refine `count` copies of `smooth`, each with a random Chebyshev field of `order` added.

    `strength` is the fields' standard deviation, as a share of the contrast between the phases.
    """
    if count < 2 or order < 2 or not 0 <= strength < math.inf:
        raise InputError(
            f"The count is {count}, the order {order} and the strength {strength}; give at least "
            "2 runs, an order of at least 2 and a finite strength that is not negative."
        )
    first = calibrate_steps(problem, smooth, method, levels, threshold, acceptance, device)
    setup = yield from portion(first, 0, 0, "Calibrating", shown=False)
    judged = outcome_steps(Examiner(setup, acceptance, None), method, smooth)
    report, task = (yield from portion(judged, 0, 0, "Judging", shown=False)).report, setup.task
    runs = []
    for run in range(count):
        # Fields come in opposite pairs, so that every place is pushed both ways.
        field = polynomial_field(
            problem.shape, order, seed=seed * count + run // 2, normalise=False
        )
        change = torch.from_numpy((field - field.mean()) / (field.std() or 1.0)).to(task.smooth)
        change *= (-1) ** run * strength
        start = task.smooth + change
        # A convex start forgets where it began, so the field also keeps pulling, like a prior.
        objective = replace(task.objective, tilt=change * task.objective.tv)
        job = method.sharpen(
            replace(task, objective=objective, smooth=start.clamp_(*task.objective.misfit.bounds))
        )
        stage = f"Run {run + 1} of {count}"
        candidate = yield from portion(job, run / count, (run + 1) / count, stage, shown=False)
        runs.append(candidate.labels.cpu().numpy())
    return _tally(runs, report)


robustness = blocking(robustness_steps)


def _tally(runs: list[Array], report: Report) -> Robustness:
    phases = len(report.phase_values)
    votes = np.zeros((phases, *runs[0].shape), np.uint16)
    for run in runs:
        for phase in range(phases):
            votes[phase] += run == phase
    labels = votes.argmax(0).astype(np.uint8)
    objects, count = components(labels > 0)
    sizes = np.bincount(objects.ravel(), minlength=count + 1)[1:]
    kept = [2 * np.bincount(objects[run > 0], minlength=count + 1)[1:] >= sizes for run in runs]
    return Robustness(
        votes.max(0).astype(np.float32) / len(runs),
        labels,
        np.array([betti(run > 0) for run in runs]),
        objects,
        np.mean(kept, axis=0),
        report.accepted,
        report.verdict,
    )
