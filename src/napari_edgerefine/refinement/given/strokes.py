"""Painting on a result: what it changes at once, and the constraints that it leaves for a run.

Strokes are an integer field. A positive value is an id that was painted there, and `ERASED` marks
what was taken away. A value below that is an anchor: a voxel beside the paint that belonged to the
painted id `-1 - value` already. By these a run that numbers its objects anew finds which was meant.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.measures.extent import grown
from napari_edgerefine.refinement.outcome import Outcome
from napari_edgerefine.refinement.report.notes import Note

ERASED = -1


def strokes_between(before: Array, painted: ArrayLike, earlier: Array | None = None) -> Array:
    """The strokes that turn one image of ids into another, on top of `earlier` ones."""
    from scipy import ndimage

    after = np.asarray(painted)
    if after.shape != before.shape or after.dtype.kind not in "iu" or after.min() < 0:
        raise InputError(f"Painted objects are ids from 0 up, in an array of shape {before.shape}.")
    strokes = np.zeros(before.shape, np.int32) if earlier is None else earlier.astype(np.int32)
    changed = after != before
    for box in ndimage.find_objects(grown(changed).view(np.uint8)):
        new, own, marks = after[box].astype(np.int32), changed[box], strokes[box]
        beside = (ndimage.maximum_filter(new * own, 3) == new) & (new > 0) & (marks == 0)
        marks[beside] = ERASED - new[beside]
        marks[own] = np.where(new > 0, new, ERASED)[own]
    return strokes


def painted(outcome: Outcome, objects: ArrayLike) -> Outcome:
    """The outcome with exactly these objects. Its numbers follow them; its verdict stays."""
    strokes = strokes_between(outcome.objects, objects, outcome.strokes)
    return with_objects(outcome, np.asarray(objects).astype(np.int32), strokes)


def with_objects(outcome: Outcome, ids: Array, strokes: Array) -> Outcome:
    edited, context = outcome.redrawn(ids), outcome.report.context
    changed = edited.labels != outcome.labels
    candidate = outcome.candidate.copy()
    candidate[changed] = np.asarray(outcome.report.phase_values)[edited.labels[changed]]
    count = np.count_nonzero((strokes > 0) | (strokes == ERASED))
    text = f"{count} voxels were painted. The numbers follow them; the verdict is that of the fit."
    notes = (*(note for note in context.notes if note.topic != "strokes"), Note("strokes", text))
    return replace(
        edited,
        candidate=candidate,
        field=candidate if outcome.accepted else outcome.field,
        report=replace(outcome.report, context=replace(context, notes=notes)),
        strokes=strokes,
    ).with_amounts()


def renumbered(strokes: Array, ids: Array) -> Array:
    """The strokes in terms of these objects. Paint that is joined to none gets an id of its own."""
    strokes, paint, anchors = strokes.astype(np.int32), strokes > 0, strokes < ERASED
    painted_ids, anchored, under = strokes[paint], ERASED - strokes[anchors], ids[anchors]
    taken = np.unique(ids[~paint])
    unused = int(max(ids.max(), strokes.max()))
    new, marks = painted_ids.copy(), anchored.copy()
    for old in np.unique(painted_ids):
        hosts, votes = np.unique(under[(anchored == old) & (under > 0)], return_counts=True)
        number = hosts[votes.argmax()] if hosts.size else old
        if not hosts.size and old in taken and not (ids[strokes == old] == old).all():
            number = unused = unused + 1
        new[painted_ids == old], marks[anchored == old] = number, number
    strokes[paint], strokes[anchors] = new, ERASED - marks
    return strokes


def divided(ids: Array, strokes: Array, sides: tuple[float, ...]) -> Array:
    """The objects under these strokes.

    A cut through an object leaves two. Paint of another id on one side of a neck takes that side.
    """
    from scipy import ndimage

    from napari_edgerefine.measures.instances import instances, numbered

    marked = (strokes > 0) | (strokes == ERASED)
    result: Array = np.where(marked, strokes.clip(0), ids).astype(np.int32)
    present, rows = numbered(ids)
    boxes, unused = ndimage.find_objects(rows), int(max(result.max(), ids.max()))
    for row in np.unique(rows[marked & (ids > 0) & (ids != strokes)]):
        box = tuple(slice(max(cut.start - 1, 0), cut.stop + 1) for cut in boxes[row - 1])
        own, marks, part = rows[box] == row, strokes[box], result[box]
        if (marks[own] > 0).any():
            _hand_over(part, instances(own, sides, split=True), marks)
        # Faces alone connect, so that a thin slanted line cuts too.
        pieces, count = ndimage.label(own & (part == present[row]))
        whole, before = ndimage.label(own)
        if count > before:
            sizes = np.bincount(pieces.ravel())
            # Each piece of the object keeps its id on its largest remnant.
            seen = set()
            for piece in np.argsort(-sizes[1:]) + 1:
                members = pieces == piece
                if (origin := whole[members][0]) in seen:
                    part[members] = unused = unused + 1
                seen.add(origin)
    return result


def _hand_over(ids: Array, lobes: Array, marks: Array) -> None:
    """Each lobe with a dab of one new id gets it, if some other lobe is left. Works in place."""
    dabs = np.unique(np.stack([lobes, marks])[:, (lobes > 0) & (marks > 0)], axis=1)
    if len(set(dabs[0])) == lobes.max() and len(set(dabs[1])) == 1:
        return
    for lobe, number in dabs.T:
        is_new = not (marks == ERASED - number).any()
        if is_new and np.count_nonzero(dabs[0] == lobe) == 1:
            ids[(lobes == lobe) & (marks != ERASED)] = number
