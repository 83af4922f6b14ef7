"""A run: calibrate, refine, judge and measure. A whole run is the case of one tile."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.devices import falling_back
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress, finish, portion
from napari_edgerefine.refinement import interest
from napari_edgerefine.refinement.calibration.record import Calibration
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.calibration.stage import calibrate_steps
from napari_edgerefine.refinement.doubt import doubt_about
from napari_edgerefine.refinement.given.adoption import adopted, require_visible
from napari_edgerefine.refinement.given.blending import blended
from napari_edgerefine.refinement.given.labels import checked_ids, weighed
from napari_edgerefine.refinement.given.start import levels_for, method_for
from napari_edgerefine.refinement.interest import RegionChoice
from napari_edgerefine.refinement.methods.base import Method
from napari_edgerefine.refinement.methods.level_set.method import LevelSet
from napari_edgerefine.refinement.outcome import Outcome as Outcome
from napari_edgerefine.refinement.phases.levels import Levels, LevelsChoice, ThresholdChoice
from napari_edgerefine.refinement.report.context import Context
from napari_edgerefine.refinement.report.notes import notes_on
from napari_edgerefine.refinement.report.report import Report, conclude
from napari_edgerefine.refinement.verdict.acceptance import Acceptance
from napari_edgerefine.refinement.verdict.examiner import Core, Examiner

DEFAULT_METHOD = LevelSet()
DEFAULT_ACCEPTANCE = Acceptance()
#: Where the progress bar stands once there is a candidate.
REFINED_AT = 0.55
#: An image whose outlines are less prominent than this may hold a phase that was left out.
ROUGH = 8.0


def refine(
    problem: Problem,
    smooth: ArrayLike,
    method: Method = DEFAULT_METHOD,
    *,
    levels: LevelsChoice = 2,
    threshold: ThresholdChoice = "auto",
    acceptance: Acceptance = DEFAULT_ACCEPTANCE,
    truth: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    background: int | None = None,
    split: bool = False,
    region: RegionChoice = None,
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
        The number of phases, "auto" to have it chosen, or their values with None for those to
        estimate.
    threshold
        How `smooth` is divided into phases at the start; see `estimate_levels`.
    acceptance
        The limits of the verdict.
    truth
        Used only to score the result in the report.
    labels, background
        Instance labels whose outlines are refined and whose ids are kept in `outcome.objects`, and
        the value among them that is no object, if that is not 0.
    split
        Divide touching objects at their necks, in `outcome.objects`.
    region
        Where to look and to measure: a mask, or "sample" for the outline of what was found.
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
        labels=labels,
        background=background,
        split=split,
        region=region,
        device=device,
    )
    return finish(job)


@falling_back
def refine_steps(
    problem: Problem,
    smooth: ArrayLike,
    method: Method = DEFAULT_METHOD,
    *,
    levels: LevelsChoice = 2,
    threshold: ThresholdChoice = "auto",
    acceptance: Acceptance = DEFAULT_ACCEPTANCE,
    truth: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    background: int | None = None,
    split: bool = False,
    region: RegionChoice = None,
    device: str = "auto",
    known: Calibration | None = None,
    core: Core | None = None,
) -> Job[Outcome]:
    """`refine` as a job, with progress, previews and cancelling.

    A tile of a larger volume gets what is `known` from another, and is judged on its `core`.
    """
    checked = None if truth is None else problem.checked_field(truth, "truth")
    drawn = interest.drawn_region(region, problem)
    problem = interest.looking_at(problem, drawn)
    drawing, marked = None, None
    phases: LevelsChoice | Levels = levels
    if labels is not None:
        yield Progress("Reading the labels", 0.0)
        ids = checked_ids(labels, problem.shape, background, drawn)
        drawing = weighed(ids, problem.checked_field(smooth, "smooth field"), problem.spacing)
        require_visible(drawing)
        phases, method = levels_for(drawing, levels), method_for(drawing, method, problem)
        marked = drawing.marks
    job = calibrate_steps(
        problem, smooth, method, phases, threshold, acceptance, device, known, marked
    )
    setup = yield from portion(job, 0.0, REFINED_AT)
    examiner = Examiner(setup, acceptance, checked, core)
    outcome = yield from _judged_steps(examiner, method, smooth, split=split)
    if drawing is not None:
        outcome = adopted(blended(outcome, drawing, setup.problem.data), drawing, acceptance)
    sample = isinstance(region, str)
    outcome = interest.within_sample(outcome) if sample else interest.within(outcome, drawn)
    return _measured(outcome, checked) if core is None else outcome.with_amounts(core[0])


def outcome_steps(examiner: Examiner, method: Method, smooth: ArrayLike) -> Job[Outcome]:
    """The stages that follow the calibration."""
    return _measured((yield from _judged_steps(examiner, method, smooth)), examiner.truth)


def _judged_steps(
    examiner: Examiner, method: Method, smooth: ArrayLike, *, split: bool = False
) -> Job[Outcome]:
    setup = examiner.setup
    candidate = yield from portion(setup.sharpened(method), 0.0, REFINED_AT)
    context = _context(setup, method, setup.calibration(candidate))
    context = replace(context, split=split, doubt=doubt_about(setup, candidate))
    job = examiner.judge(method, candidate, context.circumstances)
    findings = yield from portion(job, REFINED_AT, 1.0)
    yield Progress("Writing the report", 1.0)
    before = np.array(smooth)
    report = conclude(findings.evidence, context, examiner.acceptance)
    if examiner.whole and _doubts_phases(report):
        context = replace(context, plateaus=examiner.grey_levels(before))
        report = conclude(findings.evidence, context, examiner.acceptance)
    refined = setup.array(candidate.field)
    return Outcome(
        report.accepted,
        refined,
        refined if report.accepted else before,
        candidate.labels.cpu().numpy(),
        report,
        setup.array(findings.control),
        candidate.shares.cpu().numpy(),
        candidate.functions.cpu().numpy(),
        before,
        interest.counted(setup.region, setup.problem),
        start_labels=findings.start.cpu().numpy(),
        misfit=findings.misfit.cpu().numpy(),
    )


def _doubts_phases(report: Report) -> bool:
    """Whether another phase could be the cause of a refusal, or could pass for texture."""
    look, outlines = report.context.calibration.appearance, report.evidence.outlines
    if not report.accepted or look is None or outlines is None:
        return not report.accepted
    return not look.start.marked and outlines.prominence < ROUGH


def _context(setup: Setup, method: Method, calibration: Calibration) -> Context:
    problem, phases, options = setup.problem, range(len(calibration.values)), method.chosen()
    roles: tuple[str, ...] = tuple(map(method.mode, phases))
    if setup.task.varying and method.takes_sketch:
        options["free_phases"] = list(setup.task.freed)
        roles = tuple("free" if n in setup.task.freed else role for n, role in enumerate(roles))
    return Context(
        method.title,
        problem.operator.name,
        problem.operator.checks_physics,
        problem.spacing,
        problem.unit,
        roles,
        calibration,
        (*setup.notes, *notes_on(problem, calibration)),
        options=options,
        scanned=problem.operator.has_views,
        directions=problem.operator.directions_seen(),
    )


def _measured(outcome: Outcome, truth: Array | None) -> Outcome:
    """With the figures that do not add up over tiles."""
    # SciPy's and scikit-image's import time stays out of the docks' and the command's start.
    from napari_edgerefine.metrics import score
    from napari_edgerefine.metrics.betti import betti

    lowest = outcome.report.context.calibration.thresholds[0]
    smooth, counted = outcome.smooth, True if outcome.region is None else outcome.region
    masks = {"smooth": (smooth > lowest) & counted, "refined": (outcome.labels > 0) & counted}
    report = replace(outcome.report, betti={name: betti(mask) for name, mask in masks.items()})
    if truth is not None and outcome.control is not None:
        fields = {"smooth": smooth, "control": outcome.control, "refined": outcome.candidate}
        report = replace(report, metrics={name: score(f, truth) for name, f in fields.items()})
    return replace(outcome, report=report).with_amounts()
