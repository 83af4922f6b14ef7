"""The first outlines of an image, before its blur is known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.imaging import plateaus
from napari_edgerefine.imaging.filters import local_maximum

#: The edges of thin parts look up to this many times as sharp as the blur is.
WIDER = 1.45
#: Fainter objects than this share of the typical contrast are haze or debris.
FAINTEST = 0.2
#: A phase with a smaller share of interior than this shows only its junctions there.
THIN = 0.03


@dataclass(frozen=True)
class Start:
    """How an image is first divided.

    `edges` are the widths, in voxels, of the sharpest edges after `smoothing`. `values` and `cuts`
    hold once any glow is removed, at `glow` times that scale. `unequal` objects each end at half
    their own height. A `rare` phase is too small for Otsu's threshold to find, and `marked` ones
    follow the user's own. Dense inclusions are clipped at the `ceiling`.
    """

    smoothing: float
    edges: tuple[float, ...]
    glow: float | None
    unequal: bool
    values: tuple[float, ...]
    cuts: tuple[float, ...]
    rare: bool = False
    marked: bool = False
    ceiling: float | None = None

    def widest_blur(self, sides: Sequence[float]) -> Array:
        """No blur is much wider than the sharpest edges, though haze would have it so."""
        own = np.square(self.edges) - np.square(in_voxels(self.smoothing, sides))
        widest: Array = WIDER * np.sqrt(own)
        return widest

    def functions(self, soft: torch.Tensor) -> torch.Tensor:
        """Per interface, a function that is positive above it, for the smoothed image."""
        edges = self.edges
        if not self.unequal:
            return plateaus.level_functions(soft, self.values, self.cuts, edges)
        peaks = local_maximum(soft, [2 * edge + 1 for edge in edges])
        return (soft - peaks.add_(self.values[0]).div_(2).clamp_(min=self.cuts[0]))[None]


def in_voxels(length: float, sides: Sequence[float]) -> tuple[float, ...]:
    return tuple(length / side for side in sides)
