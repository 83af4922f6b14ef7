"""Choosing how to start on an image: as it is, or without a glow."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.imaging.division import divided
from napari_edgerefine.imaging.edges import edge_widths, quietened
from napari_edgerefine.imaging.filters import quantile, sample, softened
from napari_edgerefine.imaging.glow import EdgeAgreement, glow
from napari_edgerefine.imaging.specks import pieces
from napari_edgerefine.imaging.start import WIDER, Start

#: The glow is removed if that raises the outlines' correlation with sharp edges by this much.
_CLEARLY = 0.02
#: A glow is looked for if it spans this share of the contrast, and must make the background this
#: many times as even. It is tried at these multiples of the sharpest edges' width.
_STRONG, _EVENER = 0.25, 2.5
_GLOW_SCALES = (2.5, 0.85)


def choose_start(
    image: torch.Tensor,
    measured: torch.Tensor | None,
    sides: Sequence[float],
    noise: float,
    phases: int | None,
    *,
    blur: Sequence[float] | None = None,
    glows: bool = True,
) -> tuple[Start, torch.Tensor | None]:
    """The start and the image's glow, if it has one. Without `phases`, their number is chosen.

    `noise` is the deviation of the white noise, and `blur` the least widths that edges have, unless
    they are clearly sharper.
    """
    smoothing, soft = quietened(image, sides, noise)
    seen = edge_widths(soft, smoothing, sides)
    edges = tuple(np.clip(blur or 0.0, seen, WIDER * seen).tolist())
    best = plain = divided(Start(smoothing, edges, None, False, (), ()), soft, measured, phases)
    removed, agreement = None, EdgeAgreement(soft, measured, edges)
    drawn, bar = None, math.inf
    for scale in _GLOW_SCALES if glows else ():
        background = glow(image, measured, [scale * edge for edge in edges])
        low, high = (quantile(sample(background, measured), share) for share in (0.01, 0.99))
        if high - low < _STRONG * (plain.values[-1] - plain.values[0]):
            break
        flattened = soft - background
        flat = divided(replace(plain, glow=scale), flattened, measured, phases)
        labels = (flat.functions(flattened) > 0).sum(0, dtype=torch.uint8)
        if (empty := _room(labels, measured, edges)) is None:
            break
        if sample(soft, empty).std() <= _EVENER * sample(flattened, empty).std():
            continue
        if flat.rare and _is_steep(plain, soft):  # Only the texture of a large object was left.
            continue
        if drawn is None:
            drawn = (plain.functions(soft) > 0).sum(0, dtype=torch.uint8)
            bar = agreement(drawn) + _CLEARLY
        if _swallows_objects(drawn > 0, labels > 0):
            continue
        if (score := agreement(labels)) > bar:
            best, removed, bar = flat, background, score
    return best, removed


def _is_steep(start: Start, soft: torch.Tensor) -> bool:
    """Whether an outline climbs at least a quarter as fast as the sharpest edges would."""
    outline = (soft - start.cuts[0]).abs() < 0.1 * (contrast := start.values[-1] - start.values[0])
    steepness = sample(slope(soft, start.edges), outline)
    return bool(steepness.square().sum() > 0.1 * contrast * steepness.sum())


def _swallows_objects(before: torch.Tensor, after: torch.Tensor) -> bool:
    """Whether much of what went with a glow has the size of the objects that are left.

    Dim objects with soft edges can pass for a glow beside a few bright, sharp ones.
    """
    kept = pieces(after)[0].ravel()
    if not kept.any():
        return True
    typical = np.median(np.bincount(kept)[kept[kept > 0]])
    ids = pieces(before)[0].ravel()
    sizes, left = np.bincount(ids)[1:], np.bincount(ids, kept > 0)[1:]
    gone = (left < 0.3 * sizes) & (sizes > typical / 4) & (sizes < 8 * typical)
    return bool(sizes[gone].sum() > np.count_nonzero(kept) / 2)


def _room(
    labels: torch.Tensor, measured: torch.Tensor | None, edges: Sequence[float]
) -> torch.Tensor | None:
    """Where the commonest phase lies clear of the objects, if a glow could be seen there."""
    others = labels != sample(labels, measured).mode().values
    empty = softened(others.float(), [1.5 * edge for edge in edges]) < 0.03
    if measured is not None:
        empty &= measured
    seen = empty.numel() if measured is None else int(measured.count_nonzero())
    return empty if int(empty.count_nonzero()) >= 0.05 * seen else None
