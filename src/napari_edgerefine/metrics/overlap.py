"""Agreement between two masks."""

import math

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.metrics.pairs import pair


def iou(mask: ArrayLike, truth: ArrayLike) -> float:
    """Intersection over union; 1 if both are empty."""
    hits, extra, missed, _ = _counts(mask, truth)
    return hits / (hits + extra + missed) if extra + missed else 1.0


def dice(mask: ArrayLike, truth: ArrayLike) -> float:
    """Twice the intersection over the summed sizes; 1 if both are empty."""
    hits, extra, missed, _ = _counts(mask, truth)
    return 2 * hits / (2 * hits + extra + missed) if extra + missed else 1.0


def mcc(mask: ArrayLike, truth: ArrayLike) -> float:
    """The Matthews correlation; 0 if either mask is uniform."""
    hits, extra, missed, rest = _counts(mask, truth)
    margins = (hits + extra) * (hits + missed) * (rest + extra) * (rest + missed)
    return (hits * rest - extra * missed) / math.sqrt(margins) if margins else 0.0


def volume_matched_iou(field: ArrayLike, truth: ArrayLike) -> float:
    """The IoU of a mask with as many of the field's highest voxels: shape, whatever the contrast.

    Voxels that tie at the cut count in proportion, so their order does not matter.
    """
    values, wanted = pair(field, truth)
    inside: Array = wanted != 0
    volume = int(np.count_nonzero(inside))
    if not volume:
        return 1.0
    cut = np.partition(values, values.size - volume, axis=None)[values.size - volume]
    above, tied = values > cut, values == cut
    hits = np.count_nonzero(inside & above) + (volume - above.sum()) * inside[tied].mean()
    return float(hits / (2 * volume - hits))


def _counts(mask: ArrayLike, truth: ArrayLike) -> tuple[int, int, int, int]:
    found, wanted = pair(mask, truth)
    hits = int(np.count_nonzero(np.logical_and(found, wanted)))
    extra, missed = (int(np.count_nonzero(side)) - hits for side in (found, wanted))
    return hits, extra, missed, found.size - hits - extra - missed
