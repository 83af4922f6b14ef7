"""The local test of digital topology: how many parts of a mask touch a voxel.

After Bertrand and Malandain (1994). A neighbourhood is one integer with a bit per voxel, so that
a flood fill is a few shifts, done for all voxels at once.
"""

import numpy as np

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.metrics.betti import Connectivity
from napari_edgerefine.progress import checkpoint


class Neighbourhoods:
    """For masks of one shape. Voxels are given by flat indices, and must not lie on the border."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        steps = np.indices((3,) * len(shape)).reshape(len(shape), -1) - 1
        self._offsets: Array = np.asarray(np.ravel_multi_index(tuple(steps + 1), shape))
        self._offsets -= self._offsets[len(self._offsets) // 2]
        reach = np.abs(steps).sum(axis=0)
        self._touching = {"full": reach > 0, "face": reach == 1}
        # Under face connectivity, a path by way of a corner does not count.
        self._passable = {"full": _bits(reach > 0), "face": _bits((reach > 0) & (reach < 3))}
        self._shifts = [
            (3**power, _bits(step < 1), _bits(step > -1)) for power, step in enumerate(steps[::-1])
        ]

    def apart(self, where: Array) -> list[Array]:
        """The voxels of `where`, grouped by their parities so that no group holds neighbours."""
        voxels = np.flatnonzero(where)
        parity = sum(
            (at % 2) << axis for axis, at in enumerate(np.unravel_index(voxels, self.shape))
        )
        return [voxels[parity == group] for group in range(2 ** len(self.shape))]

    def touching(self, voxels: Array, connectivity: Connectivity) -> Array:
        """One row of neighbours per voxel."""
        neighbours: Array = voxels[:, None] + self._offsets[self._touching[connectivity]]
        return neighbours

    def codes(self, mask: Array, voxels: Array) -> Array:
        """The bits of each voxel's neighbourhood. `~codes` describes the background."""
        checkpoint()
        flat, codes = mask.reshape(-1), np.zeros(len(voxels), np.uint32)
        for bit, offset in enumerate(self._offsets):
            codes |= flat[voxels + offset].astype(np.uint32) << np.uint32(bit)
        return codes

    def parts(self, codes: Array, connectivity: Connectivity) -> Array:
        """0, 1, or 2 for more: the parts that touch each voxel, judged within its neighbourhood."""
        passable = codes & self._passable[connectivity]
        touching = codes & _bits(self._touching[connectivity])
        flood = touching & -touching
        while ((wider := self._grown(flood, connectivity) & passable) != flood).any():
            flood = wider
        count: Array = (touching != 0).astype(np.uint8) + ((touching & ~flood) != 0)
        return count

    def _grown(self, codes: Array, connectivity: Connectivity) -> Array:
        grown = codes
        for shift, can_rise, can_fall in self._shifts:
            source = grown if connectivity == "full" else codes
            grown = grown | (source & can_rise) << shift | (source & can_fall) >> shift
        return grown


def _bits(chosen: Array) -> np.uint32:
    return np.uint32((1 << np.flatnonzero(chosen)).sum())
