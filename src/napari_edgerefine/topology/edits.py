"""The difference between two masks, as edits that can be made or left in any combination.

An edit has a core, the few voxels that change the topology, and a body that only shapes it. No two
edits touch, and moved edges touch no core, so what one edit does never depends on another.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy import ndimage, spatial

from napari_edgerefine.arrays import Array
from napari_edgerefine.metrics.betti import components, euler_characteristic, parts_holding
from napari_edgerefine.progress import checkpoint
from napari_edgerefine.topology.changes import critical_voxels

_SUPPORT_LEVELS = (0.15, 0.4, 0.7, 0.9)
# How far a body reaches from its core, in the network's voxels.
_REACH = 6.0


class Kind(StrEnum):
    JOIN = "join"
    FILL = "fill"
    NEW = "new object"
    REMOVAL = "removal"
    CUT = "cut"
    HOLE = "new hole"

    @property
    def adds(self) -> bool:
        return self in (Kind.JOIN, Kind.FILL, Kind.NEW)


@dataclass(frozen=True, eq=False)
class Edit:
    """`core` and `ends`, the foreground that the core touches, are flat indices."""

    kind: Kind
    core: Array
    ends: Array


def deformed(mask: Array, goal: Array) -> Array:
    """As near to `goal` as the topology of `mask` allows."""
    near: Array = goal ^ critical_voxels(mask, goal)
    return near


def cores(before: Array, after: Array, answer: Array) -> Array:
    """The fewest voxels to flip for the topology of `after`, where `answer` supports them most."""
    support = np.where(before, 1 - answer, answer)
    for level in _SUPPORT_LEVELS:
        after = deformed(after, np.where(support > level, after, before))
    return critical_voxels(after, before)


def find_edits(before: Array, flipped: Array) -> list[Edit]:
    """One edit for each connected part of `flipped`."""
    parts, edits = components(flipped)[0], []
    around = np.ones((3,) * before.ndim, bool)
    for number, tight in enumerate(ndimage.find_objects(parts), 1):
        checkpoint()
        box = tuple(slice(max(cut.start - 1, 0), cut.stop + 1) for cut in tight)
        core, old = parts[box] == number, before[box]
        ends = ndimage.binary_dilation(core, around) & ~core & old
        rise = euler_characteristic(old ^ core) - euler_characteristic(old)
        if old[core].mean() < 0.5:
            kind = Kind.NEW if not ends.any() else Kind.FILL if rise > 0 else Kind.JOIN
        else:
            kind = Kind.REMOVAL if not ends.any() else Kind.HOLE if rise < 0 else Kind.CUT
        corner = [cut.start for cut in box]
        places = (tuple((np.argwhere(part) + corner).T) for part in (core, ends))
        flat = (np.asarray(np.ravel_multi_index(at, before.shape)) for at in places)
        edits.append(Edit(kind, *flat))
    return edits


def owners(edits: list[Edit], base: Array, goal: Array, zoom: tuple[float, ...]) -> Array:
    """Per voxel, the edit that flips it, from 1. Bodies take what `goal` has near their cores."""
    owner = np.zeros(base.shape, np.int32)
    for number, edit in enumerate(edits, 1):
        owner.flat[edit.core] = number
    if not edits:
        return owner
    core = owner > 0
    for side in (base, ~base):
        if (core & side).any():
            free = (goal != base) & side & ~core
            tree = spatial.KDTree(np.argwhere(core & side) * zoom)
            nearest = tree.query(np.argwhere(free) * zoom, distance_upper_bound=_REACH)[1]
            owner[free] = np.append(owner[core & side], 0)[nearest]
    lowest = ndimage.minimum_filter(np.where(owner, owner, len(edits)), 3)
    body = (owner > 0) & ~core & (lowest == ndimage.maximum_filter(owner, 3))
    body &= parts_holding(body | core, core, "full")
    owner[deformed(base ^ core, base ^ core ^ body) == base] = 0
    return owner
