"""Classes and instance ids, which keep their numbers while their foreground changes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, spatial
from skimage import measure

from napari_edgerefine.arrays import Array, Region, field_shape, finite_array
from napari_edgerefine.errors import InputError
from napari_edgerefine.metrics.betti import components
from napari_edgerefine.topology.edits import Edit
from napari_edgerefine.topology.probability import is_stored_probability

_FEWEST_IDS = 8
# The pieces of one value in a grey image or a stored probability map are smaller on average.
_SMALLEST_PIECES = 3


@dataclass(frozen=True, eq=False)
class Labels:
    values: Array
    background: int

    @classmethod
    def read(cls, values: ArrayLike, background: int | None = None) -> "Labels":
        array = np.array(values, order="C")
        field_shape(array.shape)
        if array.dtype.kind not in "ui":
            finite = finite_array(array, "label image")
            if (finite != np.rint(finite)).any():
                raise InputError("Only labels have a background value; these are no whole numbers.")
            array = array.astype(np.uint8 if array.dtype.kind == "b" else np.int64)
        if background is None and array.all() and array.min() != array.max():
            found = ", ".join(map(str, np.unique(array)[:6]))
            raise InputError(
                f"The labels ({found}) hold no 0, so it is unclear which of them is the "
                "background. Name it."
            )
        if background and not (array == background).any():
            raise InputError(f"No voxel has the background's label, {background}.")
        return cls(array.astype(array.dtype.newbyteorder("="), copy=False), background or 0)

    @cached_property
    def mask(self) -> Array:
        mask: Array = self.values != self.background
        return mask

    def on(self, mask: Array, region: Region | None = None) -> Array:
        """The labels of a changed foreground, or of a region of it. Gains take the nearest id."""
        region = region or (slice(0, None),) * mask.ndim
        result = self.values[region].copy()
        result[~mask] = self.background
        added = np.unravel_index(np.flatnonzero(mask & ~self.mask[region]), mask.shape)
        if added[0].size and self.count:
            tree, ids = self._outline
            result[added] = ids[tree.query(np.transpose(added) + [cut.start for cut in region])[1]]
        return result

    def are_harmed_by(self, edit: Edit) -> bool:
        """Whether it could wipe out an id, or fuses objects whose ids say that they are two."""
        if edit.kind.adds:
            return len(np.unique(self.values.flat[edit.ends])) > 1 and not self._are_segments
        return not self._anchors.isdisjoint(edit.core.tolist())

    @cached_property
    def count(self) -> int:
        return len(np.unique(self.values[self.mask]))

    @cached_property
    def are_instances(self) -> bool:
        """Whether the ids name single objects, so that one id in two pieces is a fault."""
        return bool(self.count >= _FEWEST_IDS and self._pieces.max() <= 1.25 * self.count)

    @cached_property
    def _are_segments(self) -> bool:
        """Whether the ids divide connected structures, as the named parts of a vessel tree do."""
        objects = components(self.mask)[0][self.mask].astype(np.int64)
        ids = np.unique(self.values[self.mask], return_inverse=True)[1]
        objects, ids = np.divmod(np.unique(objects * self.count + ids), max(self.count, 1))
        return len(np.unique(ids[np.bincount(objects)[objects] > 1])) > self.count / 2

    @cached_property
    def _anchors(self) -> set[int]:
        """The flat index of one voxel in the largest piece of each id."""
        voxels = np.flatnonzero(self.mask)
        _, first, sizes = np.unique(self._pieces[self.mask], return_index=True, return_counts=True)
        first = voxels[first[np.argsort(-sizes, kind="stable")]]
        return set(first[np.unique(self.values.flat[first], return_index=True)[1]].tolist())

    @cached_property
    def _pieces(self) -> Array:
        pieces: Array = measure.label(self.values, background=self.background)
        return pieces

    @cached_property
    def _outline(self) -> tuple[spatial.KDTree, Array]:
        outline = self.mask & ~ndimage.binary_erosion(self.mask)
        return spatial.KDTree(np.argwhere(outline)), self.values[outline]


def are_labels(values: ArrayLike) -> bool:
    """Whether an array holds classes or ids, and not a mask or probabilities stored as integers."""
    array = np.asarray(values)
    if array.ndim not in (2, 3) or array.dtype.kind not in "uif" or not array.size:
        return False
    if not 1 < array.max() < np.inf or (array.dtype.kind == "f" and (array % 1).any()):
        return False
    pieces = measure.label(array.astype(np.int64)).max()
    if is_stored_probability(array):
        ids = len(np.unique(array))
        if ids < _FEWEST_IDS or pieces > 2 * ids:
            return False
    return bool(np.count_nonzero(array) >= _SMALLEST_PIECES * pieces)
