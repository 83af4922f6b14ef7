"""Thresholds that split a field's values into phases."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, finite_array
from napari_edgerefine.errors import InputError

_BINS = 512
# Fields with more voxels are judged from a sample of about this many.
_SAMPLE = 2**21
# Up to this share of the voxels, at either end, can be outliers.
_RARE = 2e-4


@dataclass(frozen=True)
class Histogram:
    """Counts per bin, with one more edge than counts."""

    counts: Array
    edges: Array

    @classmethod
    def of(cls, field: ArrayLike) -> "Histogram":
        """The histogram of a field, in which far outliers count as the nearest ordinary value."""
        return cls.of_sorted(sorted_values(field))

    @classmethod
    def of_sorted(cls, values: Array) -> "Histogram":
        edges = np.linspace(values[0], values[-1], _BINS + 1)
        # Nudged, so that rounding cannot move values that lie on an edge, as integers do.
        inner = np.searchsorted(values, edges[1:-1] - 1e-3 * (edges[1] - edges[0]))
        return cls(np.diff(inner, prepend=0, append=values.size), edges)


def sorted_values(field: ArrayLike) -> Array:
    """A field's values in ascending order, as float64, with far outliers pulled in."""
    array = np.asarray(field)
    if array.size > 2 * _SAMPLE:
        array = array[_lattice(array.shape)]
    values = np.sort(finite_array(array, "field"), axis=None).astype(float)
    if values[0] == values[-1]:
        raise InputError(
            f"The field is constant ({values[0]:g} everywhere), so it has no phases to separate. "
            "Pick a layer with structure."
        )
    rare = min(max(int(_RARE * values.size), 5), values.size // 100)
    return -_without_high_outliers(-_without_high_outliers(values, rare)[::-1], rare)[::-1]


def _lattice(shape: tuple[int, ...]) -> tuple[Array, ...]:
    """Indices spread over each axis, and symmetric, so that flips draw the same values."""
    share = (_SAMPLE / math.prod(shape)) ** (1 / sum(size > 1 for size in shape))
    halves = [np.arange(0, size / 2, 1 / share).astype(int) for size in shape]
    return np.ix_(*(np.union1d(h, size - 1 - h) for h, size in zip(halves, shape, strict=True)))


def _without_high_outliers(values: Array, rare: int) -> Array:
    """Clip the highest few values where a gap as wide as the whole bulk parts them from it."""
    top = values[values.size - 1 - rare :]
    bulk = top[:-1] - values[rare]
    apart = (np.diff(top) > bulk) & (bulk > 0)
    return np.minimum(values, top[apart.argmax()]) if apart.any() else values


def multi_otsu(field: ArrayLike | Histogram, classes: int = 2) -> tuple[float, ...]:
    """The `classes − 1` thresholds with the least variance within classes.

    This is k-means on the histogram, solved exactly by dynamic programming. A threshold that falls
    in an empty stretch is centred in it.
    """
    histogram = field if isinstance(field, Histogram) else Histogram.of(field)
    filled = np.flatnonzero(histogram.counts)
    if not 2 <= classes <= filled.size:
        raise InputError(
            f"The field has {filled.size} distinct levels, which cannot fill {classes} phases. "
            "Ask for at least two phases, and no more than the field shows."
        )
    edges = np.asarray(histogram.edges, dtype=float)
    counts = np.asarray(histogram.counts, dtype=float)[filled]
    centres = (edges[filled] + edges[filled + 1] - 2 * edges[0]) / (edges[-1] - edges[0])
    weight, moment = (np.append(0, np.cumsum(part)) for part in (counts, counts * centres))
    # gain[j, i] belongs to the class of filled bins i to j − 1; the best split has the most gain.
    sizes = np.subtract.outer(weight, weight)
    gain = np.full(sizes.shape, -np.inf)
    np.divide(np.subtract.outer(moment, moment) ** 2, sizes, out=gain, where=sizes > 0)
    best, starts = gain[:, 0], []
    for _ in range(classes - 1):
        totals = gain + best
        starts.append(totals.argmax(axis=1))
        best = totals.max(axis=1)
    cut, thresholds = filled.size, []
    for start in reversed(starts):
        cut = start[cut]
        thresholds.append(float(edges[filled[cut - 1] + 1] + edges[filled[cut]]) / 2)
    return tuple(reversed(thresholds))


def mass_matched_fraction(field: ArrayLike, low: float, high: float) -> float:
    """The share of the `high` phase at which a two-phase field has the mean of `field`.

    Smoothing keeps a field's integral even where it loses the edges.
    """
    if not low < high:
        raise InputError(f"The phase values are {low} and {high}; the first must be the lower.")
    return float(np.clip((np.mean(np.asarray(field), dtype=float) - low) / (high - low), 0, 1))


def split_level(values: Array, share: float) -> float:
    """The level between two distinct sorted values that has most nearly `share` of them below."""
    wanted = share * values.size
    tied = values[min(int(wanted), values.size - 1)]
    cuts = np.array([np.searchsorted(values, tied), np.searchsorted(values, tied, side="right")])
    cuts = cuts[(cuts > 0) & (cuts < values.size)]
    cut = cuts[np.abs(cuts - wanted).argmin()]
    return float(values[cut - 1] + values[cut]) / 2
