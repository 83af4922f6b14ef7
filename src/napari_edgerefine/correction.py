"""A run's answer to strokes, worked out around them alone."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.devices import falling_back
from napari_edgerefine.errors import InputError
from napari_edgerefine.image import refine_image_steps
from napari_edgerefine.measures.extent import grown
from napari_edgerefine.progress import Job, Progress, blocking, portion
from napari_edgerefine.refinement.given.strokes import ERASED, divided, renumbered, with_objects
from napari_edgerefine.refinement.outcome import Outcome

STAGE = "Following the strokes"
#: In voxels: how far around a dab its object is looked for, first and at most.
REACHES = {2: (24, 64, 160), 3: (12, 28)}


@falling_back
def correct_steps(outcome: Outcome, strokes: ArrayLike, device: str = "auto") -> Job[Outcome]:
    """The outcome under `strokes` as constraints; see `outcome.strokes`.

    Painted voxels keep their id and erased ones stay empty. A cut divides its object, and a dab on
    a missed object grows to the outline that the smooth field shows there.
    """
    from scipy import ndimage

    yield Progress(STAGE, 0.0)
    marks = np.asarray(strokes)
    if marks.shape != outcome.labels.shape or marks.dtype.kind != "i":
        raise InputError("The strokes are not those of this field. Paint them on its own result.")
    marks = renumbered(marks, outcome.objects)
    ids = divided(outcome.objects, marks, outcome.report.context.spacing)
    known = np.union1d(outcome.objects[marks > 0], ERASED - marks[marks < ERASED])
    dabs, count = ndimage.label((marks > 0) & (outcome.objects == 0) & ~np.isin(marks, known))
    outcome = with_objects(outcome, ids, marks)
    for number, box in enumerate(ndimage.find_objects(dabs), 1):
        job = _grown_steps(outcome, dabs == number, box, device)
        outcome = yield from portion(job, (number - 1) / count, number / count, STAGE, shown=False)
    return outcome.with_amounts() if count else outcome


correct = blocking(correct_steps)


def _grown_steps(outcome: Outcome, dab: Array, tight: Region, device: str) -> Job[Outcome]:
    """With the object under a dab refined like a given label. Where there is none, as painted."""
    assert outcome.strokes is not None
    context, number = outcome.report.context, int(outcome.objects[dab][0])
    for reach in REACHES[dab.ndim]:
        box = tuple(slice(max(cut.start - reach, 0), cut.stop + reach) for cut in tight)
        ids, image = outcome.objects[box].copy(), outcome.smooth[box]
        free = dab[box] | ((ids == 0) & (outcome.strokes[box] != ERASED))
        if outcome.region is not None:
            free &= outcome.region[box]
        guess = _half_height(-image if context.dark else image, dab[box], free)
        if not _leaves(guess, box, dab.shape):
            break
    else:
        return _flagged(outcome, number)
    ids[guess] = number
    try:
        local = yield from refine_image_steps(image, context.spacing, labels=ids, device=device)
    except InputError:
        return _flagged(outcome, number)
    number_there = int(np.bincount(local.objects[guess]).argmax())
    if not number_there or number_there in (local.report.context.unsupported or ()):
        return _flagged(outcome, number)
    found = (local.objects == number_there) & free & ~dab[box]
    whole = outcome.objects.copy()
    whole[box][found] = number
    outcome = with_objects(outcome, whole, outcome.strokes)
    if len(outcome.shares) == 2:  # The outline keeps its fractions of a voxel.
        rim = grown(found) & free & (local.labels == outcome.labels[box])
        for name in ("shares", "level_functions"):
            getattr(outcome, name)[(slice(None), *box)][:, rim] = getattr(local, name)[:, rim]
    return outcome


def _half_height(image: Array, dab: Array, free: Array) -> Array:
    """The dab, and what joins it above half its height over the background."""
    from scipy import ndimage

    soft = ndimage.gaussian_filter(image.astype(float), 1.0)
    level = (np.median(soft[dab]) + np.quantile(soft[free | dab], 0.25)) / 2
    pieces, _ = ndimage.label(dab | (free & (soft > level) & ~grown(~free)))
    own: Array = pieces == pieces[dab][0]
    return own


def _leaves(mask: Array, box: Region, shape: tuple[int, ...]) -> bool:
    """Whether a mask runs out of its box, or takes up most of it."""
    for axis, (cut, size) in enumerate(zip(box, shape, strict=True)):
        first, *_, last = [*np.moveaxis(mask, axis, 0)] * 2
        if (cut.start > 0 and first.any()) or (cut.stop < size and last.any()):
            return True
    return bool(mask.mean() > 0.4)


def _flagged(outcome: Outcome, number: int) -> Outcome:
    context = outcome.report.context
    context = replace(context, unsupported=tuple(sorted({*(context.unsupported or ()), number})))
    return replace(outcome, report=replace(outcome.report, context=context))
