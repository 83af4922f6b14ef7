"""The calibration stage: noise, nuisances, phases, and the parameters of the operator."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.imaging.counting import count_phases
from napari_edgerefine.imaging.specks import pieces, touching
from napari_edgerefine.imaging.survey import Picture, Sketch, agree
from napari_edgerefine.memory import estimate_bytes, require_memory
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress, portion
from napari_edgerefine.reconstruction.smooth import smooth_start_steps
from napari_edgerefine.refinement.calibration import psf_width
from napari_edgerefine.refinement.calibration.image import inspect, picture_of, sketch_steps
from napari_edgerefine.refinement.calibration.levelled import levelled
from napari_edgerefine.refinement.calibration.record import Calibration
from napari_edgerefine.refinement.calibration.setup import Setup, set_up
from napari_edgerefine.refinement.methods.base import Candidate, Method, require_method
from napari_edgerefine.refinement.phases.levels import (
    Levels,
    LevelsChoice,
    ThresholdChoice,
    VolumeFractions,
    given_values,
)
from napari_edgerefine.refinement.report.notes import Note
from napari_edgerefine.refinement.verdict.acceptance import Acceptance, noise_excess


@dataclass(frozen=True)
class Arguments:
    """What a setup is made from."""

    problem: Problem
    smooth: Array
    method: Method
    levels: LevelsChoice | Levels
    threshold: ThresholdChoice
    device: str
    acceptance: Acceptance
    known: Calibration | None
    saturated: Array | None = None

    def set_up(self) -> Setup:
        return set_up(**vars(self))

    def blurred_by(self, widths: tuple[float, ...]) -> Arguments:
        operator = self.problem.operator.with_parameters({"sigma": widths})
        if operator is self.problem.operator:
            return self
        return replace(self, problem=self.problem.replace(operator=operator))

    @property
    def counts_phases(self) -> bool:
        """Whether their number is left open. Thresholds that are given fix it."""
        return isinstance(self.levels, str) and self.known is None


def calibrate_steps(
    problem: Problem,
    smooth: ArrayLike,
    method: Method,
    levels: LevelsChoice | Levels,
    threshold: ThresholdChoice,
    acceptance: Acceptance,
    device: str,
    known: Calibration | None = None,
) -> Job[Setup]:
    """Estimate what the arguments leave open, unless it is `known` from another tile."""
    yield Progress("Preparing", 0.0)
    require_method(method)
    require_memory(estimate_bytes(problem.operator))
    start = problem.checked_field(smooth, "smooth field")
    if known is not None:
        problem = known.applied_to(problem)
    elif not isinstance(levels, Levels):
        given_values(levels)
        if isinstance(levels, str) and not isinstance(threshold, str):
            levels = _phases_of(threshold)
    given = Arguments(problem, start, method, levels, threshold, device, acceptance, known)
    if problem.operator.point_spread() is None:
        if given.counts_phases:
            given = replace(given, levels=count_phases(start, problem.spacing))
        return given.set_up()
    inspection = inspect(problem)
    given = replace(given, problem=inspection.problem, saturated=inspection.flaws.saturated)
    setup = yield from _image_steps(
        given, picture_of(given.problem, given.saturated), inspection.region
    )
    flaws = tuple(Note("input", text) for text in inspection.flaws.describe())
    return replace(setup, notes=(*setup.notes, *flaws))


def _phases_of(threshold: ThresholdChoice) -> int:
    if isinstance(threshold, VolumeFractions):
        return len(threshold.fractions) + (sum(threshold.fractions) < 1 - 1e-3)
    return int(np.size(np.asarray(threshold))) + 1


def _image_steps(given: Arguments, picture: Picture, region: Array | None) -> Job[Setup]:
    """Uniform phases under white noise get the plain model, and all others a sketch."""
    known, problem = given.known, given.problem
    if known is not None and known.appearance is None:
        return replace(given.set_up(), region=region)
    picture = _with_phases(picture, given)
    job = sketch_steps(picture, given.device, None if known is None else known.appearance)
    look, sketch = yield from portion(job, 0.0, 0.4)
    if sketch is not None and known is None:
        given = _divided_as(given, sketch, picture)
    # One who gives the noise level has said what the noise is.
    allowed = given.method.takes_sketch and problem.noise is None

    def on_sketch(sketch: Sketch) -> Setup:
        setup = levelled(given.blurred_by(look.widths).set_up(), sketch)
        return replace(setup, region=region, notes=_blur_notes(setup.problem, picture.widths))

    if sketch is not None and allowed and not look.uniform:
        return on_sketch(sketch)
    if picture.widths is not None:
        setup = yield from portion(_with_checked_width(given, look.widths, region), 0.4, 1.0)
    else:
        widths = look.widths
        if look.uniform:
            polish = psf_width.polished(given.blurred_by(widths).problem, len(look.values))
            widths = yield from portion(polish, 0.4, 0.6)
        setup = given.blurred_by(widths).set_up()
        setup = replace(setup, region=region, notes=_blur_notes(setup.problem, None))
    if sketch is not None and allowed:
        candidate = yield from portion(setup.sharpened(given.method), 0.6, 1.0)
        if _loses_objects(setup, candidate, sketch):
            return on_sketch(sketch)
    return setup


def _loses_objects(setup: Setup, candidate: Candidate, sketch: Sketch) -> bool:
    """Whether the plain model has smoothed away objects or holes that the data clearly show."""
    misfit = setup.task.objective.misfit
    drawn, found = sketch.functions[0].to(candidate.labels.device) > 0, candidate.labels > 0
    lost = (drawn & ~touching(drawn, found)).float() - (~drawn & ~touching(~drawn, ~found)).float()
    if not lost.any():
        return False
    trace = misfit.noise.whiten(misfit.operator.forward(lost))
    score = -float((trace * misfit.whitened(candidate.field)).sum() / trace.norm())
    # The sketch picked each piece for its share of the noise, which a score of four allows for.
    return score > 4 * math.sqrt(pieces(lost != 0)[1]) + 2


def _with_phases(picture: Picture, given: Arguments) -> Picture:
    """With their number, the user's thresholds as marks, and the fixed values."""
    known, levels = given.known, given.levels
    if known is not None:
        assert known.appearance is not None
        marks = known.thresholds if known.appearance.start.marked else None
        return replace(picture, marked=None if marks is None else _marked(given.smooth, marks))
    if given.counts_phases:
        if given.threshold == "auto":
            return replace(picture, phases=None)
        given = replace(given, levels=(levels := count_phases(given.smooth, given.problem.spacing)))
    count = len(levels.values if isinstance(levels, Levels) else given_values(levels))
    given.method.check_phases(count)
    picture = replace(picture, phases=count)
    fixed = getattr(given.method, "fixed_phases", ())
    automatic = isinstance(given.threshold, str) and given.threshold == "auto"
    if automatic and not fixed:
        return picture
    setup = given.set_up()
    gain, offset = setup.task.objective.misfit.nuisances[0].affine()
    held = {phase: offset + gain * setup.levels.values[phase] for phase in fixed}
    marked = _marked(given.smooth, setup.levels.thresholds)
    seen = np.bincount(marked[picture.measured].ravel(), minlength=count).all()
    return replace(picture, held=held, marked=marked if seen and not automatic else None)


