"""Repairing a probability map, a mask or labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, voxel_spacing
from napari_edgerefine.devices import falling_back
from napari_edgerefine.errors import InputError
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress, blocking, portion
from napari_edgerefine.topology.contrast import contrast_map, image_channels
from napari_edgerefine.topology.data_evidence import weigh_steps
from napari_edgerefine.topology.drafts import OFFERED, Draft, draft_steps
from napari_edgerefine.topology.model import Model
from napari_edgerefine.topology.prediction import Networks
from napari_edgerefine.topology.proposals import Change, Proposal
from napari_edgerefine.topology.scale import Scale
from napari_edgerefine.topology.segmentations import Form, Segmentation


@falling_back
def propose_steps(
    probability: ArrayLike,
    model: Model | None = None,
    *,
    image: ArrayLike | None = None,
    problem: Problem | None = None,
    spacing: float | Sequence[float] | None = None,
    class_axis: int | None = None,
    background: int | None = None,
    keep_clean: bool = True,
    device: str = "auto",
) -> Job[Proposal]:
    """The changes that would mend a segmentation's topology, each with its confidence.

    Parameters
    ----------
    probability
        A 2-D or 3-D probability map, a mask, labels, or a stack of one map per class.
    model
        Trained weights, in place of the shipped ones.
    image
        The image that was segmented, with bright or dark structures. It decides doubtful changes.
    problem
        A measurement of the same field and its physics. The data then weigh every change.
    spacing
        The voxel size; that of the `problem` if not given. An entry for the classes is ignored.
    class_axis
        The axis of the classes. A softmax, whose first class is the background, is found by itself.
    background
        The background's label, where it is not 0.
    keep_clean
        Change what the input is sure of only on evidence.
    """
    if not isinstance(model, Model | None):
        raise InputError("The second argument is a Model. Give an image as `image=`.")
    given = Segmentation.read(probability, class_axis, background)
    if problem is not None and problem.shape != given.shape:
        raise InputError(
            f"The map has shape {given.shape}, but the physics works on {problem.shape}. "
            "Give a segmentation of the same field."
        )
    if given.class_axis is not None and spacing is not None and np.size(spacing) == given.maps.ndim:
        spacing = np.delete(np.asarray(spacing), given.class_axis).tolist()
    sizes = voxel_spacing(
        problem.spacing if problem and spacing is None else spacing, len(given.shape)
    )
    # One slice of a volume is an image, unless the weights are for volumes.
    lone = given.shape.index(1) if len(given.shape) == 3 and 1 in given.shape else None
    axes = [axis for axis in range(len(sizes)) if axis != lone or (model and model.ndim == 3)]
    shape, sizes = tuple(given.shape[axis] for axis in axes), tuple(sizes[axis] for axis in axes)
    channels = None if image is None else image_channels(image, given.shape).reshape(-1, *shape)
    labels = given.labels and replace(given.labels, values=given.labels.values.reshape(shape))
    networks, drafts, widths, unseen = Networks(len(shape), model, device), [], [], []
    share = (1 if problem is None else 0.6) / len(given.maps)
    for number, values in enumerate(given.maps.reshape(-1, *shape)):
        start, middle, end = (share * (number + part) for part in (0, 0.7, 1))
        yield Progress("Measuring the structures", start)
        scale = Scale.of(values > 0.5, sizes)
        shown = scale.shown(values)
        seen = None
        if channels is not None:
            seen = contrast_map(np.array([scale.shown(channel) for channel in channels]), shown)
            unseen += [given.class_of(number)] * (seen is None)
        answer = yield from portion(networks.answer_steps(shown, seen), start, middle)
        contrast = None if seen is None else scale.restored(seen)
        job = draft_steps(values, scale.restored(answer), scale, contrast, labels, keep_clean)
        drafts.append((yield from portion(job, middle, end)))
        widths += [scale.width] * (scale.width > 0)
    changes = [change for n, draft in enumerate(drafts) for change in _changes(given, n, draft)]
    base = np.array([draft.base for draft in drafts], np.float32).reshape(given.maps.shape)
    proposal = Proposal(
        tuple(changes), min(widths, default=0.0), _notes(given, unseen), given, base
    )
    if problem is not None and changes:
        changes = yield from portion(weigh_steps(proposal, problem), 0.6, 1)
    return replace(proposal, changes=tuple(sorted(changes, key=lambda one: -one.confidence)))


propose = blocking(propose_steps)


def repair_steps(
    probability: ArrayLike,
    model: Model | None = None,
    *,
    image: ArrayLike | None = None,
    **options: Any,
) -> Job[Array]:
    """Close false gaps and drop false fragments: `propose`, with every likely change made.

    It takes the same `options`. A map or a mask gives float32 probabilities, to cut at 0.5, and so
    do maps along a given `class_axis`. Labels give labels with the same ids, and a softmax gives a
    class map.
    """
    proposal = yield from propose_steps(probability, model, image=image, **options)
    if options.get("class_axis") is None and proposal.given.form is not Form.MAP:
        return proposal.labels()
    return proposal.probability()


repair = blocking(repair_steps)


def _changes(given: Segmentation, structure: int, draft: Draft) -> Iterator[Change]:
    parts = zip(draft.edits, draft.confidences, draft.voxels, draft.values, strict=True)
    for edit, confidence, voxels, values in parts:
        places = np.transpose(np.unravel_index(edit.core, given.shape))
        middle = places[np.linalg.norm(places - places.mean(axis=0), axis=1).argmin()]
        label, ceiling = given.class_of(structure), 1.0
        if given.labels is not None:
            touched = edit.ends if edit.kind.adds else edit.core
            label = int(given.labels.values.flat[touched[0]]) if touched.size else None
            ceiling = OFFERED if given.labels.are_harmed_by(edit) else 1.0
        position, confidence = tuple(middle.tolist()), min(confidence, ceiling)
        yield Change(edit.kind, confidence, position, label, structure, voxels, values, ceiling)


def _notes(given: Segmentation, unseen: list[int | None]) -> tuple[str, ...]:
    notes = []
    if given.form is Form.SOFTMAX:
        count = len(given.maps) + 1
        notes.append(f"Taken as {count} classes, of which the first is the background.")
    for number in unseen:
        what = "the structures" if number is None else f"class {number}"
        notes.append(f"The image does not show {what}, so it was not used there.")
    return tuple(notes)
