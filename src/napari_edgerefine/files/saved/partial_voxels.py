"""Shares for a run of format 1, which saved none, read from the values along its edges."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError

# Just under a half, so that the contour at one half always encloses a labelled voxel.
_LARGEST_SHARE = 0.499


@dataclass(frozen=True)
class Mixture:
    """Every voxel as its own phase, less a `share` that belongs to the voxel `partner`.

    `partner` is the flat index of a neighbour in the phase towards which the value leans.
    """

    share: Array
    partner: Array

    def filling(self, owners: Array, owner: int, box: tuple[slice, ...]) -> Array:
        """The part of each voxel in `box` that is filled by the voxels where `owners == owner`."""
        share = self.share[box]
        given = owners.ravel()[self.partner[box]] == owner
        filled: Array = (owners[box] == owner) * (1 - share) + given * share
        return filled


def mixture(
    candidate: Array, labels: Array, values: Sequence[float], free_phases: Collection[int] = ()
) -> Mixture:
    """A value between those of two touching phases is a mix of both, in proportion.

    A free phase has no single value, so the value of its nearest inner voxel stands in.
    """
    if candidate.shape != labels.shape or labels.min() < 0 or labels.max() >= len(values):
        raise InputError("The labels do not match the candidate and its phase values.")
    plateau = np.asarray(values, dtype=float)[labels]
    for phase in free_phases:
        inner = ndimage.binary_erosion(labels == phase, border_value=1)
        if inner.any():
            nearest = ndimage.distance_transform_edt(
                ~inner, return_distances=False, return_indices=True
            )
            plateau = np.where(labels == phase, candidate[tuple(nearest)], plateau)
    edge = np.nonzero(ndimage.maximum_filter(labels, 3) != ndimage.minimum_filter(labels, 3))
    lean = candidate[edge] - plateau[edge]
    partners = np.ravel_multi_index(edge, labels.shape)
    steps = np.zeros(len(lean))
    # Face neighbours come first, and win ties.
    for offset in sorted(np.ndindex((3,) * labels.ndim), key=lambda o: -o.count(1)):
        moved = tuple(index + move - 1 for index, move in zip(edge, offset, strict=True))
        there = np.ravel_multi_index(moved, labels.shape, mode="clip")
        step = plateau.ravel()[there] - plateau[edge]
        better = (labels.ravel()[there] != labels[edge]) & (step * lean > steps * lean)
        partners[better], steps[better] = there[better], step[better]
    share = np.zeros(labels.shape, dtype=np.float32)
    share[edge] = np.minimum(lean / np.where(steps == 0, np.inf, steps), _LARGEST_SHARE)
    partner = np.zeros(labels.shape, dtype=np.min_scalar_type(labels.size))
    partner[edge] = partners
    return Mixture(share, partner)
