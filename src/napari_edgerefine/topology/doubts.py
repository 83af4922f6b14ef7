"""From the network's answer to a decision: what it is unsure of must not change the topology.

The limits were chosen on procedural labels.
"""

import numpy as np
from scipy import ndimage

from napari_edgerefine.arrays import Array
from napari_edgerefine.metrics.betti import Connectivity, betti, components
from napari_edgerefine.topology.changes import critical_voxels

SURE_OBJECT, SURE_HOLE, SURE_SPUR = 0.98, 0.85, 0.7
# A part with this many voxels' worth of evidence stands, though none of its voxels is sure.
WEIGHTY = 80
SURE_FAULT = 0.97
FEWEST_FAULTS, FAULT_SHARE = 3, 1e-3


def settled(given: Array, answer: Array) -> Array:
    """The answer, with doubtful objects, holes and spurs mirrored to the other side of 0.5."""
    answer = np.where(_doubtful(answer, SURE_OBJECT, "full"), 1 - answer, answer)
    answer = np.where(_doubtful(1 - answer, SURE_HOLE, "face"), 1 - answer, answer)
    return np.where(_spurs(given, answer), 1 - answer, answer)


def is_clean_mask(given: Array, answer: Array) -> bool:
    """Whether `given` holds only 0 and 1, and the network is sure of no gap and few other faults.

    A mask has no faint traces, so true and false gaps, specks and pinholes can look alike.
    """
    mask = given == 1
    if not (mask | (given == 0)).all():
        return False
    sure = np.abs(answer - given) > SURE_FAULT
    if sure.sum() < max(FEWEST_FAULTS, FAULT_SHARE * mask.sum()):
        return True
    edits, _ = components(mask != (answer > 0.5))
    faults = np.unique(edits[sure])
    objects, *loops = np.subtract(betti(mask | np.isin(edits, faults)), betti(mask))
    return bool(len(faults) < FEWEST_FAULTS and objects >= 0 and max(loops) <= 0)


def _spurs(given: Array, answer: Array) -> Array:
    """Doubtful additions that lead away from the given objects and join nothing."""
    mask = answer > 0.5
    kept = mask & ((answer > SURE_SPUR) | ndimage.maximum_filter(mask & (given > 0.5), 3))
    kept |= mask & ndimage.maximum_filter(critical_voxels(mask, kept), 3)
    spurs: Array = mask & ~kept & ~critical_voxels(mask, kept)
    return spurs


def _doubtful(probability: Array, sure: float, connectivity: Connectivity) -> Array:
    inside = probability > 0.5
    parts, count = components(inside, connectivity)
    stands = np.bincount(parts[inside], 2 * probability[inside] - 1, count + 1) >= WEIGHTY
    stands[parts[probability > sure]] = stands[0] = True
    doubtful: Array = ~stands[parts]
    return doubtful
