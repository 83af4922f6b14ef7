"""Where two masks differ, and which of the differences change the topology."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.metrics.betti import binary_mask, components
from napari_edgerefine.topology.neighbourhoods import Neighbourhoods

# How far a mark spreads from the voxels that decide the topology, so that it can be seen.
_MARK_REACH = 4


class Mark(IntEnum):
    JOIN = 1
    REMOVAL = 2
    GROWN = 3
    TRIMMED = 4


@dataclass(frozen=True)
class Changes:
    """`marks` holds a `Mark` wherever the masks differ. `joins` and `removals` are positions.

    A join bridges a gap, closes a hole or adds an object. A removal deletes an object, cuts a link
    or opens a hole. Grown and trimmed voxels only move an edge.
    """

    marks: Array
    joins: Array
    removals: Array


def find_changes(before: ArrayLike, after: ArrayLike) -> Changes:
    """Every difference between two masks, under full connectivity."""
    old, new = binary_mask(before), binary_mask(after)
    if old.shape != new.shape:
        raise InputError(f"The masks have shapes {old.shape} and {new.shape}; give equal shapes.")
    critical = critical_voxels(old, new)
    marks, places = np.zeros(old.shape, np.uint8), []
    for changed, event, edge in (
        (new & ~old, Mark.JOIN, Mark.GROWN),
        (old & ~new, Mark.REMOVAL, Mark.TRIMMED),
    ):
        deciding = critical & changed
        around = np.ones((3,) * old.ndim, bool)
        marks[changed] = edge
        marks[ndimage.binary_dilation(deciding, around, _MARK_REACH, changed)] = event
        events = components(deciding)[0][deciding]
        places.append(np.argwhere(deciding)[np.unique(events, return_index=True)[1]])
    return Changes(marks, *places)


def critical_voxels(old: Array, new: Array) -> Array:
    """What still differs once `old` is deformed as near to `new` as its topology allows.

    Voxels are flipped while they are simple: they touch one object part and one background part.
    """
    current, goal = np.ascontiguousarray(np.pad(old, 1)), np.pad(new, 1)
    around = Neighbourhoods(current.shape)
    groups, flipped = around.apart(current != goal), True
    while flipped:
        flipped = False
        for number, group in enumerate(groups):
            codes = around.codes(current, group)
            simple = (around.parts(codes, "full") == 1) & (around.parts(~codes, "face") == 1)
            current.flat[group[simple]] ^= True
            groups[number] = group[~simple]
            flipped |= bool(simple.any())
    critical: Array = (current != goal)[(slice(1, -1),) * old.ndim]
    return critical
