"""Seeded scenes of any shape, drawn on a grid finer than the voxels.

A scene is measured on that finer grid, so that no operator meets data of its own making.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array, Shape, field_shape
from napari_edgerefine.errors import InputError


@dataclass(frozen=True, eq=False)
class Scene:
    """Values from 0 to 1 on a grid `factor` times as fine. `phases` is None without edges."""

    fine: Array
    factor: int
    phases: int | None

    @property
    def truth(self) -> Array:
        """The mean over each voxel."""
        return block_means(self.fine, (self.factor,) * self.fine.ndim)


def block_means(values: Array, factors: Sequence[int]) -> Array:
    """The mean over blocks; incomplete blocks at the far ends are dropped."""
    for axis, factor in enumerate(factors):
        lines = np.moveaxis(values, axis, 0)
        whole = len(lines) // factor * factor
        total = sum(lines[first:whole:factor] for first in range(factor))
        values = np.moveaxis(np.asarray(total) / factor, 0, axis)
    return np.ascontiguousarray(values)


class _Canvas:
    """The fine grid, with lengths in voxels of the coarse one."""

    def __init__(self, shape: Shape, factor: int, size: float, seed: int) -> None:
        self.shape, self.factor, self.size = shape, factor, size
        self.random = np.random.default_rng(seed)
        self.axes = [((np.arange(n * factor) + 0.5) / factor).astype(np.float32) for n in shape]

    def waves(self, scale: float = 1.0) -> Array:
        """A smooth random field of unit variance, with features about `scale` sizes across."""
        sigma = 0.3 * scale * self.size
        knots = [np.arange(-2 * sigma, n + 3 * sigma, sigma) for n in self.shape]
        field = self.random.standard_normal([k.size for k in knots], dtype=np.float32)
        for axis, places in zip(self.axes, knots, strict=True):
            bells = np.exp(-0.5 * np.minimum((np.subtract.outer(places, axis) / sigma) ** 2, 60))
            bells /= np.linalg.norm(bells, axis=0)
            field = np.tensordot(field, bells.astype(np.float32), (0, 0))
        return field

    def above(self, field: Array, share: float) -> Array:
        """The highest `share` of a field."""
        coarse = field[(slice(None, None, self.factor),) * field.ndim]
        highest: Array = field > np.quantile(coarse, 1 - share)
        return highest

    def sites(self, scale: float) -> Iterator[tuple[tuple[slice, ...], list[Array]]]:
        """Cells about `scale` sizes across: the window of each, and coordinates from −1 to 1."""
        counts = [max(round(n / (scale * self.size)), 1) for n in self.shape]
        for cell in np.ndindex(*counts):
            window = tuple(
                slice(axis.size * place // count, axis.size * (place + 1) // count)
                for axis, place, count in zip(self.axes, cell, counts, strict=True)
            )
            lines = [np.linspace(-1, 1, cut.stop - cut.start, dtype=np.float32) for cut in window]
            yield window, list(np.ix_(*lines))

    def turned(self, grids: list[Array]) -> list[Array]:
        """Coordinates along randomly rotated axes, about a point near the middle."""
        rotation, _ = np.linalg.qr(self.random.normal(size=(len(grids),) * 2))
        moved = [grid - self.random.uniform(-0.12, 0.12) for grid in grids]
        return [
            np.asarray(sum(float(w) * g for w, g in zip(row, moved, strict=True)))
            for row in rotation
        ]

    def blank(self) -> Array:
        return np.zeros([axis.size for axis in self.axes], np.float32)

    def cylinder(self) -> Array:
        """What stays on the detector of a scan at every angle."""
        rows, columns = (
            axis - n / 2 for axis, n in zip(self.axes[-2:], self.shape[-2:], strict=True)
        )
        inside: Array = np.hypot(rows[:, None], columns) < 0.46 * min(self.shape[-2:])
        return inside


def _blobs(canvas: _Canvas) -> Array:
    return canvas.above(canvas.waves(), 0.35)


def _polygons(canvas: _Canvas) -> Array:
    scene = canvas.blank()
    for window, grids in canvas.sites(2.0):
        turned = canvas.turned(grids)
        halves = canvas.random.uniform(0.35, 0.65, len(turned))
        shape = np.all([np.abs(g) < half for g, half in zip(turned, halves, strict=True)], axis=0)
        cuts = (
            turned[0] / halves[0] + turned[1] / halves[1] > 0.3,
            (turned[0] > 0) & (turned[1] > 0),
            np.zeros_like(shape),
        )
        scene[window] = shape & ~cuts[canvas.random.integers(len(cuts))]
    return scene


def _walls(canvas: _Canvas) -> Array:
    field = canvas.waves(1.6)
    slope = np.sqrt(sum(np.square(np.gradient(field, axis=a)) for a in range(field.ndim)))
    walls: Array = np.abs(field) < max(0.1 * canvas.size, 1.25) * canvas.factor * slope
    return walls


def _pores(canvas: _Canvas) -> Array:
    """Round pores, thrown at random from the largest down and kept where they find room."""
    scene, ndim = canvas.blank() + 1, len(canvas.shape)
    throws = math.ceil(5 * math.prod(canvas.shape) / canvas.size**ndim)
    for radius in np.linspace(0.6, 0.2, throws) * canvas.size:
        centre, room = canvas.random.uniform(0, canvas.shape), radius + 0.15 * canvas.size
        window = tuple(
            slice(*np.searchsorted(axis, [middle - room, middle + room]))
            for axis, middle in zip(canvas.axes, centre, strict=True)
        )
        lines = (axis[cut] - c for axis, cut, c in zip(canvas.axes, window, centre, strict=True))
        distance = np.sqrt(sum(np.square(line) for line in np.ix_(*lines)))
        if scene[window][distance < room].all():
            scene[window][distance < radius] = 0
    return scene


def _three_phases(canvas: _Canvas) -> Array:
    solid = canvas.above(canvas.waves(1.4), 0.55)
    return solid * np.where(canvas.above(canvas.waves(1.4), 0.45), np.float32(1), np.float32(0.5))


def _nested(canvas: _Canvas) -> Array:
    field = canvas.waves(1.6)
    return canvas.above(field, 0.5) * np.float32(0.5) + canvas.above(field, 0.14) * np.float32(0.5)


def _gradual(canvas: _Canvas) -> Array:
    field = canvas.waves(1.8)
    scaled: Array = (field - field.min()) / np.ptp(field)
    return scaled


_Painter: TypeAlias = Callable[[_Canvas], Array]
_PAINTERS: dict[str, tuple[_Painter, int | None]] = {
    "blobs": (_blobs, 2),
    "polygons": (_polygons, 2),
    "walls": (_walls, 2),
    "pores": (_pores, 2),
    "three_phases": (_three_phases, 3),
    "nested": (_nested, 3),
    "gradual": (_gradual, None),
}
KINDS = tuple(_PAINTERS)


def scene(
    kind: str,
    shape: Sequence[int],
    seed: int = 0,
    *,
    size: float = 16.0,
    factor: int = 2,
    cylinder: bool = False,
) -> Scene:
    """A scene of one of `KINDS`, with features about `size` voxels across.

    In "three_phases" every phase touches every other; in "nested" the middle one parts the outer
    two. `cylinder` clears all that a rotating detector would lose from sight.
    """
    if kind not in _PAINTERS:
        raise InputError(f"The scene is {kind!r}; choose one of {KINDS}.")
    if not (1 <= size < math.inf and factor >= 1):
        raise InputError(f"The size is {size} and the factor {factor}; both must be at least 1.")
    paint, phases = _PAINTERS[kind]
    canvas = _Canvas(field_shape(shape), factor, size, seed)
    fine = paint(canvas).astype(np.float32)
    if cylinder:
        fine *= canvas.cylinder()
    return Scene(fine, factor, phases)