def _marked(smooth: Array, thresholds: tuple[float, ...]) -> Array:
    return np.digitize(smooth, thresholds, right=True).astype(np.uint8)


def _divided_as(given: Arguments, sketch: Sketch, picture: Picture) -> Arguments:
    """With the sketch's phases where Otsu's threshold of the start would not find them."""
    start = sketch.appearance.start
    if given.counts_phases:
        given = replace(given, levels=len(start.values))
    raw = picture.widths is None or not sketch.appearance.uniform
    if picture.marked is not None or isinstance(given.levels, Levels) or not (start.rare or raw):
        return given
    counts = np.bincount(sketch.first.cpu().numpy().ravel(), minlength=len(start.values))
    open_values = not any(value is not None for value in given_values(given.levels))
    if not (counts.all() and open_values):
        return given
    return replace(given, threshold=VolumeFractions((counts / counts.sum()).tolist()))


def _with_checked_width(
    given: Arguments, surveyed: tuple[float, ...], region: Array | None
) -> Job[Setup]:
    """A free grid makes up for a wrong width and a sharp field cannot.

    So the width is fitted where the survey doubts it or a first refinement misses the data. The
    setup keeps that refinement for the next stage.
    """
    setup, widths = (
        replace(given.set_up(), region=region),
        given.problem.operator.parameters()["sigma"],
    )
    chi, excess = yield from portion(_first_fit(setup, given.method), 0.0, 0.8)
    count = setup.task.objective.misfit.count
    fits = excess <= noise_excess(count, given.acceptance, noise_given=setup.noise is None)
    if (fits and agree(surveyed, widths)) or min(widths) < psf_width.NARROWEST:
        return setup
    job = psf_width.polished(given.blurred_by(surveyed).problem, len(setup.levels.values))
    found = yield from portion(job, 0.8, 0.9)
    if np.allclose(found, widths, rtol=psf_width.CLOSE):
        return setup
    given = given.blurred_by(found)
    if not agree(found, widths) and setup.task.objective.misfit.nuisances[0].affine() == (1, 0):
        # A start that undid another blur is no guide to the phases.
        start = smooth_start_steps(given.problem, given.device)
        given = replace(given, smooth=(yield from portion(start, 0.9, 0.9, shown=False)))
    other = replace(given.set_up(), region=region)
    other_chi, _ = yield from portion(_first_fit(other, given.method), 0.9, 1.0, shown=False)
    if count * (chi**2 / other_chi**2 - 1) < psf_width.DECISIVE:
        return setup
    return replace(other, notes=_blur_notes(other.problem, widths))


def _first_fit(setup: Setup, method: Method) -> Job[tuple[float, float]]:
    """The candidate's χ, and by what share that exceeds the noise and the method's soft fit."""
    candidate = yield from setup.sharpened(method)
    chi = setup.task.objective.misfit.chi(candidate.field)
    return chi, chi / max(candidate.best_chi, 1.0) - 1


def _blur_notes(problem: Problem, given: tuple[float, ...] | None) -> tuple[Note, ...]:
    def listed(widths: tuple[float, ...]) -> str:
        numbers = ", ".join(f"{width:.3g}" for width in np.multiply(widths, problem.spacing))
        return f"({numbers}) {problem.unit or ''}".strip()

    used = problem.operator.parameters()["sigma"]
    if given is None:
        return (
            Note("parameter", f"A Gaussian blur of σ = {listed(used)} was fitted to the edges."),
        )
    if used == given:
        return ()
    text = f"The edges call for a blur of σ = {listed(used)}, not the {listed(given)} given"
    return (Note("parameter", f"{text}, and that was used."),)
