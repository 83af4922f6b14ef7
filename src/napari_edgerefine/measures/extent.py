"""The region of a field that is measured: drawn, or found from the sample's outline."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError

#: Bays narrower than this share of the sample's width are open pores, and wider ones are air.
BAY = 0.5
#: Pieces that the outline encloses apart from the sample are dust below this share of its size.
DUST = 0.05


@dataclass(frozen=True)
class Extent:
    """The phases as far as they are measured.

    A `region` that is `outlined` ends on the sample's own surface. The voxels there count with
    their solid share alone, so that the air beside them adds no pores.
    """

    labels: Array
    shares: Array
    region: Array | None = None
    outlined: bool = False

    def members(self, phase: int) -> Array:
        own: Array = self.labels == phase
        return own if self.region is None else own & self.region

    def share(self, phase: int) -> Array:
        share: Array = self.shares[phase]
        if self.region is None:
            return share
        counted: Array = share * (self._reach if phase else self.inside)
        return counted

    @cached_property
    def inside(self) -> Array | None:
        """Where an interface is one between phases of the sample, and not its outer surface."""
        if self.region is None or not self.outlined:
            return self.region
        inner: Array = self.region & (~grown(~self.region) | grown(self.members(0), corners=False))
        return inner

    @cached_property
    def border(self) -> Array:
        """The voxels with a face on the edge of the field or of the region."""
        border: Array = np.zeros(self.labels.shape, bool)
        if self.region is not None:
            border = grown(~self.region, corners=False)
        for axis, size in enumerate(border.shape):
            if size > 1:
                np.moveaxis(border, axis, 0)[[0, -1]] = True
        return border

    @cached_property
    def _reach(self) -> Array:
        assert self.region is not None
        return (
            self.region | grown(self.region & (self.labels > 0)) if self.outlined else self.region
        )


def grown(mask: Array, *, corners: bool = True) -> Array:
    """With the voxels that share a face with the mask, or even a corner."""
    wider = mask.copy()
    for axis in range(mask.ndim):
        source = np.moveaxis(wider.copy() if corners else mask, axis, 0)
        target = np.moveaxis(wider, axis, 0)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return wider


def without_holder(labels: Array) -> Array:
    """All phases above the lowest, bar a holder or padding around the sample.

    That is a phase which lines all four corners along some axis, while another fills the middle.
    """
    from scipy import ndimage

    solid: Array = labels > 0
    middle = labels[tuple(slice(size // 4, size - size // 4) for size in labels.shape)]
    main = 1 + np.bincount(middle.ravel(), minlength=2)[1:].argmax()
    for plane in combinations(range(labels.ndim), 2):
        corners = np.moveaxis(labels, plane, (0, 1))[np.ix_((0, -1), (0, -1))].reshape(4, -1)
        phase = np.bincount(corners.ravel()).argmax()
        if phase not in (0, main) and (corners == phase).mean(axis=1).min() > 0.5:
            ids, _ = ndimage.label(labels == phase, np.ones((3,) * labels.ndim))
            outer = np.moveaxis(ids, plane, (0, 1))[np.ix_((0, -1), (0, -1))]
            solid &= ~np.isin(ids, outer[outer > 0])
    return solid


def sample_outline(solid: Array, spacing: tuple[float, ...]) -> Array:
    """The solid with its pores, open ones too: what a large ball from outside cannot reach."""
    from scipy import ndimage

    from napari_edgerefine.measures.hull import closed

    if not solid.any():
        raise InputError("Nothing was found whose outline could be the region. Draw one instead.")
    ids, _ = ndimage.label(solid, np.ones((3,) * solid.ndim))
    sizes = np.bincount(ids.ravel())
    sizes[0] = 0
    # Specks in the air would stretch the outline. Those within it come back.
    order = np.sort(sizes)
    smallest = order[np.searchsorted(np.cumsum(order), DUST * order.sum())]
    main = (sizes >= smallest)[ids]
    (box,) = ndimage.find_objects(main.view(np.uint8))
    widths = [(cut.stop - cut.start) * side for cut, side in zip(box, spacing, strict=True)]
    return closed(main, BAY / 2 * float(np.median(widths)), spacing)
