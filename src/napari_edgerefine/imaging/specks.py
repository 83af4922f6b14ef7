"""Objects and holes that texture and noise could have made."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.imaging.filters import local_maximum, local_mean, sample

#: Debris has less than these shares of the typical object's size and height.
_SMALL, _FAINT = 0.15, 0.6
#: A wisp's outline has less than this share of the typical slope, for its height.
_SOFT = 0.55


def pieces(mask: torch.Tensor) -> tuple[Array, int]:
    """An id for each connected piece of a mask, and their number."""
    from scipy import ndimage

    ids, count = ndimage.label(mask.cpu().numpy())
    return ids, count


def without_specks(
    function: torch.Tensor, widths: Sequence[float], measured: torch.Tensor | None = None
) -> torch.Tensor:
    """A level function without the pieces, of either sign, that do not stand out from their host.

    The function's errors go together over cells a few `widths` of the blur across. A piece stays if
    its peak, or its mean over many cells, lies so many standard deviations from the host's level
    that chance would make fewer such pieces than there are real ones: `√(2 ln(cells / pieces))`.
    """
    cell = math.prod(max(3.5 * width, 2.0) for width in widths)
    cells = max(function.numel() / cell, 10)
    strictest, doubted = math.sqrt(2 * math.log(cells)), []
    for sign in (1, -1):
        host = sample(function, measured) * sign
        if len(host := host[host < 0]) < 10:
            continue
        # Edges lie on one side of the host's level only, so the other side shows its scatter.
        level = float(host.median())
        scatter = 1.4826 * float((level - host[host <= level]).median())
        if level + strictest * scatter > 0:
            heights = (function * sign).sub_(level)
            mask = heights > -level
            heights -= local_mean(heights, (~mask).float(), [10 * max(w, 1) for w in widths], 0.3)
            inside, members, scores = _prominences(heights, mask, cell)
            doubted.append((inside, members, scores / scatter, sign * level / 2))
    real = 1.0
    for _ in range(3):
        needed = math.sqrt(2 * math.log(max(cells / real, 2)))
        real = 1.0 + sum(np.count_nonzero(scores > needed) for _, _, scores, _ in doubted)
    for inside, members, scores, filler in doubted:
        _fill(function, inside[(scores < needed)[members]], filler)
    return function


def _prominences(
    heights: torch.Tensor, mask: torch.Tensor, cell: float
) -> tuple[Array, Array, Array]:
    """The voxels of the doubtful pieces of `mask`, the piece of each, and per piece its peak or
    its pooled height."""
    ids = pieces(mask)[0].ravel()
    sizes = np.bincount(ids).clip(1)
    host = sizes > ids.size / 4
    doubtful = ~host
    doubtful[0] = host[0] = False
    inside = np.flatnonzero(doubtful[ids])
    members, values = ids[inside], heights.cpu().numpy().ravel()[inside]
    peaks = np.where(host, np.inf, 0).astype("f")
    np.maximum.at(peaks, members, values)
    pooled = np.bincount(members, values, len(sizes)) / np.sqrt(sizes * cell)
    return inside, members, np.maximum(peaks, pooled)


def without_debris(function: torch.Tensor, heights: torch.Tensor) -> None:
    """Remove pieces that are far smaller than the typical object, and neither as bright as it nor,
    if they are holes, as dark as the background. Works in place."""
    values = heights.cpu().numpy().ravel()
    ids, count = pieces(function > 0)
    if not count:
        return
    inside = np.flatnonzero(ids)
    sizes, means = _sizes_and_means(ids.ravel()[inside], values[inside])
    small, bright = _SMALL * np.median(sizes), np.median(means)
    _fill(function, inside[(sizes < small) & (means < _FAINT * bright)], -0.25)
    ids = pieces(function < 0)[0].ravel()
    holes = np.bincount(ids) < small
    holes[0] = False
    inside = np.flatnonzero(holes[ids])
    _, means = _sizes_and_means(ids[inside], values[inside])
    _fill(function, inside[means > (1 - _FAINT) / 2 * bright], 0.25)


def without_wisps(function: torch.Tensor, heights: torch.Tensor, edges: Sequence[float]) -> None:
    """Remove what is left of a glow: pieces whose outlines are far softer than a typical one's."""
    mask = function > 0
    ids, count = pieces(mask)
    if not count:
        return
    inside, ids = np.flatnonzero(ids), ids.ravel()
    rim = np.flatnonzero((mask & local_maximum(~mask, (1,) * mask.ndim)).cpu().numpy())
    slopes, values = (x.cpu().numpy().ravel()[rim] for x in (slope(heights, tuple(edges)), heights))
    rises, levels = (np.bincount(ids[rim], each, count + 1) for each in (slopes, np.abs(values)))
    steepness = rises / levels.clip(1e-12)
    if rim.size:
        _fill(
            function, inside[steepness[ids[inside]] < _SOFT * np.median(steepness[ids[rim]])], -0.25
        )


def _sizes_and_means(members: Array, values: Array) -> tuple[Array, Array]:
    """Per voxel, those of its piece."""
    sizes = np.bincount(members).clip(1)
    return sizes[members], (np.bincount(members, values) / sizes)[members]


def _fill(function: torch.Tensor, voxels: Array, value: float) -> None:
    function.view(-1)[torch.from_numpy(voxels).to(function.device)] = value


def touching(mask: torch.Tensor, seeds: torch.Tensor) -> torch.Tensor:
    """The pieces of `mask` that overlap `seeds`."""
    ids, count = pieces(mask)
    kept = np.zeros(count + 1, bool)
    kept[ids[seeds.cpu().numpy()]] = True
    kept[0] = False
    return torch.from_numpy(kept[ids]).to(mask.device)
