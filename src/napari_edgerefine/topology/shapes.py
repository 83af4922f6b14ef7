"""Procedural clean labels: vessels, membranes and blobs of many widths, in 2-D and 3-D."""

import math

import numpy as np
from numpy.random import Generator
from scipy import ndimage, spatial

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.metrics.betti import parts_holding
from napari_edgerefine.topology.fields import smooth_noise

_STEP = 0.5


def vessels(shape: Shape, rng: Generator) -> Array:
    """Branching, tapering, crossing tubes, from one voxel wide to about twelve."""
    mask = np.zeros(shape, bool)
    flat = len(shape) == 2
    trunk = log_uniform(rng, 1.0, 5.0) if flat else log_uniform(rng, 1.4, 6.0)
    finest = rng.uniform(0.35, 0.9) if flat else rng.uniform(0.8, 1.5)
    # Volumes often have one coarse axis.
    squash = np.ones(len(shape))
    squash[rng.integers(len(shape))] = 1 if flat else rng.uniform(0.6, 1)
    bend, spacing = log_uniform(rng, 0.04, 0.17), log_uniform(rng, 20, 55)
    density = log_uniform(rng, 0.02, 0.08) if flat else log_uniform(rng, 4e-4, 2.5e-3)
    length = mask.size * density
    pending = [_root(shape, trunk, rng) for _ in range(rng.integers(2, 5) if flat else 1)]
    while length > 0:
        start, heading, radius = pending.pop(0) if pending else _root(shape, trunk, rng)
        reach = rng.uniform(15, 50) + rng.uniform(15, 70) * radius
        points, headings = _wander(start, heading, reach, bend / max(radius, 1) ** 0.5, rng)
        radii = np.linspace(radius, max(finest, radius * rng.uniform(0.4, 0.9)), len(points))
        inside = np.asarray(((points >= 0) & (points < shape)).all(axis=1))
        if radius < 0.6 * trunk or radius < 1:
            inside[_free_run(mask, points, inside, rng) :] = False
        stamp(mask, points[inside], radii[inside, None] * squash)
        length -= _STEP * inside.sum() + 1
        forks = inside & (rng.random(len(points)) < _STEP / spacing * min(1, radius / finest / 2))
        for fork in np.flatnonzero(forks):
            side = rng.standard_normal(len(shape))
            side = _unit(side - (side @ headings[fork]) * headings[fork])
            child = max(finest, radii[fork] * rng.uniform(0.35, 0.9))
            pending.append(
                (points[fork], _unit(rng.uniform(0, 1.4) * headings[fork] + side), child)
            )
    return mask


def arteries(shape: Shape, rng: Generator) -> Array:
    """Winding tubes of uneven width that fork, and mostly pass close by without touching."""
    mask = np.zeros(shape, bool)
    trunk, sway = log_uniform(rng, 2, 6), rng.uniform(0.3, 1.3)
    squash = np.ones(len(shape))
    squash[rng.integers(len(shape))] = rng.uniform(0.5, 1)
    pending = [_root(shape, trunk, rng) for _ in range(rng.integers(1, 4))]
    for _ in range(rng.integers(6, 20)):
        start, heading, radius = pending.pop(0) if pending else _root(shape, trunk / 2 + 0.5, rng)
        count = int(rng.uniform(25, 110) / _STEP)
        turns = _waves((count, len(shape)), rng.uniform(4, 9) + 2 * radius, rng)
        headings = _unit(heading + sway * (turns - turns[0]))
        points = start + _STEP * np.cumsum(headings, axis=0)
        taper = np.linspace(1, rng.uniform(0.6, 1), count)[:, None]
        swelling = np.exp(rng.uniform(0, 0.2) * _waves((count, 1), rng.uniform(2, 8), rng))
        radii = np.maximum(radius * taper * swelling * squash, 0.8)
        if rng.random() < 0.85:
            points = points[: _clear_run(mask, points, radii.max(axis=1))]
        stamp(mask, points, radii[: len(points)])
        inside = ((points >= 0) & (points < shape)).all(axis=1)
        for fork in np.flatnonzero(inside & (rng.random(len(points)) < _STEP / 35)):
            side = _unit(rng.standard_normal(len(shape)) + headings[fork])
            pending.append((points[fork], side, max(1.1, radius * rng.uniform(0.4, 1))))
    return mask


def membranes(shape: Shape, rng: Generator, cell: float | None = None) -> Array:
    """The closed walls between uneven cells about `cell` voxels across, 1 to 8 voxels thick."""
    flat = len(shape) == 2
    cell = cell or (log_uniform(rng, 22, 100) if flat else log_uniform(rng, 16, 36))
    cells = _cells(shape, cell, rng)
    walls = np.zeros(shape, bool)
    even = rng.random() < 0.5
    for axis in range(len(shape)):
        step = np.diff(cells, axis=axis, prepend=cells.take([0], axis)) != 0
        walls |= step | (even & np.roll(step, -1, axis))
    half_width: float | Array = rng.uniform(0.3, min(3.2, cell / 11))
    if rng.random() < 0.3:
        half_width *= 1 + 0.25 * smooth_noise(shape, 15, rng).sample()
    mask: Array = walls | (ndimage.distance_transform_edt(~walls) <= half_width)
    return mask


