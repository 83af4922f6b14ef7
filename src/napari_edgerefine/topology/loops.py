"""Opening the loops of a volume that hang on a doubtful link."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from napari_edgerefine.arrays import Array
from napari_edgerefine.metrics.betti import Connectivity, components, parts_holding
from napari_edgerefine.topology.neighbourhoods import Neighbourhoods

_LEVELS = 5


def doubtful_loops(probability: Array, sure: float, connectivity: Connectivity) -> Array:
    """The voxels to take from `probability > 0.5` so that only sure loops stay.

    What lies above `sure` grows by falling probability. It may join objects, as in Kruskal's
    spanning tree, and patch holes, but not meet itself. On the background, with "face"
    connectivity, the same gives the voxels that plug doubtful tunnels.
    """
    beyond = float(connectivity == "face")
    probability = np.ascontiguousarray(np.pad(probability, 1, constant_values=beyond))
    growth = _Growth(probability > sure, connectivity)
    for level in np.linspace(sure, 0.5, _LEVELS + 1)[1:]:
        growth.fill(probability > level)
    reached = parts_holding(probability > 0.5, growth.mask, connectivity)
    cut: Array = (reached & ~growth.mask)[(slice(1, -1),) * probability.ndim]
    return cut


class _Growth:
    def __init__(self, seeds: Array, connectivity: Connectivity) -> None:
        self.mask, self._connectivity = seeds, connectivity
        objects, count = components(seeds, connectivity)
        self._objects, self._joined = objects.reshape(-1), DisjointSet(range(count + 1))
        self._around = Neighbourhoods(seeds.shape)

    def fill(self, room: Array) -> None:
        groups, grew = self._around.apart(room & ~self.mask), True
        while grew:
            left = [group[~self._take(group)] for group in groups]
            grew, groups = sum(map(len, left)) < sum(map(len, groups)), left

    def _take(self, voxels: Array) -> Array:
        """Add those of some voxels, no two of them neighbours, that close no loop."""
        around, connectivity = self._around, self._connectivity
        parts = around.parts(around.codes(self.mask, voxels), connectivity)
        taken: Array = parts == 1
        meetings = np.flatnonzero(parts > 1)
        met = self._objects[around.touching(voxels[meetings], connectivity)]
        for meeting, numbers in zip(meetings, met.tolist(), strict=True):
            first, *others = set(numbers) - {0}
            taken[meeting] = sum(self._joined.merge(first, other) for other in others)
        new = voxels[taken]
        self._objects[new] = self._objects[around.touching(new, connectivity)].max(axis=1)
        self.mask.flat[new] = True
        return taken
