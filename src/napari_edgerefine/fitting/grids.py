"""Small operations on voxel grids."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from napari_edgerefine.arrays import Shape
from napari_edgerefine.buffers import empty, room
from napari_edgerefine.deferred import torch

#: A smoothstep this many voxels wide is close to the share of a voxel that a plane cuts off.
VOXEL_RAMP = 1.32


def neighbours(values: torch.Tensor, axis: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Views of the two voxels on either side of every face along `axis`."""
    faces = values.shape[axis] - 1
    return values.narrow(axis, 0, faces), values.narrow(axis, 1, faces)


def differences(before: torch.Tensor, after: torch.Tensor) -> torch.Tensor:
    return torch.sub(after, before, out=room(after.shape, after))


def slope(values: torch.Tensor, scales: tuple[float, ...]) -> torch.Tensor:
    """The length of the central-difference gradient over the last axes, each scaled."""
    squares = empty(values.shape, values).fill_(1e-20)  # The root has no slope at zero.
    for axis, scale in enumerate(scales, -len(scales)):
        size = values.shape[axis]
        if size < 2:
            continue
        change = differences(values.narrow(axis, 0, size - 2), values.narrow(axis, 2, size - 2))
        squares.narrow(axis, 1, size - 2).addcmul_(change, change, value=scale**2 / 4)
        for end, inner in ((0, 1), (size - 1, size - 2)):
            change = values.select(axis, end) - values.select(axis, inner)
            squares.select(axis, end).addcmul_(change, change, value=scale**2)
    return squares.sqrt_()


def block_sums(values: torch.Tensor, factors: Shape) -> torch.Tensor:
    """Sums over whole blocks; what is left at the far ends is dropped."""
    for axis, factor in enumerate(factors):
        if factor > 1:
            blocks = values.shape[axis] // factor
            parts = torch.unflatten(values.narrow(axis, 0, blocks * factor), axis, (blocks, factor))
            first, *others = parts.unbind(axis + 1)
            values = sum(others, first)
    return values


def shrink(field: torch.Tensor, factors: Shape) -> torch.Tensor:
    """Block means, with the last voxels repeated to fill the last blocks."""
    for axis, factor in enumerate(factors):
        if missing := -field.shape[axis] % factor:
            field = torch.cat([field, *[field.narrow(axis, -1, 1)] * missing], axis)
    return block_sums(field, factors) / torch.Size(factors).numel()


def enlarge(field: torch.Tensor, factors: Shape, shape: Shape) -> torch.Tensor:
    """Linear interpolation back onto the grid that `shrink` came from."""
    size = [coarse * factor for coarse, factor in zip(field.shape, factors, strict=True)]
    mode = "bilinear" if field.ndim == 2 else "trilinear"
    fine: torch.Tensor = torch.nn.functional.interpolate(field[None, None], size, mode=mode)[0, 0]
    return fine[tuple(slice(length) for length in shape)].contiguous()


def smoothed(values: torch.Tensor, passes: int) -> torch.Tensor:
    """A binomial filter with a variance of half a squared voxel per pass."""
    return diffuse(values.clone(), (passes / 2,) * values.ndim)


def diffuse(values: torch.Tensor, variances: Sequence[float]) -> torch.Tensor:
    """Spread the values by a variance per axis, in squared voxels. Works in place."""
    for axis, variance in enumerate(variances):
        while variance > 0.01 and values.shape[axis] > 1:
            before, after = neighbours(values, axis)
            change, rate = differences(before, after), min(variance, 0.5) / 2
            before.add_(change, alpha=rate)
            after.sub_(change, alpha=rate)
            variance -= 0.5
    return values


def smoothstep(distances: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """`3t² − 2t³` at `t = distance + ½`, and a sixth of its slope. Overwrites `distances`."""
    ramp = distances.clamp_(-0.5, 0.5)
    band = torch.addcmul(ramp.new_full((), 0.25), ramp, ramp, value=-1, out=room(ramp.shape, ramp))
    return torch.addcmul(ramp, ramp, band, value=2, out=room(ramp.shape, ramp)).add_(0.5), band


def scaled(values: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
    return torch.mul(values, gain, out=room(values.shape, values))


def white_noise(shape: Shape, device: torch.device) -> torch.Tensor:
    """The same unit noise on every call and device, and transposed for a transposed shape."""
    order = np.argsort(shape, kind="stable")
    noise = torch.randn(sorted(shape), generator=torch.Generator().manual_seed(0), device="cpu")
    return noise.permute(order.argsort().tolist()).contiguous().to(device)