def blobs(shape: Shape, rng: Generator) -> Array:
    """Separate rounded objects, or a porous solid."""
    if rng.random() < 0.4:
        solid: Array = smooth_noise(shape, log_uniform(rng, 7, 24), rng).sample()
        return solid > rng.uniform(-0.5, 1.2)
    mask = np.zeros(shape, bool)
    radius = log_uniform(rng, 3, 16 if len(shape) == 2 else 9)
    count = math.ceil(mask.size * rng.uniform(0.2, 0.7) / (2.5 * radius + 2) ** len(shape))
    centres = rng.random((count, len(shape))) * shape
    radii = radius * rng.uniform(0.7, 1.2, (count, 1)) * rng.uniform(0.8, 1.2, centres.shape)
    # An object that would overlap an earlier one is left out.
    clearance = np.linalg.norm(centres[:, None] - centres, axis=2) - radii.max(axis=1)[:, None]
    apart = ~np.tril(clearance < radii.max(axis=1), -1).any(axis=1)
    stamp(mask, centres[apart], radii[apart])
    if rng.random() < 0.3:
        hollow = np.zeros_like(mask)
        chosen = apart & (rng.random(count) < 0.5)
        stamp(hollow, centres[chosen], radii[chosen] * rng.uniform(0.3, 0.7))
        mask &= ~hollow
    return mask


def assorted(shape: Shape, rng: Generator) -> Array:
    """Balls, rings, boxes and loose strands side by side, which must stay apart."""
    mask = np.zeros(shape, bool)
    for _ in range(rng.integers(6, 30)):
        part = np.zeros_like(mask)
        centre, size = rng.random((1, len(shape))) * shape, log_uniform(rng, 5, min(shape) / 5 + 5)
        kind, width = rng.integers(4), log_uniform(rng, 0.6, size / 3)
        if kind == 0:
            stamp(part, centre, np.full_like(centre, size))
        elif kind == 1:
            corners = zip(centre[0].astype(int), rng.uniform(3, 3 * size, len(shape)), strict=True)
            part[tuple(slice(start, start + int(length)) for start, length in corners)] = True
        else:
            plane = np.linalg.qr(rng.standard_normal((len(shape), 2)))[0].T
            angles = np.arange(0, 2 * np.pi, _STEP / size)[:, None]
            ring = centre + size * (np.cos(angles) * plane[0] + np.sin(angles) * plane[1])
            points = ring if kind == 2 else _wander(centre[0], plane[0], 6 * size, 0.02, rng)[0]
            stamp(part, points, np.full_like(points, width))
        if not (ndimage.maximum_filter(part, 7) & mask).any():
            mask |= part
    return mask


def chains(shape: Shape, rng: Generator) -> Array:
    """Rods or beads that lie end to end without touching, as bacteria do."""
    mask = np.zeros(shape, bool)
    radius = log_uniform(rng, 1, 4 if len(shape) == 2 else 3)
    length, gap = radius * rng.uniform(0, 9), rng.uniform(2, 5)
    spread, bend = rng.uniform(0, 0.4), log_uniform(rng, 0.002, 0.04)
    for _ in range(rng.integers(2, 9)):
        points = _wander(*_root(shape, 1, rng)[:2], max(shape), bend, rng)[0]
        taken, start = ndimage.maximum_filter(mask, 5), 0
        while start < len(points):
            stop = start + 1 + int(length * rng.uniform(1 - spread, 1 + spread) / _STEP)
            rod = np.zeros_like(mask)
            stamp(rod, points[start:stop], np.full_like(points[start:stop], radius))
            if not (rod & taken).any():
                mask |= rod
            start = stop + int((2 * radius + gap) / _STEP)
    return mask


def spots(shape: Shape, rng: Generator) -> Array:
    """Blobs a few voxels wide, alone or beside much larger objects."""
    mask = np.zeros(shape, bool)
    centres = rng.random((rng.integers(5, 80), len(shape))) * shape
    radii = log_uniform(rng, 1.2, 3) * rng.uniform(0.8, 1.25, (len(centres), 1))
    stamp(mask, centres, radii * np.ones(len(shape)))
    if rng.random() < 0.4:
        large = assorted(shape, rng)
        mask = large | (mask & ~parts_holding(mask, ndimage.maximum_filter(large, 5), "full"))
    return mask


KINDS = {
    kind.__name__: kind for kind in (vessels, arteries, membranes, blobs, assorted, chains, spots)
}


