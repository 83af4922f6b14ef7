"""The width of a blur, from the edges of a piecewise-constant object."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.imaging.filters import filled, softened
from napari_edgerefine.imaging.survey import busiest, survey_steps
from napari_edgerefine.operators.blur.operator import Blur, Boundary
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress, blocking, portion
from napari_edgerefine.refinement.calibration.inspection import inspect, picture_of
from napari_edgerefine.refinement.calibration.setup import set_up
from napari_edgerefine.refinement.methods.level_set.method import LevelSet
from napari_edgerefine.refinement.phases.levels import LevelsChoice, given_values
from napari_edgerefine.refinement.report.notes import Note
from napari_edgerefine.refinement.verdict.acceptance import Acceptance

#: The survey, and the level set after it, see the busiest block of at most this many voxels.
SURVEYED, POLISHED = 2**20, 40_000
#: Widths are tried on a ladder with this factor between its rungs.
RUNG, MOST_RUNGS = 1.12, 3
#: One width fits better than another if it lowers χ² by this much, which chance does not.
DECISIVE = 16.0
#: In voxels: an axis that is given less blur than this is meant to have none.
NARROWEST = 0.3
#: Widths that differ by less than this share give the same result.
CLOSE = 0.04
STAGE = "Fitting the width"


def fit_gaussian_width_steps(
    problem: Problem, *, levels: LevelsChoice = 2
) -> Job[tuple[float, ...]]:
    """The σ per axis, in the unit of the spacing, that best blurs sharp phases into the data.

    The problem's own blur plays no part in it.
    """
    if (spread := problem.operator.point_spread()) is None:
        raise InputError(
            f"Only a blur has a width to fit, and the physics is {problem.operator.name}."
        )
    yield Progress(STAGE, 0.0)
    phases = None if isinstance(levels, str) else len(given_values(levels))
    inspection = inspect(problem)
    picture = replace(picture_of(inspection.problem), psf=None, widths=None, phases=phases)
    part = picture.cropped(busiest(picture, SURVEYED))
    look = (yield from portion(survey_steps(part, torch.device("cpu")), 0, 0.3, STAGE)).appearance
    widths = look.widths
    if not look.uniform:  # Under a known blur, thin phases may pass for uniform too.
        second = survey_steps(replace(part, widths=widths), torch.device("cpu"))
        look = (yield from portion(second, 0.3, 0.3, STAGE)).appearance
    if look.uniform:
        boundary: Boundary = "zero" if spread.darkens else "reflect"
        blur = Blur.gaussian(problem.shape, widths, boundary=boundary)
        trial = inspection.problem.replace(operator=blur, spacing=problem.spacing)
        widths = yield from portion(polished(trial, len(look.values)), 0.3, 1)
    return tuple(np.multiply(widths, problem.spacing).tolist())


fit_gaussian_width = blocking(fit_gaussian_width_steps)


def polished(problem: Problem, phases: int) -> Job[tuple[float, ...]]:
    """The multiple of the problem's widths, in voxels, under which uniform phases fit best.

    The survey's own drawing rounds corners and thin walls, and so finds too narrow a blur.
    """
    region = busiest(picture_of(problem), POLISHED)
    part = problem.replace(support=None, bounds=(None, None), response="none").cropped(region)
    widths = np.array(part.operator.parameters()["sigma"])
    measured = None if part.mask is None else torch.tensor(part.mask)
    start = softened(filled(torch.tensor(part.data), measured), list(widths / 2)).numpy()
    misfits: dict[int, float] = {}

    def tried(rung: int) -> Job[None]:
        blur = part.operator.with_parameters({"sigma": tuple((widths * RUNG**rung).tolist())})
        setup = set_up(
            part.replace(operator=blur), start, LevelSet(), phases, "auto", "cpu", Acceptance()
        )
        span = len(misfits) / (MOST_RUNGS + 3), (len(misfits) + 1) / (MOST_RUNGS + 3)
        candidate = yield from portion(LevelSet().sharpen(setup.task), *span, STAGE, shown=False)
        misfit = setup.task.objective.misfit
        misfits[rung] = misfit.count * np.log(misfit.chi(candidate.field) ** 2)

    best = 0
    try:
        while missing := [n for n in (best, best + 1, best - 1) if n not in misfits]:
            yield from tried(missing[0])
            if misfits[missing[0]] < misfits[best] - DECISIVE and abs(missing[0]) <= MOST_RUNGS:
                best = missing[0]
    except InputError:  # The busiest part lacks a phase.
        return tuple(widths.tolist())
    before, at, after = (misfits[best + step] for step in (-1, 0, 1))
    shift = (before - after) / max(2 * (before + after - 2 * at), 4 * DECISIVE)
    return tuple((widths * RUNG ** (best + np.clip(shift, -0.5, 0.5))).tolist())


def blur_notes(problem: Problem, given: tuple[float, ...] | None) -> tuple[Note, ...]:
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
