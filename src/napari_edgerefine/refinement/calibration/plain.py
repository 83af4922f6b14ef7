"""The plain model of an image, with uniform phases and white noise: its blur, and its limits."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.imaging.appearance import Appearance
from napari_edgerefine.imaging.filters import softened
from napari_edgerefine.imaging.specks import pieces, touching
from napari_edgerefine.imaging.survey import Sketch, agree
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.reconstruction.smooth import smooth_start_steps
from napari_edgerefine.refinement.calibration import psf_width
from napari_edgerefine.refinement.calibration.arguments import Arguments
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.methods.base import Candidate, Method
from napari_edgerefine.refinement.verdict.acceptance import noise_excess

#: Over the contrast: a right model leaves a smoothed residual below this along its outlines.
FAINT_MISFIT = 0.012
#: The largest χ that an estimated noise level explains.
LOOSE_FIT = 1.3
#: Per voxel of the outlines: the χ² that the prior alone gains from a narrower blur, under which
#: thin walls come out thicker and fainter.
PRIOR_BIAS = 0.04


def setup_steps(given: Arguments, look: Appearance, widths: tuple[float, ...] | None) -> Job[Setup]:
    """With the given `widths` checked, or else those of the survey polished."""
    if widths is not None:
        return (yield from _with_checked_width(given, look.widths))
    widths = look.widths
    if look.uniform:
        polish = psf_width.polished(given.blurred_by(widths).problem, len(look.values))
        widths = yield from portion(polish, 0.0, 0.3)
    setup = given.blurred_by(widths).set_up()
    return replace(setup, notes=psf_width.blur_notes(setup.problem, None))


def suffices(setup: Setup, candidate: Candidate, sketch: Sketch, *, blind: bool) -> bool:
    """Under a blur that was fitted `blind`, only a fit to the noise speaks for the plain model."""
    if blind and setup.task.objective.misfit.chi(candidate.field) > LOOSE_FIT:
        return False
    return not _misses_edges(setup, candidate) and not _loses_objects(setup, candidate, sketch)


def _with_checked_width(given: Arguments, surveyed: tuple[float, ...]) -> Job[Setup]:
    """A free grid makes up for a wrong width and a sharp field cannot.

    So the width is fitted where the survey doubts it or a first refinement misses the data. The
    setup keeps that refinement for the next stage.
    """
    setup, widths = given.set_up(), given.problem.operator.parameters()["sigma"]
    chi, excess = yield from portion(_first_fit(setup, given.method.pilot()), 0.0, 0.8)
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
    other = given.set_up()
    other_chi, _ = yield from portion(
        _first_fit(other, given.method.pilot()), 0.9, 1.0, shown=False
    )
    rim = int(_rim(setup, (yield from setup.sharpened(given.method.pilot()))).sum())
    if count * (chi**2 / other_chi**2 - 1) < psf_width.DECISIVE + PRIOR_BIAS * rim:
        return setup
    return replace(other, notes=psf_width.blur_notes(other.problem, widths))


def _first_fit(setup: Setup, method: Method) -> Job[tuple[float, float]]:
    """The candidate's χ, and by what share that exceeds the noise and the method's soft fit."""
    candidate = yield from setup.sharpened(method)
    chi = setup.task.objective.misfit.chi(candidate.field)
    return chi, chi / max(candidate.best_chi, 1.0) - 1


def _rim(setup: Setup, candidate: Candidate) -> torch.Tensor:
    """The voxels on the flanks of the blurred outlines."""
    reach = tuple(max(width, 1.0) for width in setup.problem.operator.parameters()["sigma"])
    steepness = slope(setup.task.objective.misfit.ideal(candidate.field), reach)
    return steepness > 0.1 * (candidate.values[-1] - candidate.values[0])


def _misses_edges(setup: Setup, candidate: Candidate) -> bool:
    """Whether the plain model leaves a pattern, or more than its noise, along its outlines."""
    misfit, widths = setup.task.objective.misfit, setup.problem.operator.parameters()["sigma"]
    reach = tuple(max(width, 1.0) for width in widths)
    contrast = float(candidate.values[-1] - candidate.values[0])
    rim = _rim(setup, candidate)
    if not rim.any():
        return False
    residual = misfit.residual(candidate.field).mul_(misfit.noise.weight > 0)
    left = float(softened(residual, reach)[rim].square().mean())
    variance = float((1 / misfit.noise.weight.expand_as(rim)[rim]).nan_to_num(posinf=0).mean())
    chance = variance / math.prod(2 * math.sqrt(math.pi) * width for width in reach)
    faint = (FAINT_MISFIT * contrast) ** 2
    return (
        left > 2 * chance + faint or float(residual[rim].square().mean()) > 3 * variance + 4 * faint
    )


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
