"""A repair, and everything that the dock shows about it."""

from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.progress import Job, Progress, portion
from napari_edgerefine.topology import Model, betti, find_changes, repair_steps
from napari_edgerefine.topology.inference import are_exclusive
from napari_edgerefine.topology.probability import probability_map


@dataclass(frozen=True)
class Repaired:
    """Arrays and positions have the input's axes. `betti` holds (before, after) per class."""

    probability: Array
    marks: Array
    joins: Array
    removals: Array
    betti: dict[int, tuple[tuple[int, ...], tuple[int, ...]]]


def repaired_steps(
    values: Array, model: Model | None, class_axis: int | None, keep_clean: bool
) -> Job[Repaired]:
    given = probability_map(values)
    job = repair_steps(given, model, class_axis=class_axis, keep_clean=keep_clean)
    repaired = yield from portion(job, 0, 0.8)
    marks = np.zeros(given.shape, np.uint8)
    old, new, marked = (
        array[None] if class_axis is None else np.moveaxis(array, class_axis, 0)
        for array in (given, repaired, marks)
    )
    joins, removals, numbers = [], [], {}
    for index in range(int(are_exclusive(old)), len(old)):
        yield Progress("Marking the changes", 0.8 + 0.2 * index / len(old))
        before, after = old[index] > 0.5, new[index] > 0.5
        changes = find_changes(before, after)
        marked[index], numbers[index] = changes.marks, (betti(before), betti(after))
        joins.append(_in_class(changes.joins, class_axis, index))
        removals.append(_in_class(changes.removals, class_axis, index))
    return Repaired(repaired, marks, np.concatenate(joins), np.concatenate(removals), numbers)


def _in_class(positions: Array, class_axis: int | None, index: int) -> Array:
    return positions if class_axis is None else np.insert(positions, class_axis, index, axis=1)
