"""Phases as plateaus: a grey value that only edges pass through is no phase."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.imaging.filters import local_maximum, quantile, sample, softened

MOST_PHASES = 5
_BINS = 96
#: A peak of the histogram rises this many times above the valley that parts it from a higher one.
_PROMINENCE = 1.8
#: The least share of the flat voxels that makes a phase.
_RAREST = 0.01
#: Two phases touch if this share of the upper one's rim lies at the lower one.
_CONTACT = 0.3


def plateau_values(
    image: torch.Tensor, measured: torch.Tensor | None, edges: Sequence[float]
) -> tuple[float, ...]:
    """The values around which the flatter half of the voxels gather."""
    from scipy import ndimage

    image = softened(image, [edge / 2 for edge in edges])
    steepness, values = sample(slope(image, tuple(edges)), measured), sample(image, measured)
    flat = values[steepness <= quantile(steepness, 0.6)].cpu().numpy()
    counts, bounds = np.histogram(flat, _BINS, tuple(np.quantile(flat, (0.001, 0.999))))
    density = ndimage.gaussian_filter1d(np.pad(counts, 4).astype(float), 1.5, mode="constant")
    ranked = sorted(_peaks(density, 2 + 3e-4 * flat.size), reverse=True)
    sound = [
        place for rise, mass, place in ranked if rise >= _PROMINENCE and mass >= _RAREST * flat.size
    ]
    kept = np.sort(sound[:MOST_PHASES])
    return tuple((bounds[0] + (kept - 3.5) * (bounds[1] - bounds[0])).tolist())


def _peaks(density: Array, floor: float) -> Iterator[tuple[float, float, int]]:
    """How many times each rises above its valley, its mass, and its place.

    SciPy's `find_peaks` takes longer to import than an image takes to refine.
    """
    for place in (
        np.flatnonzero((density[1:-1] > density[:-2]) & (density[1:-1] >= density[2:])) + 1
    ):
        top = density[place]
        flanks = [
            flank[np.maximum.accumulate(flank) <= top]
            for flank in (density[place::-1], density[place:])
        ]
        valley = max(flank.min() for flank in flanks)
        span = sum(np.argmax(flank <= (top + valley) / 2) - 0.5 for flank in flanks)
        yield (top + floor) / (valley + floor), top * span, int(place)


def plateau(
    image: torch.Tensor, values: Sequence[float], phase: int, edges: Sequence[float]
) -> torch.Tensor:
    """Where a middle phase shows as more than the flank of an edge between its neighbours."""
    below, own, above = values[phase - 1 : phase + 2]
    near = (image > (below + 2 * own) / 3) & (image < (above + 2 * own) / 3)
    # A Gaussian edge climbs at most 0.4 of its height per width.
    flat = near & (slope(image, tuple(edges)) < 0.1 * (above - below))
    # So is the bottom of a pore that is too small to show its depth, but only at one point.
    return flat & (softened(flat.float(), edges) > 0.3)


def level_functions(
    image: torch.Tensor, values: Sequence[float], cuts: Sequence[float], edges: Sequence[float]
) -> torch.Tensor:
    """Per interface, a function that is positive above it. Phases may meet without a sheath."""
    functions = image - image.new_tensor(cuts).view(-1, *(1,) * image.ndim)
    for phase in range(1, len(cuts)):
        nearby = local_maximum(plateau(image, values, phase, edges).float(), [2 * e for e in edges])
        absent = 1 - softened(nearby, edges)
        direct = image - (values[phase - 1] + values[phase + 1]) / 2
        functions[phase - 1 : phase + 1].lerp_(direct, absent)
    return functions


def upper_phases_touch(
    image: torch.Tensor, values: Sequence[float], edges: Sequence[float]
) -> bool:
    """Whether the phases above the lowest meet, unlike separate objects of unequal brightness."""
    for phase in range(1, len(values) - 1):
        upper = (image > (values[phase] + values[phase + 1]) / 2).float()
        rim = local_maximum(upper, (1,) * image.ndim) > upper
        beside = local_maximum(plateau(image, values, phase, edges).float(), [3 * e for e in edges])
        if rim.any() and float(beside[rim].mean()) > _CONTACT:
            return True
    return False
