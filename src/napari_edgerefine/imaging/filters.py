"""Local averages at any scale. Widths are standard deviations in voxels, one per axis."""

from __future__ import annotations

from collections.abc import Sequence

from napari_edgerefine.arrays import Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import enlarge, neighbours, shrink

#: Statistics of a field are taken from about this many of its voxels.
SAMPLE = 40_000


def softened(values: torch.Tensor, widths: Sequence[float]) -> torch.Tensor:
    """Nearly a Gaussian filter. Wide ones run on a coarser grid."""
    coarse, factors = _coarsely_softened(values, widths)
    return _restored(coarse, factors, values.shape)


def local_mean(
    values: torch.Tensor, weights: torch.Tensor, widths: Sequence[float], doubt: float
) -> torch.Tensor:
    """The weighted mean around each voxel. It falls to zero where the weights are below `doubt`."""
    total, factors = _coarsely_softened(values * weights, widths)
    mass, _ = _coarsely_softened(weights, widths)
    return _restored(total.div_(mass.add_(doubt)), factors, values.shape)


def filled(values: torch.Tensor, known: torch.Tensor | None) -> torch.Tensor:
    """`values` where known, and elsewhere the mean of the nearest known ones."""
    if known is None:
        return values
    values = torch.where(known, values, 0.0)
    guess, weights = values[known].mean(), known.float()
    for width in (32.0, 8.0, 2.5, 0.8):
        guess = guess + local_mean(values - guess, weights, (width,) * values.ndim, 1e-3)
    return torch.where(known, values, guess)


def local_maximum(values: torch.Tensor, reaches: Sequence[float]) -> torch.Tensor:
    """The largest value in a box around each voxel."""
    values = values.clone()
    for axis, reach in enumerate(reaches):
        covered, wanted = 0, min(round(reach), values.shape[axis] - 1)
        while covered < wanted:
            step = min(covered + 1, wanted - covered)
            length = values.shape[axis] - step
            before, after = values.narrow(axis, 0, length), values.narrow(axis, step, length)
            both = torch.maximum(before, after)
            before.copy_(both)
            after.copy_(torch.maximum(after, both))
            covered += step
    return values


def sample(values: torch.Tensor, where: torch.Tensor | None = None) -> torch.Tensor:
    """Evenly spread entries of a field, or of the part `where` it is True."""
    flat = values.flatten() if where is None else values[where]
    return flat[:: len(flat) // SAMPLE | 1]


def centre_and_scatter(values: torch.Tensor) -> tuple[float, float]:
    """The median, and the standard deviation that a normal core of the values would have."""
    centre = values.median()
    return float(centre), 1.4826 * float((values - centre).abs().median())


def _coarsely_softened(values: torch.Tensor, widths: Sequence[float]) -> tuple[torch.Tensor, Shape]:
    factors = tuple(
        max(min(int(width / 1.1), size // 3), 1)
        for width, size in zip(widths, values.shape, strict=True)
    )
    values = shrink(values, factors)
    for axis, (width, factor) in enumerate(zip(widths, factors, strict=True)):
        # Block means and interpolation have spread the values by a quarter of a squared block.
        variance = min(width / factor, values.shape[axis]) ** 2 - 0.25 * (factor > 1)
        while variance > 0.01 and values.shape[axis] > 1:
            before, after = neighbours(values, axis)
            change, rate = after - before, min(variance, 0.5) / 2
            before.add_(change, alpha=rate)
            after.sub_(change, alpha=rate)
            variance -= 0.5
    return values, factors


def _restored(coarse: torch.Tensor, factors: Shape, shape: Shape) -> torch.Tensor:
    return coarse if max(factors) == 1 else enlarge(coarse, factors, shape)
