"""Links along the faint traces of an image.

A cut at 0.5 keeps each voxel that is likely by itself. A thin link needs all its voxels at once,
so the cut loses far more links than it invents. The limits were chosen on procedural labels.
"""

import numpy as np
from scipy import ndimage

from napari_edgerefine.arrays import Array
from napari_edgerefine.metrics.betti import parts_holding
from napari_edgerefine.topology.changes import critical_voxels

_TRACE = 0.06
# A link may close a loop only around this many voxels that show next to no trace.
_SMALLEST_HOLE, _NO_TRACE = 10, 0.3 * _TRACE
_SURROUNDINGS = 8.0
_LEVELS = 4


def faint_links(given: Array, answer: Array) -> Array:
    """Lines one voxel wide that join parts of `answer > 0.5` along an unbroken trace."""
    mask = answer > 0.5
    trace = np.sqrt(answer * _above_clutter(given, mask))
    wide = mask | (trace > _TRACE)
    wide |= ~parts_holding(~wide, trace < _NO_TRACE, "face", _SMALLEST_HOLE)
    wide &= mask | parts_holding(~mask, ~wide, "face")
    wide = parts_holding(wide, mask, "full")
    # Thinning the faintest voxels first leaves the crest of each trace.
    for level in np.geomspace(_TRACE, 0.5, _LEVELS + 1)[1:]:
        crest = mask | (wide & (trace > level))
        wide = crest | critical_voxels(wide, crest)
    return critical_voxels(wide, mask)


def _above_clutter(given: Array, mask: Array) -> Array:
    """By how much the map exceeds twice its mean over the open ground nearby."""
    smooth = ndimage.gaussian_filter(given, 1.0)
    ground = (~ndimage.maximum_filter(mask, 5)).astype(np.float32)
    total, area = (ndimage.gaussian_filter(x, _SURROUNDINGS) for x in (smooth * ground, ground))
    excess: Array = (smooth - 2 * total / area.clip(min=1e-6)).clip(min=0)
    return excess
