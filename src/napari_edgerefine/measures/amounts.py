"""How much there is of each phase, and how sure that is. All are sums, so tiles add up."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.measures.areas import interface_faces
from napari_edgerefine.measures.extent import Extent

#: Standard deviations that hold 95 % of a normal error.
COVERAGE = 1.96


@dataclass(frozen=True)
class Doubt:
    """How far interfaces may lie from where they are drawn, in physical units.

    `shift` is the deviation of a displacement that all of them share, which no number of voxels
    averages out. `scatter` is the variance of the volume that noise moves, per area of interface.
    """

    shift: float
    scatter: float

    def margins(self, areas: Array) -> Array:
        """Half the 95 % interval of a volume with so much interface."""
        margins: Array = COVERAGE * np.sqrt(np.square(self.shift * areas) + self.scatter * areas)
        return margins


@dataclass(frozen=True)
class Amounts:
    """Per phase and in physical units: its volume, and the area of its interface with the others.

    Runs of format 1 counted voxels and have no areas. What needs those is NaN for them.
    """

    volumes: tuple[float, ...]
    areas: tuple[float, ...] = ()

    def __add__(self, other: Amounts) -> Amounts:
        volumes, areas = np.add(self.volumes, other.volumes), np.add(self.areas, other.areas)
        return Amounts(tuple(volumes.tolist()), tuple(areas.tolist()))

    @property
    def fractions(self) -> tuple[float, ...]:
        return self._of_the_whole(np.array(self.volumes))

    @property
    def specific_surfaces(self) -> tuple[float, ...]:
        return self._of_the_whole(np.array(self.areas or [math.nan] * len(self.volumes)))

    def fraction_intervals(self, doubt: Doubt | None) -> tuple[tuple[float, float], ...]:
        if doubt is None or not self.areas:
            return ((math.nan, math.nan),) * len(self.volumes)
        margins = self._of_the_whole(doubt.margins(np.array(self.areas)))
        pairs = zip(self.fractions, margins, strict=True)
        return tuple(
            (max(share - margin, 0.0), min(share + margin, 1.0)) for share, margin in pairs
        )

    def mean_chord(self, phase: int, ndim: int, doubt: Doubt | None) -> tuple[float, float]:
        """The mean length of a random line's stretches within a phase, and half its 95 % interval.

        By Cauchy's formula that is 4 V / S in a volume and π A / P in an image. It sizes a network
        too, which has no diameter. Only the volume's doubt enters the interval.
        """
        area = self.areas[phase] if self.areas else 0.0
        if not area:
            return math.nan, math.nan
        per_volume = (4 if ndim == 3 else math.pi) / area
        margin = math.nan if doubt is None else float(doubt.margins(np.array(area)))
        return per_volume * self.volumes[phase], per_volume * margin

    def _of_the_whole(self, values: Array) -> tuple[float, ...]:
        return tuple((values / (sum(self.volumes) or 1.0)).tolist())


def amounts_in(extent: Extent, spacing: tuple[float, ...], core: Region = ()) -> Amounts:
    """The amounts in the `core` of a field, whose other voxels only lend their normals."""
    counted = np.zeros(extent.labels.shape, bool)
    counted[core] = True
    volumes: list[float] = []
    areas: list[float] = []
    for phase in range(len(extent.shares)):
        volumes.append(float(extent.share(phase)[core].sum(dtype=float)) * math.prod(spacing))
        shared = len(extent.shares) == 2 and phase == 1
        areas.append(areas[0] if shared else _interface(extent, phase, spacing, counted.ravel()))
    return Amounts(tuple(volumes), tuple(areas))


def _interface(extent: Extent, phase: int, spacing: tuple[float, ...], counted: Array) -> float:
    total, inside = 0.0, extent.inside
    for faces in interface_faces(extent.shares[phase], spacing):
        own = counted[faces.inner]
        if inside is not None:
            own &= inside.ravel()[faces.inner] & inside.ravel()[faces.outer]
        total += float(faces.areas[own].sum())
    return total
