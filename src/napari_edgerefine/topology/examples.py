"""Training pairs: random crops of clean labels, with synthetic errors and loss weights."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_edgerefine.arrays import Array
from napari_edgerefine.metrics.centrelines import centrelines
from napari_edgerefine.topology.mistakes import faultless, simulate

CROP = {2: 96, 3: 40}
_FAULTLESS_SHARE = 0.12
_ONE_CLASS_SHARE = 0.3

# Each voxel has one role. Topology hangs on few of them, the centrelines of the objects and of
# the narrow gaps between objects, so those weigh most in the loss.
_BACKGROUND, _CHANNEL, _BODY, _CENTRELINE = range(4)
_WEIGHTS = np.array([1.0, 3.0, 1.2, 4.0], np.float32)


class Examples:
    """An endless source of (faulty map, label, weight), from labels in which 0 is background.

    Repair sees the foreground of all labels, or one class of a softmax. So where a crop holds
    several ids, it shows now all of them and now one.
    """

    def __init__(self, labels: Sequence[Array]) -> None:
        self.ndim = labels[0].ndim
        self.labels = [_padded(label, CROP[self.ndim]) for label in labels]
        self.roles = [_roles(label != 0) for label in self.labels]

    def batch(self, count: int, rng: Generator) -> Array:
        """An array of shape (3, count, 1, *crop): maps, labels and weights."""
        pairs = [self._example(rng) for _ in range(count)]
        return np.stack(pairs, axis=1, dtype=np.float32)[:, :, None]

    def _example(self, rng: Generator) -> Array:
        roles = self._crop(rng)
        label = roles >= _BODY
        if rng.random() < _FAULTLESS_SHARE:
            given = faultless(label, rng)
        else:
            given = simulate(label, roles == _CENTRELINE, self._crop(rng) >= _BODY, rng)
        return np.stack([given, label, _WEIGHTS[roles]])

    def _crop(self, rng: Generator) -> Array:
        """A flipped and transposed crop; in sparse labels, the first of a few that is not empty."""
        number, size = rng.integers(len(self.roles)), CROP[self.ndim]
        roles, labels = self.roles[number], self.labels[number]
        for _ in range(8):
            corner = rng.integers(np.subtract(roles.shape, size) + 1)
            box = tuple(slice(start, start + size) for start in corner)
            if (crop := roles[box]).any():
                break
        if labels.dtype != bool:
            ids = np.unique(labels[box][crop >= _BODY])
            if len(ids) > 1 and rng.random() < _ONE_CLASS_SHARE:
                crop = _roles(labels[box] == rng.choice(ids))
        flips = tuple(np.flatnonzero(rng.integers(2, size=self.ndim)).tolist())
        return np.ascontiguousarray(np.flip(crop, flips).transpose(rng.permutation(self.ndim)))


def loss_weights(label: Array) -> Array:
    """How much each voxel of a boolean label counts."""
    weights: Array = _WEIGHTS[_roles(label)]
    return weights


def _padded(label: Array, size: int) -> Array:
    return np.pad(label, [(0, max(size - length, 0)) for length in label.shape], "symmetric")


def _roles(label: Array) -> Array:
    closed = ndimage.minimum_filter(ndimage.maximum_filter(label, 7), 7)
    depth = ndimage.distance_transform_cdt(~label)
    roles = np.where(label, _BODY, _BACKGROUND).astype(np.uint8)
    roles[closed & ~label & (depth == ndimage.maximum_filter(depth, 3))] = _CHANNEL
    roles[centrelines(label)] = _CENTRELINE
    if label.ndim == 3:
        # A skeleton reduces a sheet to curves, so the middle of thin parts is added.
        depth = ndimage.distance_transform_cdt(label, "taxicab")
        roles[label & (depth <= 2) & (depth == ndimage.maximum_filter(depth, 3))] = _CENTRELINE
    return roles
