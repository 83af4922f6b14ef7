"""The outline of a 2-D body on a grid, cut into one piece for each cell that it crosses.

Distance along an outline is counted clockwise on screen: from the top left corner of a rectangle,
and from the top of a disc.
"""

import math
from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.errors import InputError


@dataclass(frozen=True)
class Outline:
    shape: Shape
    spacing: tuple[float, ...]
    #: Where each piece begins along the outline, and then where the last one ends.
    cuts: Array
    #: The middle (y, x) of each piece, its outward normal and its cell's flat index.
    middles: Array
    normals: Array
    cells: Array
    #: How far each piece lies beyond the centre of its cell, along the normal.
    depths: Array
    #: The share of each face, (2, rows, columns), that lies in the body.
    apertures: Array

    @property
    def length(self) -> float:
        return float(self.cuts[-1])

    def locate(self, points: Array, tolerance: float) -> Array:
        """The distance along the outline of the place nearest to each point."""
        offsets = points[:, None] - self.middles
        tangents = np.stack([self.normals[:, 1], -self.normals[:, 0]], axis=1)
        halves = np.diff(self.cuts) / 2
        along = (offsets * tangents).sum(axis=-1).clip(-halves, halves)
        gaps = np.linalg.norm(offsets - along[..., None] * tangents, axis=-1)
        astray = gaps.min(axis=1) > tolerance
        if astray.any():
            first = int(astray.argmax())
            raise InputError(
                f"The electrode {first} at {points[first].tolist()} is not on the body's outline. "
                "Give (y, x) in the unit of the pixel size, with the first pixel at zero."
            )
        places = self.cuts[:-1] + halves + along
        return np.take_along_axis(places, gaps.argmin(axis=1)[:, None], axis=1)[:, 0]

    def shares(self, centres: Array, width: float) -> Array:
        """The share of each arc that lies on each piece, (arcs, pieces)."""
        starts = ((centres - width / 2) % self.length)[:, None]
        turns = [np.clip(self.cuts + turn - starts, 0, width) for turn in (0, self.length)]
        shares: Array = np.diff(turns[0] + turns[1], axis=1) / width
        return shares


def rectangle(shape: Shape, spacing: tuple[float, ...]) -> Outline:
    """The whole grid."""
    counts = [shape[1], shape[0]] * 2
    normals = np.repeat([(-1.0, 0.0), (0.0, 1.0), (1.0, 0.0), (0.0, -1.0)], counts, axis=0)
    steps = np.stack([normals[:, 1], -normals[:, 0]], axis=1) * spacing
    middles = steps.cumsum(axis=0) - steps / 2 - np.divide(spacing, 2)
    cuts = np.append(0, np.abs(steps).sum(axis=1).cumsum())
    return _outline(shape, spacing, cuts, middles, normals, np.ones((2, *shape)))


def disc(shape: Shape, spacing: tuple[float, ...]) -> Outline:
    """The largest disc in the middle of the grid. Faces that it cuts are partly open."""
    radius = min(np.multiply(shape, spacing)) / 2
    ys, xs = ((np.arange(n + 1) - n / 2) * step for n, step in zip(shape, spacing, strict=True))
    down, across = np.arccos((ys / radius).clip(-1, 1)), np.arcsin((xs / radius).clip(-1, 1))
    crossings = np.concatenate([down, -down, across, math.pi - across]) % (2 * math.pi)
    angles = np.unique(np.append(crossings, (0, 2 * math.pi)).round(7))
    halfway = (angles[:-1] + angles[1:]) / 2
    normals = np.stack([-np.cos(halfway), np.sin(halfway)], axis=1)
    middles = radius * normals + np.multiply(np.subtract(shape, 1), spacing) / 2

    def open_shares(lines: Array, ends: Array) -> Array:
        chords = np.sqrt((radius**2 - lines[1:, None] ** 2).clip(min=0))
        shares = np.diff(np.clip(ends, -chords, chords), axis=1) / np.diff(ends)
        return np.where(shares > 1e-6, shares, 0)

    apertures = np.stack([open_shares(ys, xs), open_shares(xs, ys).T])
    return _outline(shape, spacing, radius * angles, middles, normals, apertures)


def _outline(
    shape: Shape,
    spacing: tuple[float, ...],
    cuts: Array,
    middles: Array,
    normals: Array,
    apertures: Array,
) -> Outline:
    # Stepping a little inwards keeps a piece out of a cell that the body only grazes.
    inside = middles / spacing - 1e-3 * normals
    index = np.rint(inside).astype(int).clip(0, np.subtract(shape, 1))
    depths = ((middles - index * spacing) * normals).sum(axis=1)
    cells = np.ravel_multi_index(tuple(index.T), shape)
    return Outline(shape, spacing, cuts, middles, normals, cells, depths, apertures)
