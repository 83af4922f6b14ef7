"""What the input is sure of is changed only on evidence.

The network alone is no evidence: it would also join rods that lie end to end, drop small objects
and fill true hollows. Evidence is an image that agrees, one instance id in two pieces, or damage
that shows in the map as a whole. The limits were chosen on procedural labels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from scipy import ndimage

from napari_edgerefine.arrays import Array
from napari_edgerefine.topology.edits import Edit, Kind
from napari_edgerefine.topology.labels import Labels
from napari_edgerefine.topology.pieces import Pieces
from napari_edgerefine.topology.probability import SURE

_FEWEST_SIGNS, _SHARE_OF_SIGNS = 3, 0.25
_SURE_ANSWER, _LIKELY_GAP = 0.9, 0.7
# The contrasts at which an image shows a structure, and shows none.
_SHOWN, _BLANK = 0.6, 0.15
# A neck between two bodies is thinner than they are by more than this factor.
_NECK = 1.6
# A filled hollow has less than this share of its surface in the open.
_HOLLOW = 0.2
_NEARBY = 5


@dataclass(frozen=True, eq=False)
class Trust:
    """Judges the edits of one map. `after` is the mask that the network would make of it."""

    given: Array
    answer: Array
    after: Array
    pieces: Pieces
    edits: Sequence[Edit]
    has_lost_slices: bool
    contrast: Array | None
    labels: Labels | None

    def allows(self, edit: Edit) -> bool:
        if self._image_agrees(edit) or self._mends_an_instance(edit):
            return True
        if self._spoils_objects(edit) and not (edit.kind is Kind.REMOVAL and self._littered):
            return False
        if not self._is_sure(edit):
            return True
        if edit.kind in (Kind.REMOVAL, Kind.FILL) and len(edit.core) > self.pieces.speck:
            return self._speckled and len(edit.core) <= 8 * self.pieces.speck
        return self.damaged

    @cached_property
    def damaged(self) -> bool:
        """Whether the map has lost slices, specks, doubtful faults, or gaps in tubes and walls."""
        if self.has_lost_slices or self._speckled:
            return True
        edits = [edit for edit in self.edits if not self._spoils_objects(edit)]
        if sum(not self._is_sure(edit) for edit in edits) >= _FEWEST_SIGNS:
            return True
        # In a fine porous solid the network finds a gap now and then among many other edits.
        needed = max(_FEWEST_SIGNS, math.ceil(_SHARE_OF_SIGNS * len(self.edits)))
        return len(list(islice(filter(self._is_gap, edits), needed))) == needed

    @cached_property
    def _littered(self) -> bool:
        """Whether the like objects are a small part of a damaged map, as false blobs are."""
        sizes = self.pieces.sizes
        return bool(sizes[self.pieces.typical].sum() < 0.25 * sizes.sum() and self.damaged)

    @cached_property
    def _speckled(self) -> bool:
        """Whether lone voxels far outnumber the slightly larger pieces, beside real structures."""
        sizes, speck = self.pieces.sizes[~self.pieces.cut_off], self.pieces.speck
        larger = int(np.count_nonzero((sizes > 2) & (sizes <= speck)))
        needed = max(_FEWEST_SIGNS + larger, _SHARE_OF_SIGNS * len(sizes))
        return bool(np.count_nonzero(sizes == 1) >= needed and self.pieces.sizes.max() > 8 * speck)

    def _is_sure(self, edit: Edit) -> bool:
        doubt = 0.5 - np.abs(self.given.flat[edit.core] - 0.5)
        # On a coarser grid the network cannot judge small objects, so their peak must do.
        unseen = 2**self.given.ndim < self.pieces.speck >= edit.core.size / 2
        anywhere = unseen or edit.kind in (Kind.JOIN, Kind.CUT)
        return bool((doubt.min() if anywhere else doubt.mean()) <= SURE)

    def _spoils_objects(self, edit: Edit) -> bool:
        """Whether it removes or fuses members of a population."""
        if edit.kind is Kind.REMOVAL:
            return bool(self.pieces.sure_population[self.pieces.numbers.flat[edit.core]].any())
        met = self._met(edit)
        if edit.kind is not Kind.JOIN or len(met) < 2:
            return False
        members = int(self.pieces.typical[met].sum())
        return members > 1 or bool(members and self.pieces.convex[met].all())

    def _is_gap(self, edit: Edit) -> bool:
        if edit.kind is not Kind.JOIN or self.pieces.convex[self._met(edit)].all():
            return False
        if self.answer.flat[edit.core].mean() < _LIKELY_GAP:
            return False
        places = np.unravel_index(edit.core, self.given.shape)
        box = tuple(
            slice(max(at.min() - 2 * _NEARBY, 0), at.max() + 2 * _NEARBY + 1) for at in places
        )
        core = np.zeros_like(self.after[box])
        core[tuple(at - cut.start for at, cut in zip(places, box, strict=True))] = True
        added = self.after[box] & ~self.pieces.mask[box]
        bridge = ndimage.binary_dilation(core, iterations=_NEARBY, mask=added)
        return _goes_on(bridge, self.after[box] | self.pieces.mask[box])

    def _image_agrees(self, edit: Edit) -> bool:
        if self.contrast is None:
            return False
        # Blur alone lights up a narrower gap or a smaller hole, and dims a smaller object.
        across = edit.kind in (Kind.JOIN, Kind.CUT)
        if edit.core.size <= self.pieces.speck ** (1 / self.given.ndim if across else 1):
            return False
        answer, contrast = self.answer.flat[edit.core], self.contrast.flat[edit.core].mean()
        if edit.kind.adds:
            return bool(answer.min() > _SURE_ANSWER and contrast > _SHOWN)
        return bool(answer.mean() < 1 - _SURE_ANSWER and contrast < _BLANK)

    def _mends_an_instance(self, edit: Edit) -> bool:
        if self.labels is None or edit.kind is not Kind.JOIN or len(self._met(edit)) < 2:
            return False
        return self.labels.are_instances and np.ptp(self.labels.values.flat[edit.ends]) == 0

    def _met(self, edit: Edit) -> Array:
        return np.unique(self.pieces.numbers.flat[edit.ends])


def _goes_on(bridge: Array, closed: Array) -> bool:
    """Whether a bridge is about as thick as what it joins, and lies in the open."""
    rim = ndimage.binary_dilation(bridge) & ~bridge
    if np.count_nonzero(rim & ~closed) <= _HOLLOW * np.count_nonzero(rim):
        return False
    depth = ndimage.distance_transform_edt(closed)
    nearby = ndimage.maximum_filter(bridge, 2 * _NEARBY + 1)
    return bool(depth[nearby].max() < _NECK * depth[bridge].max())
