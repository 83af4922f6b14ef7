"""The calibration of a blurred image: its blur, and what its phases look like."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise_law import estimate_noise
from napari_edgerefine.fitting.data.units import Units
from napari_edgerefine.fitting.preparation import device_for
from napari_edgerefine.imaging.appearance import Appearance
from napari_edgerefine.imaging.counting import count_phases
from napari_edgerefine.imaging.survey import Picture, Sketch, agree, busiest, survey_steps
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement.calibration import plain, psf_width
from napari_edgerefine.refinement.calibration.arguments import Arguments
from napari_edgerefine.refinement.calibration.inspection import picture_of
from napari_edgerefine.refinement.calibration.levelled import levelled
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.phases.levels import (
    Levels,
    VolumeFractions,
    given_values,
)

#: A given blur is first checked on a part of this many voxels. If its phases are uniform and its
#: edges as given, the whole image needs no survey.
GLANCE = {2: 2**15, 3: 2**17}


def image_setup_steps(given: Arguments) -> Job[Setup]:
    """Uniform phases under white noise get the plain model, and all others a sketch."""
    known = None if given.known is None else given.known.appearance
    problem = given.problem
    if given.known is None and problem.noise is None:
        given = replace(given, law=estimate_noise(problem.data, problem.mask, problem.noise_model))
    picture = _with_phases(replace(picture_of(problem, given.saturated), law=given.law), given)
    where = device_for(given.problem.operator, given.smooth, Units(0.0, 1.0), given.device)
    look, sketch = yield from portion(_sketch_steps(picture, where, known), 0.0, 0.4)
    if sketch is not None and known is None:
        given = _divided_as(given, sketch, picture)
    # One who gives the noise level has said what the noise is.
    if not given.method.takes_sketch or given.problem.noise is not None:
        sketch = None
    if sketch is None or (look.uniform and known is None):
        setup = yield from portion(plain.setup_steps(given, look, picture.widths), 0.4, 1.0)
        if sketch is None:
            return setup
        candidate = yield from portion(setup.sharpened(given.method.pilot()), 0.6, 1.0)
        blind = setup.problem.operator.parameters()["sigma"] != picture.widths
        if plain.suffices(setup, candidate, sketch, blind=blind):
            return setup
    setup = levelled(given.blurred_by(look.widths).set_up(), sketch)
    return replace(setup, notes=psf_width.blur_notes(setup.problem, picture.widths))


def _sketch_steps(
    picture: Picture, where: torch.device, known: Appearance | None = None
) -> Job[tuple[Appearance, Sketch | None]]:
    """The image's appearance, and its sketch unless a glance has found it plain."""
    done, most = 0.0, GLANCE[picture.image.ndim]
    simple = known is None and picture.marked is None and picture.phases is not None
    if simple and picture.widths is not None and picture.image.size > 3 * most:
        done = 0.2
        part = picture.cropped(busiest(picture, most))
        look = (yield from portion(survey_steps(part, where), 0.0, done)).appearance
        if look.uniform and not look.start.rare and agree(look.widths, picture.widths):
            return look, None
    sketch = yield from portion(survey_steps(picture, where, known), done, 1.0)
    return sketch.appearance, sketch


def _with_phases(picture: Picture, given: Arguments) -> Picture:
    """With their number, the user's thresholds as marks, and the fixed values."""
    known, levels = given.known, given.levels
    if given.drawn is not None:
        return replace(picture, marked=(given.drawn > 0).astype(np.uint8))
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
