"""What saturated voxels would have read."""

from __future__ import annotations

from collections.abc import Sequence

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import neighbours
from napari_edgerefine.imaging.filters import filled, softened

#: In widths of the blur: the stretch of an outline over which its steepness is pooled.
_REACH = 3.0


def unclipped(
    image: torch.Tensor,
    clipped: torch.Tensor,
    predicted: torch.Tensor,
    ground: torch.Tensor,
    widths: Sequence[float],
) -> torch.Tensor:
    """The image with the `clipped` voxels raised to their object's height above the `ground`.

    That height is how many times as steep the object's flanks are as those of the `predicted`
    image of unit height. Unlike their level, it does not depend on where the outline was drawn.
    """
    agreement, power = torch.zeros_like(image), torch.zeros_like(image)
    for axis in range(image.ndim):
        seen, drawn = (each.diff(dim=axis) for each in (image, predicted))
        drawn.masked_fill_(torch.logical_or(*neighbours(clipped, axis)), 0.0)
        for side in neighbours(agreement, axis):
            side.addcmul_(seen, drawn)
        for side in neighbours(power, axis):
            side.addcmul_(drawn, drawn)
    reaches = [_REACH * max(width, 1.0) for width in widths]
    agreement, power = softened(agreement, reaches), softened(power, reaches)
    near = clipped & (power > 0.2 * power[clipped].max())
    if not near.any():
        return image
    heights = filled(agreement.div_(power), near)
    return torch.where(clipped, heights.mul_(predicted).add_(ground).maximum(image), image)
