"""Local averages at any scale. Widths are standard deviations in voxels, one per axis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from napari_edgerefine.arrays import Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import block_sums, diffuse

#: Statistics of a field are taken from about this many of its voxels.
SAMPLE = 40_000


def softened(values: torch.Tensor, widths: Sequence[float]) -> torch.Tensor:
    """Nearly a Gaussian filter. Wide ones run on a coarser grid."""
    return restored(_coarsely_softened(values, widths), values.shape)


def local_mean(
    values: torch.Tensor, weights: torch.Tensor, widths: Sequence[float], doubt: float
) -> torch.Tensor:
    """The weighted mean around each voxel. It falls to zero where the weights are below `doubt`."""
    total = _coarsely_softened(values * weights, widths)
    mass = _coarsely_softened(weights, widths)
    return restored(total.div_(mass.hypot_(mass.new_tensor(doubt))), values.shape)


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


def binned(values: torch.Tensor, factors: Shape) -> torch.Tensor:
    """A copy with means over about `factors` voxels. Even bins commute with flips."""
    original = values
    for axis, (size, factor) in enumerate(zip(values.shape, factors, strict=True)):
        if size % factor:
            values = _unevenly_binned(values, axis, -(-size // factor))
        else:
            own = tuple(factor if other == axis else 1 for other in range(values.ndim))
            values = block_sums(values, own) / factor if factor > 1 else values
    return (
        values.clone(memory_format=torch.contiguous_format)
        if values is original
        else values.contiguous()
    )


def _unevenly_binned(values: torch.Tensor, axis: int, bins: int) -> torch.Tensor:
    """Means over bins of one length that end within voxels."""
    size = values.shape[axis]
    bounds = torch.linspace(0, size, bins + 1, device=values.device)
    places = bounds[:-1].long() + torch.arange(size // bins + 2, device=values.device)[:, None]
    shares = (
        ((bounds[1:] - places).clamp_(0, 1) - (bounds[:-1] - places).clamp_(0, 1)) * bins / size
    )
    shares = shares.to(values).view(*shares.shape, *(1,) * (values.ndim - axis - 1))
    members = values.index_select(axis, places.clamp_(max=size - 1).flatten())
    return torch.unflatten(members, axis, places.shape).mul_(shares).sum(axis)


def restored(coarse: torch.Tensor, shape: Shape) -> torch.Tensor:
    """Linear interpolation back onto the grid that was `binned`."""
    if coarse.shape == shape:
        return coarse
    mode = "bilinear" if coarse.ndim == 2 else "trilinear"
    fine: torch.Tensor = torch.nn.functional.interpolate(coarse[None, None], shape, mode=mode)
    return fine[0, 0]


def sample(values: torch.Tensor, where: torch.Tensor | None = None) -> torch.Tensor:
    """Evenly spread entries of a field, or of the part `where` it is True."""
    flat = values.flatten() if where is None else values[where]
    return flat[:: len(flat) // SAMPLE | 1]


def quantile(values: torch.Tensor, share: float) -> float:
    """Of a flat sample. Torch's own sorts all of it."""
    return float(np.quantile(values.cpu().numpy(), share))


def centre_and_scatter(values: torch.Tensor) -> tuple[float, float]:
    """The median, and the standard deviation that a normal core of the values would have."""
    centre = values.median()
    return float(centre), 1.4826 * float((values - centre).abs().median())


def _coarsely_softened(values: torch.Tensor, widths: Sequence[float]) -> torch.Tensor:
    factors = tuple(
        max(min(int(width / 1.1), size // 3), 1)
        for width, size in zip(widths, values.shape, strict=True)
    )
    values = binned(values, factors)
    # Block means and interpolation have spread the values by a quarter of a squared block.
    variances = [
        min(width / factor, size) ** 2 - 0.25 * (factor > 1)
        for width, factor, size in zip(widths, factors, values.shape, strict=True)
    ]
    return diffuse(values, variances)
