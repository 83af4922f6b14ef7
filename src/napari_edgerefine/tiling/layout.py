"""Cutting a volume into tiles that overlap."""

import math
from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Region, Shape
from napari_edgerefine.errors import InputError

#: Tiles start at multiples of this, so that coarse grids fall where they do in a whole run.
ALIGNMENT = 4
_CHUNK = 128
MOST_TILES = 100_000


@dataclass(frozen=True)
class Tile:
    """`region` is computed, and its part `core` is kept. The cores fill the volume once."""

    index: tuple[int, ...]
    core: Region
    region: Region

    @property
    def name(self) -> str:
        return "-".join(map(str, self.index))

    @property
    def corner(self) -> tuple[int, ...]:
        return tuple(cut.start for cut in self.core)

    @property
    def core_shape(self) -> Shape:
        return tuple(cut.stop - cut.start for cut in self.core)


@dataclass(frozen=True)
class Layout:
    """A regular grid of cores, each grown by `overlap` on the sides that have a neighbour."""

    shape: Shape
    core: Shape
    overlap: Shape

    def __post_init__(self) -> None:
        if math.prod(self.counts) > MOST_TILES:
            raise InputError(
                f"A volume of shape {self.shape} makes more than {MOST_TILES:,} tiles. "
                "Crop it, use a coarser level, or choose larger tiles."
            )

    @property
    def counts(self) -> Shape:
        return tuple(-(-size // core) for size, core in zip(self.shape, self.core, strict=True))

    @property
    def largest(self) -> Shape:
        """The shape that no tile exceeds."""
        axes = zip(self.shape, self.core, self.overlap, self.counts, strict=True)
        return tuple(min(size, core + min(count - 1, 2) * over) for size, core, over, count in axes)

    @property
    def chunks(self) -> Shape:
        """Chunks of a size that suits viewers, none of which lies in two cores."""
        return tuple(
            min(core, _CHUNK)
            if core == size
            else next((side for side in range(_CHUNK, _CHUNK // 4, -1) if core % side == 0), core)
            for size, core in zip(self.shape, self.core, strict=True)
        )

    def tiles(self) -> list[Tile]:
        return [self._tile(index) for index in np.ndindex(self.counts)]

    def _tile(self, index: tuple[int, ...]) -> Tile:
        def grown(margins: Shape) -> Region:
            return tuple(
                slice(max(at * core - margin, 0), min((at + 1) * core + margin, size))
                for at, core, margin, size in zip(
                    index, self.core, margins, self.shape, strict=True
                )
            )

        return Tile(index, grown((0,) * len(index)), grown(self.overlap))


def within(inner: Region, outer: Region) -> Region:
    """Where `inner` lies in an array that holds `outer`."""
    return tuple(
        slice(cut.start - box.start, cut.stop - box.start)
        for cut, box in zip(inner, outer, strict=True)
    )


def given_layout(shape: Shape, overlap: tuple[int | None, ...], core: Shape) -> Layout:
    """Tiles with a given core. Axes whose overlap is None cannot be cut."""
    if len(core) not in (1, len(shape)) or min(core) < 1:
        raise InputError(f"The tile size is {core}; give one positive size, or one for each axis.")
    wanted = zip(shape, overlap, np.broadcast_to(core, len(shape)).tolist(), strict=True)
    cores = tuple(n if over is None else min(_aligned(side), n) for n, over, side in wanted)
    return Layout(shape, cores, tuple(_aligned(over or 0) for over in overlap))


def fitting_layout(shape: Shape, overlap: tuple[int | None, ...], voxels: int) -> Layout:
    """Few tiles of at most `voxels`, overlap included; failing that, the smallest useful ones."""
    counts = [1] * len(shape)
    while True:
        core = tuple(-(-size // count) for size, count in zip(shape, counts, strict=True))
        layout = given_layout(shape, overlap, core)
        # A cut wastes least where the core is long beside its overlap.
        worth = [
            0 if over is None else side / max(over, ALIGNMENT)
            for side, over in zip(layout.core, overlap, strict=True)
        ]
        if math.prod(layout.largest) <= voxels or max(worth) <= 1:
            return layout
        axis = int(np.argmax(worth))
        counts[axis] += 1 + counts[axis] // 16


def _aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT
