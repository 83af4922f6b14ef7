"""From the network's answer to a mask: what it is unsure of must not change the topology.

The limits were chosen on procedural labels.
"""

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.metrics.betti import Connectivity, components
from napari_edgerefine.topology.loops import doubtful_loops
from napari_edgerefine.topology.traces import faint_links

SURE_OBJECT, SURE_HOLE = 0.98, 0.85
SURE_LOOP, SURE_TUNNEL = 0.8, 0.7
# A part with this many voxels' worth of evidence stands, though none of its voxels is sure.
WEIGHTY = 80
# In a volume, the network lets single bright voxels through.
FEWEST_SURE = {2: 1, 3: 8}


def settled(given: Array, answer: Array, voxel: float = 1.0) -> Array:
    """`answer > 0.5` without its doubtful objects, holes and loops.

    An image gains links along its faint traces. The network's voxels are `voxel` of these.
    """
    answer = _mirrored(answer, _doubtful(answer, SURE_OBJECT, "full", voxel))
    answer = _mirrored(answer, _doubtful(1 - answer, SURE_HOLE, "face", voxel))
    if answer.ndim == 2:
        return (answer > 0.5) | faint_links(given, answer)
    # Tubes that cross in an image do close loops. In a volume, they more often pass each other.
    answer = _mirrored(answer, doubtful_loops(answer, SURE_LOOP, "full"))
    return _mirrored(answer, doubtful_loops(1 - answer, SURE_TUNNEL, "face")) > 0.5


def _mirrored(answer: Array, where: Array) -> Array:
    mirrored: Array = np.where(where, 1 - answer, answer)
    return mirrored


def _doubtful(probability: Array, sure: float, connectivity: Connectivity, voxel: float) -> Array:
    inside = probability > 0.5
    parts, count = components(inside, connectivity)
    stands = np.bincount(parts[inside], 2 * probability[inside] - 1, count + 1) >= WEIGHTY * voxel
    stands |= np.bincount(parts[probability > sure], minlength=count + 1) >= FEWEST_SURE[parts.ndim]
    stands[0] = True
    doubtful: Array = ~stands[parts]
    return doubtful
