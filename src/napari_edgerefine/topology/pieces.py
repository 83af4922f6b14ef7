"""The connected pieces of a map, and which of them look like objects in their own right."""

import math
from functools import cached_property

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.metrics.betti import components
from napari_edgerefine.topology.probability import SURE

_CLEAR_PEAK = 0.8
# A convex piece fills about all of the ellipsoid that has its second moments.
_CONVEX = 0.75
_FEWEST_PEERS, _PEER_FACTOR = 4, 1.8


class Pieces:
    """Arrays have one entry per piece, after one for the background. `numbers` is per voxel.

    A piece of up to `speck` voxels is too small to have a shape.
    """

    def __init__(self, given: Array, speck: float) -> None:
        self.mask, self.speck = given > 0.5, speck
        self.numbers, count = components(self.mask)
        self._owners, self._places = self.numbers[self.mask], np.argwhere(self.mask)
        self.sizes = np.bincount(self._owners, minlength=count + 1)
        self.clear = self._sum(given[self.mask] > _CLEAR_PEAK) > 0
        self._sure = self._sum(given[self.mask] >= 1 - SURE) > 0
        long = np.greater(given.shape, 2)
        outermost = (self._places == 0) | (self._places == np.subtract(given.shape, 1))
        self.cut_off = self._sum((outermost & long).any(axis=1)) > 0

    @cached_property
    def convex(self) -> Array:
        ndim, sizes = self.mask.ndim, np.maximum(self.sizes, 1)
        centres = np.transpose([self._sum(axis) / sizes for axis in self._places.T])
        offsets = (self._places - centres[self._owners]).T
        moments = np.array([[self._sum(a * b) / sizes for a in offsets] for b in offsets])
        spread = np.linalg.det(moments.T + np.eye(ndim) / 12)
        ball = math.pi ** (ndim / 2) / math.gamma(ndim / 2 + 1) * (ndim + 2) ** (ndim / 2)
        convex: Array = self.sizes > _CONVEX * ball * np.sqrt(spread)
        return convex

    @cached_property
    def typical(self) -> Array:
        """Members of a population of like size. Fragments come in all sizes, most of them small."""
        members = self.clear & (self.sizes > self.speck / 2)
        typical = np.zeros_like(members)
        for among, share in ((members & self.convex, 0.5), (members & ~self.cut_off, 0.8)):
            sizes = np.sort(self.sizes[among])
            bounds = np.searchsorted(sizes, np.outer(sizes, [1 / _PEER_FACTOR, _PEER_FACTOR]))
            peers = np.diff(bounds).max(initial=0)
            if peers >= max(_FEWEST_PEERS, share * np.count_nonzero(self.sizes[~self.cut_off])):
                typical |= among | members & (self.sizes <= _PEER_FACTOR * np.median(sizes))
        return typical

    @cached_property
    def sure_population(self) -> Array:
        """The typical pieces, if the map is sure of nearly all pieces. False blobs vary."""
        sure: Array = self.typical & (self._sure[1:].sum() >= 0.8 * len(self.sizes[1:]))
        return sure

    @cached_property
    def whole(self) -> Array:
        """Pieces that need no damage to explain where they end."""
        whole: Array = self.typical | (self.convex & ~self.cut_off)
        return whole

    def _sum(self, values: Array) -> Array:
        return np.bincount(self._owners, values, len(self.sizes))
