"""Where two masks differ, and which of the differences change the topology."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.metrics.betti import binary_mask, components

# How far a mark spreads from the voxels that decide the topology, so that it can be seen.
_MARK_REACH = 4
_CHUNK = 2**17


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

    Voxels are flipped while they are simple. Those of one parity along every axis are never
    neighbours, so they can be flipped together.
    """
    current, goal = np.pad(old, 1), np.pad(new, 1)
    places = np.argwhere(current != goal)
    parity = (places % 2) @ (2 ** np.arange(old.ndim))
    groups = [places[parity == group] for group in range(2**old.ndim)]
    windows = np.lib.stride_tricks.sliding_window_view(current, (3,) * old.ndim)
    flipped = True
    while flipped:
        flipped = False
        for number, group in enumerate(groups):
            chunks = np.array_split(group, len(group) // _CHUNK + 1)
            simple = np.concatenate([_are_simple(windows[tuple(part.T - 1)]) for part in chunks])
            current[tuple(group[simple].T)] ^= True
            groups[number] = group[~simple]
            flipped |= bool(simple.any())
    critical: Array = (current != goal)[(slice(1, -1),) * old.ndim]
    return critical


def _are_simple(windows: Array) -> Array:
    """Bertrand and Malandain's test: the centre touches one object and one background part."""
    ndim = windows.ndim - 1
    faces, edges, corners = (ndimage.generate_binary_structure(ndim, n) for n in (1, 2, 3))
    simple = np.asarray(windows.any(axis=tuple(range(1, ndim + 1))))
    simple[simple] = _one_part(windows[simple], corners)
    simple[simple] = _one_part(~windows[simple] & edges, faces)
    return simple


def _one_part(windows: Array, neighbours: Array) -> Array:
    """Whether, without the centre, exactly one connected part holds `neighbours` of it."""
    np.moveaxis(windows, 0, -1)[(1,) * neighbours.ndim] = False
    structure = np.pad(neighbours[None], [(1, 1)] + [(0, 0)] * neighbours.ndim)
    touching = ndimage.label(windows, structure)[0][:, neighbours]
    last = touching.max(axis=1, keepdims=True)
    single: Array = (last[:, 0] > 0) & ((touching == last) | (touching == 0)).all(axis=1)
    return single
