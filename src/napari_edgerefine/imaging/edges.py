"""The scale of an image's noise and of its sharpest edges."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.imaging.filters import quantile, sample, softened
from napari_edgerefine.imaging.start import in_voxels

#: The image is smoothed until its white noise is this share of its range, but by these widths
#: at least and at most.
_QUIET, _LEAST_SMOOTHING, _MOST_SMOOTHING = 0.045, 0.7, 3.0
#: Edges across one axis are taken for at most this many times as wide as those across another.
_MOST_ELONGATED = 5.0


def quietened(
    image: torch.Tensor, sides: Sequence[float], noise: float
) -> tuple[float, torch.Tensor]:
    smoothing = _LEAST_SMOOTHING
    while True:
        widths = in_voxels(smoothing, sides)
        soft = softened(image, widths)
        left = noise / math.sqrt(math.prod(max(2 * math.sqrt(math.pi) * w, 1) for w in widths))
        span = float(soft.max() - soft.min()) - 6 * left
        if left <= _QUIET * span or smoothing >= _MOST_SMOOTHING:
            return smoothing, soft
        smoothing *= 1.45


def edge_widths(soft: torch.Tensor, smoothing: float, sides: Sequence[float]) -> Array:
    """Per axis and in voxels, from how much the steepest slopes flatten under more smoothing."""
    widths = []
    added = [max(width, 0.7) for width in in_voxels(1.5 * smoothing, sides)]
    for axis, spread in enumerate(added):
        steep = soft.diff(dim=axis)
        along = [spread * (other == axis) for other in range(soft.ndim)]
        flatter = softened(steep, along)
        steep.mul_(flatter.sign())
        flatter.abs_()
        if not flatter.numel():
            widths.append(np.inf)
            continue
        # Picked on the flatter field, so as not to pick the noise.
        steepest = flatter >= (quantile(sample(flatter), 0.99) + flatter.max() / 4) / 1.25
        kept = float((flatter[steepest].sum() / steep[steepest].sum()).nan_to_num()) ** 2
        widths.append(spread * math.sqrt(kept / max(1 - kept, 0.02)))
    lengths = np.multiply(widths, sides)
    found: Array = lengths.clip(1.4 * smoothing, _MOST_ELONGATED * max(lengths.min(), 1)) / sides
    return found
