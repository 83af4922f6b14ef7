"""Surface areas from shares, and perimeters in an image.

The area of a surface is the flux of its own normal. Across each voxel face the change of a share is
the area that the surface shows along that axis, so the area is `Σ |change| · |normal's component|`.
An error in the normal enters only squared, and the sum can be split among objects and tiles.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array

#: In squared voxel sides: the variance by which shares and normals have smoothed a surface.
ROUNDING = 0.28
#: Beyond this share of an area, the loss to that smoothing is no longer of second order.
_MOST_RESTORED = 0.07


@dataclass(frozen=True)
class Faces:
    """Voxel faces, as flat indices of the voxels on their sides, with the area that each carries.

    The share is higher on the `inner` side.
    """

    inner: Array
    outer: Array
    areas: Array


def interface_faces(share: Array, spacing: tuple[float, ...]) -> Iterator[Faces]:
    """The surface of a share inside the array, one axis at a time."""
    share = np.ascontiguousarray(share, np.float32)
    soft, flat, sides = _softened(share), share.ravel(), np.divide(spacing, min(spacing)).tolist()
    slopes = [_slope(soft, axis, side).ravel() for axis, side in enumerate(sides)]
    del soft
    for axis, side in enumerate(sides):
        before, after = _differing(share, axis)
        change = flat[after] - flat[before]
        along = np.square(slopes[axis][before] + slopes[axis][after])
        # The filter can wipe out walls and gaps of one voxel, which then face along the axis.
        along += np.square(change * np.float32(0.01 / side))
        length = along + np.float32(1e-30)
        for other, slope in enumerate(slopes):
            if other != axis:
                length += np.square(slope[before] + slope[after])
        areas = np.abs(change) * np.sqrt(along / length).astype(float) * _face(spacing, axis)
        rises = change > 0
        yield Faces(np.where(rises, after, before), np.where(rises, before, after), areas)


def contact_faces(owners: Array, share: Array, spacing: tuple[float, ...]) -> Iterator[Faces]:
    """Where two objects of one phase meet. The area belongs to both."""
    flat, shares, ndim = owners.ravel(), share.ravel(), owners.ndim
    for axis in range(ndim):
        before, after = _differing(owners, axis, among=owners > 0)
        if not len(before):
            continue
        places, first, second = np.unravel_index(before, owners.shape), flat[before], flat[after]
        steps = [np.arange(-1, 3 if other == axis else 2) for other in range(ndim)]
        moved = [
            {step: (at + step).clip(0, size - 1) * _stride(owners, other) for step in steps[other]}
            for other, (at, size) in enumerate(zip(places, owners.shape, strict=True))
        ]
        normal = np.zeros((ndim, len(before)), np.float32)
        offsets = np.stack(np.meshgrid(*steps), -1).reshape(-1, ndim)
        levers = offsets - np.eye(ndim)[axis] / 2
        weights = levers * np.exp(-0.5 * np.square(levers).sum(1, keepdims=True))
        weights /= (weights * levers).sum(0) * spacing / min(spacing)
        for offset, weight in zip(offsets, weights.astype(np.float32), strict=True):
            there = flat[sum(moved[other][step] for other, step in enumerate(offset))]
            normal += weight[:, None] * ((there == second).astype(np.float32) - (there == first))
        facing = (np.abs(normal[axis]) + 1e-9) / (np.linalg.norm(normal, axis=0) + 1e-9)
        filled = np.minimum(shares[before], shares[after])
        yield Faces(before, after, filled * facing.astype(float) * _face(spacing, axis))


def closed_surfaces(areas: Array, volumes: Array, spacing: tuple[float, ...]) -> Array:
    """The surfaces of whole objects, from the areas of their faces.

    Smoothing by a variance σ² takes `σ²/2 · ∮ (κ₁² + κ₂²)` off a surface. That is least for a
    ball, whose loss is given back. No surface is smaller than the ball's of the same volume.
    """
    variance, ndim = ROUNDING * float(np.mean(np.square(spacing))), len(spacing)
    least = ball_surfaces(volumes, ndim)
    areas = np.maximum(areas, least / 2)
    lost = 4 * math.pi * variance * (1 if ndim == 3 else math.pi / 2 / areas)
    whole: Array = np.maximum(areas + np.minimum(lost, _MOST_RESTORED * areas), least)
    return whole


def ball_diameters(volumes: Array, ndim: int) -> Array:
    return np.power(volumes * (2 * ndim / math.pi), 1 / ndim)


def ball_surfaces(volumes: Array, ndim: int) -> Array:
    return math.pi * np.power(ball_diameters(volumes, ndim), ndim - 1)


def _face(spacing: tuple[float, ...], axis: int) -> float:
    return math.prod(spacing) / spacing[axis]


def _differing(values: Array, axis: int, among: Array | None = None) -> tuple[Array, Array]:
    """The voxels before and after each face along `axis` at which the values change."""
    low, high = _sides(axis)
    differs = np.zeros(values.shape, bool)
    np.not_equal(values[low], values[high], out=differs[low])
    if among is not None:
        differs[low] &= among[low] & among[high]
    before = np.flatnonzero(differs)
    return before, before + _stride(values, axis)


def _stride(values: Array, axis: int) -> int:
    return math.prod(values.shape[axis + 1 :])


def _sides(axis: int) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    lead = (slice(None),) * axis
    return (*lead, slice(None, -1)), (*lead, slice(1, None))


def _softened(share: Array) -> Array:
    soft = share.copy()
    for axis in range(soft.ndim):
        low, high = _sides(axis)
        change = soft[high] - soft[low]
        change *= 0.25
        soft[low] += change
        soft[high] -= change
    return soft


def _slope(soft: Array, axis: int, side: float) -> Array:
    slope: Array = np.gradient(soft, side, axis=axis) if soft.shape[axis] > 1 else 0 * soft
    return slope
