"""From the network's answer to a decision: what it is unsure of must not change the topology.

The limits were chosen on procedural labels.
"""

import numpy as np
from scipy import ndimage

from napari_edgerefine.arrays import Array
from napari_edgerefine.metrics.betti import Connectivity, components
from napari_edgerefine.topology.changes import critical_voxels
from napari_edgerefine.topology.loops import doubtful_loops
from napari_edgerefine.topology.probability import is_binary
from napari_edgerefine.topology.traces import faint_links

SURE_OBJECT, SURE_HOLE, SURE_ADDITION = 0.98, 0.85, 0.7
SURE_LOOP, SURE_TUNNEL = 0.8, 0.7
# A part with this many voxels' worth of evidence stands, though none of its voxels is sure.
WEIGHTY = 80
# The value of voxels that a rule, not the network, puts into the mask.
BARELY = 0.55
FAINT, CLEAR = 0.15, 0.75
# In a volume, the network lets single bright voxels through.
FEWEST_SURE = {2: 1, 3: 8}


def settled(given: Array, answer: Array) -> Array:
    """The answer, with doubtful objects, holes, loops and additions mirrored about 0.5.

    A given mask gets its edges back, and an image gains links along its faint traces.
    """
    answer = _mirrored(answer, _doubtful(answer, SURE_OBJECT, "full"))
    answer = _mirrored(answer, _doubtful(1 - answer, SURE_HOLE, "face"))
    # Tubes that cross in an image do close loops. In a volume, they more often pass each other.
    if answer.ndim == 3:
        answer = _mirrored(answer, doubtful_loops(answer, SURE_LOOP, "full"))
        answer = _mirrored(answer, doubtful_loops(1 - answer, SURE_TUNNEL, "face"))
    answer = _mirrored(answer, _needless(given, answer))
    if is_binary(given):
        answer[_trimmed(given == 1, answer > 0.5)] = BARELY
    if answer.ndim == 2:
        answer[faint_links(given, answer)] = BARELY
    return answer


def _needless(given: Array, answer: Array) -> Array:
    """Additions that join nothing: doubtful spurs, and the soft rims of clearly drawn objects."""
    mask = answer > 0.5
    spurs = (answer <= SURE_ADDITION) & ~_around(mask & (given > 0.5))
    rims = (given > FAINT) & (given <= 0.5) & _around(mask & (given > CLEAR))
    kept = mask & ~spurs & ~rims
    kept |= mask & _around(critical_voxels(mask, kept))
    needless: Array = mask & ~kept & ~critical_voxels(mask, kept)
    return needless


def _trimmed(given: Array, mask: Array) -> Array:
    """What a mask lost at its edges. Only a change of topology may overrule those."""
    trimmed: Array = given & ~mask & ~critical_voxels(mask, mask | given)
    return trimmed


def _mirrored(answer: Array, where: Array) -> Array:
    mirrored: Array = np.where(where, 1 - answer, answer)
    return mirrored


def _around(mask: Array) -> Array:
    grown: Array = ndimage.maximum_filter(mask, 3)
    return grown


def _doubtful(probability: Array, sure: float, connectivity: Connectivity) -> Array:
    inside = probability > 0.5
    parts, count = components(inside, connectivity)
    stands = np.bincount(parts[inside], 2 * probability[inside] - 1, count + 1) >= WEIGHTY
    stands |= np.bincount(parts[probability > sure], minlength=count + 1) >= FEWEST_SURE[parts.ndim]
    stands[0] = True
    doubtful: Array = ~stands[parts]
    return doubtful
