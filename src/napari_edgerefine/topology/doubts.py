"""From the network's answer to a decision: what it is unsure of must not change the topology."""

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.metrics.betti import Connectivity, components

SURE_OBJECT, SURE_HOLE = 0.98, 0.9
# A part with this many voxels' worth of evidence stands, though none of its voxels is sure.
WEIGHTY = 150
SURE_EDIT, LEAST_EDIT = 0.97, 3


def settle(given: Array, answer: Array) -> Array:
    """The repaired map. Doubtful objects and holes are mirrored to the other side of 0.5."""
    if _is_mask(given) and np.count_nonzero(np.abs(answer - given) > SURE_EDIT) < LEAST_EDIT:
        return given
    answer = np.where(_doubtful(answer, SURE_OBJECT, "full"), 1 - answer, answer)
    return np.where(_doubtful(1 - answer, SURE_HOLE, "face"), 1 - answer, answer)


def _is_mask(given: Array) -> bool:
    return bool(((given == 0) | (given == 1)).all())


def _doubtful(probability: Array, sure: float, connectivity: Connectivity) -> Array:
    inside = probability > 0.5
    parts, count = components(inside, connectivity)
    stands = np.bincount(parts[inside], 2 * probability[inside] - 1, count + 1) >= WEIGHTY
    stands[parts[probability > sure]] = stands[0] = True
    doubtful: Array = ~stands[parts]
    return doubtful
