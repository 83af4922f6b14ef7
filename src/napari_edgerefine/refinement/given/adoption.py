"""Handing the refined phase back to the labels that it came from."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.measures.extent import grown
from napari_edgerefine.refinement.given.labels import Drawing, beyond_reach, radii_of
from napari_edgerefine.refinement.outcome import Outcome
from napari_edgerefine.refinement.report.notes import Note
from napari_edgerefine.refinement.report.report import conclude
from napari_edgerefine.refinement.verdict.acceptance import Acceptance

#: A refined object that has less than this share in common with its label is another object.
LEAST_OVERLAP = 0.3
#: Labels of which the data show less than this share, by volume, are not those of this image.
LEAST_VISIBLE = 0.25
#: Over its radius: a label that was drawn carelessly lies up to this far from its object's centre.
CARELESS = 0.3
_WRONG_PLACE = "Check that the labels belong to this image, and are not flipped or shifted."


def require_visible(drawing: Drawing) -> None:
    if drawing.visible[drawing.rows[drawing.rows > 0]].mean() < LEAST_VISIBLE:
        raise InputError(
            f"The labels are in the wrong place: only {drawing.visible.sum()} of "
            f"{len(drawing.present) - 1} differ from their surroundings. {_WRONG_PLACE}"
        )


def adopted(outcome: Outcome, drawing: Drawing, acceptance: Acceptance) -> Outcome:
    """Each voxel of the phase joins the nearest label, so shared boundaries stay as drawn.

    An object that the data do not show, or whose outline they put elsewhere, is left as drawn.
    """
    context, drawn, count = outcome.report.context, drawing.rows, len(drawing.present)
    found = (outcome.labels > 0) != drawing.dark
    sides = np.divide(context.spacing, min(context.spacing))
    others = beyond_reach(found & (drawn == 0), drawing.nearest, sides)
    rows = _attached(drawing.nearest * (found & ~others), drawn)

    def sizes(values: Array) -> Array:
        return np.bincount(values.ravel(), minlength=count)

    common = sizes(rows[rows == drawn])
    overlap = common / (sizes(rows) + sizes(drawn) - common).clip(1)
    # An outline that runs through a larger object lies on no edge.
    rim = drawn * grown(drawn == 0, corners=False)
    buried = sizes(rim[grown(others, corners=False)]) > sizes(rim) / 2
    supported = drawing.visible & (overlap >= LEAST_OVERLAP) & ~buried
    supported[0] = True
    left, displacement = ~supported[drawn], _displacement(drawn, rows, supported, sides)
    rows = np.where(left, drawn, rows * supported[rows])
    unsupported = tuple(drawing.present[~supported].tolist())
    notes = (*context.notes, Note("input", _described(count - 1, unsupported)))
    share = float(left.sum() / np.count_nonzero(drawn))
    context = replace(context, dark=drawing.dark, unsupported=unsupported, notes=notes)
    context = replace(context, left_as_drawn=share, displacement=displacement)
    report = conclude(outcome.report.evidence, context, acceptance)
    field = outcome.field if report.accepted else outcome.smooth
    outcome = replace(outcome, accepted=report.accepted, field=field, report=report)
    return outcome.redrawn(drawing.present[rows].astype(np.int32), exact=left)


def _displacement(drawn: Array, found: Array, chosen: Array, sides: Array) -> float:
    """The chosen objects' mean move over their radii, beyond what careless drawing explains."""
    ids = np.flatnonzero(chosen)[1:]
    if not len(ids):
        return 0.0

    def centres(rows: Array) -> tuple[Array, Array]:
        places = np.nonzero(rows)
        sizes = np.bincount(rows[places], minlength=len(chosen))[ids]
        sums = [np.bincount(rows[places], along, len(chosen))[ids] for along in places]
        return np.array(sums) / sizes * sides[:, None], sizes

    (before, sizes), (after, _) = centres(drawn), centres(found)
    moves = (after - before) / radii_of(sizes, sides)
    return max(float(np.linalg.norm(moves.mean(axis=1))) - CARELESS / math.sqrt(len(ids)), 0.0)


def _attached(rows: Array, drawn: Array) -> Array:
    """Without the pieces that lie wholly outside their label."""
    from skimage.measure import label

    pieces = label(rows)
    kept = np.zeros(pieces.max() + 1, bool)
    kept[pieces[drawn > 0]] = True
    attached: Array = rows * kept[pieces]
    return attached


def _described(count: int, unsupported: tuple[int, ...]) -> str:
    text = f"The data support the outlines of {count - len(unsupported)} of {count} given labels."
    listed = ", ".join(map(str, unsupported[:12])) + (", …" if len(unsupported) > 12 else "")
    return f"{text} Left as drawn: {listed}." if unsupported else text