def roughened(mask: Array, rng: Generator) -> Array:
    """Uneven edges, as drawn labels have."""
    bumps = smooth_noise(mask.shape, log_uniform(rng, 1.5, 4), rng).sample()
    rim = ndimage.gaussian_filter(mask.astype(np.float32), 0.7)
    rough: Array = mask | (rim * (1 + 0.5 * bumps) > 0.5)
    return rough


def stamp(mask: Array, centres: Array, radii: Array) -> None:
    """Draw ellipsoids, each at least one voxel large. `radii` has one row per centre."""
    reaches = np.ceil(radii.max(axis=1)).astype(int)
    for reach in np.unique(reaches):
        centre, radius = centres[reaches == reach, None], radii[reaches == reach, None]
        offsets = np.indices((2 * reach + 1,) * mask.ndim).reshape(mask.ndim, -1).T - reach
        voxels = centre.astype(int) + offsets
        within = (((voxels + 0.5 - centre) / radius) ** 2).sum(axis=2) <= 1
        voxels = voxels[within | ~offsets.any(axis=1)]
        mask[tuple(voxels[((voxels >= 0) & (voxels < mask.shape)).all(axis=1)].T)] = True


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _root(shape: Shape, trunk: float, rng: Generator) -> tuple[Array, Array, float]:
    """A trunk that enters through the border."""
    start = rng.random(len(shape)) * shape
    axis = rng.integers(len(shape))
    start[axis] = rng.integers(2) * (shape[axis] - 1)
    aim = rng.uniform(0.2, 0.8, len(shape)) * shape
    return start, _unit(aim - start), trunk * rng.uniform(0.7, 1)


def _free_run(mask: Array, points: Array, inside: Array, rng: Generator) -> int:
    """How many points a twig keeps: it may stop short of the first tube in its way, or join it."""
    hit = np.zeros(len(points), int)
    hit[inside] = mask[tuple(points[inside].astype(int).T)]
    entries = np.flatnonzero(np.diff(hit[6:]) == 1) + 7
    if not entries.size or rng.random() < 0.35:
        return len(points)
    return int(entries[0] + 2 if rng.random() < 0.4 else entries[0] * rng.uniform(0.4, 0.8))


def _clear_run(mask: Array, points: Array, radii: Array) -> int:
    """How many points a tube keeps if, once clear of its parent, it must touch nothing."""
    room = ndimage.distance_transform_edt(~mask) if mask.any() else np.full(mask.shape, np.inf)
    clear = room[tuple(points.clip(0, np.subtract(mask.shape, 1)).astype(int).T)] > radii + 2
    touches = np.flatnonzero(clear[:-1] & ~clear[1:])
    return int(touches[0]) + 1 if touches.size else len(points)


def _waves(shape: tuple[int, int], length: float, rng: Generator) -> Array:
    """Smooth noise of unit variance along a curve, which changes over `length` voxels."""
    width = length / _STEP
    waves: Array = ndimage.gaussian_filter1d(rng.standard_normal(shape), width, axis=0)
    return waves * math.sqrt(2 * math.sqrt(math.pi) * width)


def _wander(
    start: Array, heading: Array, length: float, bend: float, rng: Generator
) -> tuple[Array, Array]:
    """Points and headings along a smooth random curve."""
    kicks = rng.standard_normal((int(length / _STEP), len(start)))
    turning = ndimage.gaussian_filter1d(kicks, rng.uniform(2, 10), axis=0)
    headings = _unit(heading + bend * np.cumsum(turning, axis=0) + rng.uniform(0.2, 1.2) * turning)
    return start + _STEP * np.cumsum(headings, axis=0), headings


def _cells(shape: Shape, cell: float, rng: Generator) -> Array:
    """A warped Voronoi diagram, in which some cells are crowded by much smaller ones."""
    ndim = len(shape)
    count = max(3, round(math.prod(shape) / cell**ndim))
    seeds = rng.random((count, ndim)) * shape
    crowds = np.repeat(seeds[: round(count * rng.uniform(0, 0.25))], 5, axis=0)
    seeds = np.concatenate([seeds, crowds + rng.normal(0, max(7, cell / 5), crowds.shape)])
    grid = np.indices(shape, dtype=np.float32)
    for scale, amount in ((0.7 * cell, 0.2), (0.2 * cell, 0.2), (3.0, 0.2)):
        shift = scale * amount * rng.uniform(0.3, 1)
        grid += [shift * smooth_noise(shape, scale, rng).sample() for _ in shape]
    distances, near = spatial.KDTree(seeds).query(grid.reshape(ndim, -1).T, k=3)
    # Cells that grow at different speeds meet along arcs.
    speeds = rng.lognormal(0, rng.uniform(0, 0.3), len(seeds))
    first = (distances / speeds[near]).argmin(axis=1)
    cells: Array = near[np.arange(len(near)), first].reshape(shape)
    return cells


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return unit
