"""Balls, whose cone-beam projections are known exactly."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from napari_edgerefine.arrays import Array, Shape


class Ball(NamedTuple):
    """In voxels from the field's centre, with y upwards. Values add where balls overlap."""

    x: float
    y: float
    z: float
    radius: float
    value: float


def porous_ball(radius: float, pores: int, seed: int = 0) -> list[Ball]:
    """A ball of value one with pores that touch neither each other nor its surface."""
    random, balls = np.random.default_rng(seed), [Ball(0, 0, 0, radius, 1.0)]
    for _ in range(200 * pores):
        size, centre = radius * random.uniform(0.12, 0.26), random.uniform(-radius, radius, 3)
        gaps = [np.linalg.norm(centre - pore[:3]) - pore.radius for pore in balls[1:]]
        if min([radius - np.linalg.norm(centre), *gaps]) > size + 0.1 * radius:
            balls.append(Ball(centre[0], centre[1], centre[2], size, -1.0))
        if len(balls) > pores:
            break
    return balls


def voxelised(balls: Sequence[Ball], shape: Shape) -> Array:
    """The mean value in each voxel, with surfaces taken as flat within one."""
    z, y, x = np.ix_(*(np.arange(size, dtype=np.float32) - (size - 1) / 2 for size in shape))
    field = np.zeros(shape, np.float32)
    for ball in balls:
        distance = np.sqrt((x - ball.x) ** 2 + (y + ball.y) ** 2 + (z - ball.z) ** 2)
        field += ball.value * (ball.radius + 0.5 - distance).clip(0, 1)
    return field


def cone_views(
    balls: Sequence[Ball],
    angles_deg: Array,
    detector: tuple[int, int],
    source: float,
    *,
    centre: tuple[float, float] | None = None,
    roll_deg: float = 0.0,
    rays: int = 3,
) -> Array:
    """Line integrals averaged over `rays`² rays per pixel, which is one voxel wide at the axis.

    `centre` is the row and the bin of the central ray.
    """
    middle = np.subtract(detector, 1) / 2 if centre is None else centre
    turns, roll = np.deg2rad(angles_deg)[:, None, None], np.deg2rad(roll_deg)
    total = np.zeros((len(turns), *detector))
    for down, right in product((np.arange(rays) + 0.5) / rays - 0.5, repeat=2):
        row = np.arange(detector[0])[:, None] + down - middle[0]
        place = np.arange(detector[1]) + right - middle[1]
        u, v = place * np.cos(roll) - row * np.sin(roll), place * np.sin(roll) + row * np.cos(roll)
        length = np.sqrt(u**2 + v**2 + source**2)
        for x, y, z, radius, value in balls:
            across = x * np.cos(turns) + y * np.sin(turns)
            depth = source + y * np.cos(turns) - x * np.sin(turns)
            along = (across * u + z * v + depth * source) / length
            inside = radius**2 - (across**2 + z**2 + depth**2) + along**2
            total += 2 * value * np.sqrt(inside.clip(0))
    return (total / rays**2).astype(np.float32)
