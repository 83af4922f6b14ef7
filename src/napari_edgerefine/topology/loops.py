"""Opening the loops of a volume that hang on a doubtful link."""

import numpy as np
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet

from napari_edgerefine.arrays import Array
from napari_edgerefine.metrics.betti import components
from napari_edgerefine.topology.changes import critical_voxels


def doubtful_loops(mask: Array, sure: Array, probability: Array) -> Array:
    """The voxels to take from `mask` so that links outside `sure` join objects but close no loop.

    Links are taken in order of their probability, as in Kruskal's spanning tree. Patches over a
    hole in a sheet are no links, and stay.
    """
    critical = critical_voxels(mask, sure)
    objects, count = components(sure)
    events, _ = components(critical)
    links = []
    for number, box in enumerate(ndimage.find_objects(events), 1):
        box = tuple(slice(max(cut.start - 1, 0), cut.stop + 1) for cut in box)
        event = events[box] == number
        ends = ndimage.maximum_filter(event, 3) & sure[box]
        if components(ends)[1] > 1:
            links.append((-probability[box][event].min(), number, np.unique(objects[box][ends])))
    joined, closing = DisjointSet(range(count + 1)), []
    for _, number, (first, *others) in sorted(links, key=lambda link: link[:2]):
        if not sum(joined.merge(first, other) for other in others):
            closing.append(number)
    if not closing:
        return np.zeros_like(mask)
    return critical_voxels(sure | (critical & ~np.isin(events, closing)), mask)
