"""Telling a clean mask from a damaged one.

A mask has no faint traces, and the network would also fill its true hollows and join objects that
nearly touch. So only two kinds of edit count as signs of damage: dropping specks, and closing gaps
in which a tube or a wall goes on. The limits were chosen on procedural labels.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import ndimage

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.metrics.betti import components
from napari_edgerefine.topology.changes import critical_voxels
from napari_edgerefine.topology.probability import is_binary

FEWEST_SPECKS = 3
#: One gap of which the network is sure shows damage, and so do two likely ones.
SURE_GAP, LIKELY_GAP = {2: 0.97, 3: 0.9}, 0.8
#: A neck between two bodies is thinner than they are by more than this factor.
NECK = 1.6
#: A filled hollow has less than this share of its surface in the open.
HOLLOW = 0.2
_NEARBY = 5


def is_clean_mask(given: Array, answer: Array) -> bool:
    """Whether `given` holds only 0 and 1, and the network's `answer` shows no damage in it."""
    if not is_binary(given):
        return False
    mask = given == 1
    if _specks(mask, answer) >= FEWEST_SPECKS:
        return False
    gaps = list(islice(_gap_confidences(mask, answer), 2))
    return len(gaps) < 2 and all(gap <= SURE_GAP[mask.ndim] for gap in gaps)


def _specks(mask: Array, answer: Array) -> int:
    """Lone voxels, and tiny objects that the network drops, unless the border may have cut them."""
    objects = components(mask)[0][mask]
    sizes, kept, cut = (
        np.bincount(objects, weights)
        for weights in (None, answer[mask] > 0.5, _border(mask.shape)[mask])
    )
    specks = (sizes == 1) | ((sizes > 0) & (sizes <= 2**mask.ndim) & (kept == 0))
    return int(np.count_nonzero(specks & (cut == 0)))


def _gap_confidences(mask: Array, answer: Array) -> Iterator[float]:
    """The network's highest answer in each likely gap."""
    closed = mask | (answer > 0.5)
    additions, _ = components(closed & ~mask)
    likely = np.unique(additions[answer > LIKELY_GAP])
    boxes = ndimage.find_objects(additions)
    for number in np.intersect1d(likely, additions[critical_voxels(mask, closed)]):
        box = tuple(
            slice(max(cut.start - 2 * _NEARBY, 0), cut.stop + 2 * _NEARBY)
            for cut in boxes[number - 1]
        )
        addition = additions[box] == number
        if _goes_on(addition, closed[box]):
            yield float(answer[box][addition].max())


def _border(shape: Shape) -> Array:
    """The outermost voxels, along the axes that have any others."""
    inner = np.zeros(shape, bool)
    inner[tuple(slice(1, -1) if size > 2 else slice(None) for size in shape)] = True
    return ~inner


def _goes_on(addition: Array, closed: Array) -> bool:
    """Whether an addition is about as thick as what it joins, and lies in the open."""
    rim = ndimage.binary_dilation(addition) & ~addition
    if np.count_nonzero(rim & ~closed) <= HOLLOW * np.count_nonzero(rim):
        return False
    depth = ndimage.distance_transform_edt(closed)
    nearby = ndimage.maximum_filter(addition, 2 * _NEARBY + 1)
    return bool(depth[nearby].max() < NECK * depth[addition].max())
