"""Refining a smooth field, from the arguments to the verdict."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress, finish
from napari_edgerefine.refinement.calibration import Calibration
from napari_edgerefine.refinement.methods.base import Method
from napari_edgerefine.refinement.methods.level_set.method import LevelSet
from napari_edgerefine.refinement.phases.levels import LevelsChoice, ThresholdChoice
from napari_edgerefine.refinement.report.report import Report, conclude
from napari_edgerefine.refinement.setup import set_up
from napari_edgerefine.refinement.verdict.acceptance import Acceptance
from napari_edgerefine.refinement.verdict.examiner import Core, Examiner, Measured

DEFAULT_METHOD = LevelSet()
DEFAULT_ACCEPTANCE = Acceptance()


@dataclass(frozen=True)
class Outcome:
    """`field` is the `candidate` if that was accepted, and else the smooth input unchanged.

    `labels` holds the candidate's phase per voxel, and `control` the fit without sharpening.
    """

    accepted: bool
    candidate: Array
    field: Array
    labels: Array
    report: Report
    control: Array | None = None


def refine(
    problem: Problem,
    smooth: ArrayLike,
    method: Method = DEFAULT_METHOD,
    *,
    levels: LevelsChoice = 2,
    threshold: ThresholdChoice = "auto",
    acceptance: Acceptance = DEFAULT_ACCEPTANCE,
    truth: ArrayLike | None = None,
    device: str = "auto",
) -> Outcome:
    """Sharpen the edges of `smooth` under the physics of `problem`, and judge the result.

    Parameters
    ----------
    smooth
        A reconstruction with soft edges. The result is in its units.
    method
        `LevelSet`, `PhaseField`, `TVSharpen`, or the control, `Continue`.
    levels
        The number of phases, or their values with None for those to estimate.
    threshold
        How `smooth` is divided into phases at the start; see `estimate_levels`.
    acceptance
        The limits of the verdict.
    truth
        Used only to score the result in the report.
    device
        "auto", "cpu", or any torch device.
    """
    job = refine_steps(
        problem,
        smooth,
        method,
        levels=levels,
        threshold=threshold,
        acceptance=acceptance,
        truth=truth,
        device=device,
    )
    return finish(job)


def refine_steps(
    problem: Problem,
    smooth: ArrayLike,
    method: Method = DEFAULT_METHOD,
    *,
    levels: LevelsChoice = 2,
    threshold: ThresholdChoice = "auto",
    acceptance: Acceptance = DEFAULT_ACCEPTANCE,
    truth: ArrayLike | None = None,
    device: str = "auto",
) -> Job[Outcome]:
    """`refine` as a job, with progress, previews and cancelling."""
    yield Progress("Preparing", 0.0)
    checked = None if truth is None else problem.checked_field(truth, "truth")
    setup = set_up(problem, smooth, method, levels, threshold, device, acceptance)
    return (yield from outcome_steps(Examiner(setup, acceptance, checked), method, smooth))


def measure_steps(
    problem: Problem,
    smooth: ArrayLike,
    method: Method,
    calibration: Calibration,
    *,
    acceptance: Acceptance = DEFAULT_ACCEPTANCE,
    core: Core | None = None,
    device: str = "auto",
) -> Job[Measured]:
    """Refine one tile with what another run learned, and gather the evidence on its `core`."""
    setup = set_up(problem, smooth, method, 2, "auto", device, acceptance, calibration)
    return (yield from Examiner(setup, acceptance, None, core).measure(method))


def outcome_steps(examiner: Examiner, method: Method, smooth: ArrayLike) -> Job[Outcome]:
    # SciPy's and scikit-image's import time stays out of the docks' and the command's start.
    from napari_edgerefine.metrics import score
    from napari_edgerefine.metrics.betti import betti

    measured = yield from examiner.measure(method)
    yield Progress("Writing the report", 1.0)
    report = conclude(measured.evidence, measured.context, examiner.acceptance)
    before = np.asarray(smooth)
    masks = {"smooth": before > examiner.setup.levels.thresholds[0], "refined": measured.labels > 0}
    report = replace(report, betti={name: betti(mask) for name, mask in masks.items()})
    if (truth := examiner.truth) is not None:
        fields = {"smooth": before, "control": measured.control, "refined": measured.candidate}
        report = replace(report, metrics={name: score(f, truth) for name, f in fields.items()})
    field = measured.candidate if report.accepted else before.copy()
    return Outcome(
        report.accepted, measured.candidate, field, measured.labels, report, measured.control
    )
