"""The vertical half of a cone beam: from slices to detector rows, and the detector's roll."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.operators.xray.geometry import Geometry

# Slices per product: enough to fill a CPU's vectors, and few enough to reach few rows.
_SLAB = 32
# Between neighbouring nodes of magnification, no shadow moves by more voxels than this.
_NODE_SHIFT = 1.0


class Band(NamedTuple):
    """`matrix` takes `(nodes · slices)` of a slab to the rows that it can reach."""

    slices: slice
    rows: slice
    matrix: torch.Tensor


@dataclass(frozen=True, eq=False)
class Rows:
    """Slices at the heights `z`, and `count` rows that are `pitch` apart as seen at the axis.

    The orbit's plane meets the detector on row `centre`. The detector is turned by `roll_deg`
    about the point where the central ray meets it.
    """

    z: Array
    thickness: float
    count: int
    pitch: float
    centre: float
    roll_deg: float = 0.0

    def nodes(self, geometry: Geometry) -> int:
        """How many magnifications it takes to interpolate all others."""
        low, high = geometry.zoom_range
        seen = max(self.centre + 0.5, self.count - 0.5 - self.centre) * self.pitch / low
        shift = min(np.abs(self.z).max(), seen) * (high - low) / max(self.thickness, self.pitch)
        return 1 + math.ceil(shift / _NODE_SHIFT)

    def upright(self, geometry: Geometry) -> Rows:
        """A detector without roll that is tall enough to hold this one."""
        if not self.roll_deg:
            return self
        heights = self._upright_positions(geometry, corners=True)[0]
        first, last = math.floor(heights.min()), math.ceil(heights.max())
        return replace(self, count=last - first + 2, centre=self.centre - first, roll_deg=0.0)

    def bands(self, geometry: Geometry, device: torch.device) -> list[Band]:
        """Each row's share of each slice, at every node of magnification."""
        zooms = np.linspace(*geometry.zoom_range, geometry.nodes)[:, None, None]
        # Filtered back-projection reads the rows under a voxel, where a projection adds to them.
        gain = self.pitch / (zooms * self.thickness) if geometry.inverse_square else 1.0
        bands = []
        for first in range(0, self.z.size, _SLAB):
            slices = slice(first, first + _SLAB)
            middle = self.centre + zooms * self.z[slices, None] / self.pitch
            half = zooms * self.thickness / (2 * self.pitch)
            low, high = middle - half, middle + half
            start = max(math.floor(low.min() + 0.5), 0)
            rows = np.arange(start, min(math.ceil(high.max() + 0.5), self.count))
            if rows.size:
                shares = gain * (np.minimum(high, rows + 0.5) - np.maximum(low, rows - 0.5)).clip(0)
                matrix = torch.from_numpy(shares.reshape(-1, rows.size).astype(np.float32))
                bands.append(Band(slices, slice(start, start + rows.size), matrix.to(device)))
        return bands

    def slant(self, geometry: Geometry) -> Array:
        """Per row and bin, the length of a ray over that of its trace in the orbit's plane."""
        across = (np.arange(geometry.bins) - geometry.centre) * geometry.pitch * geometry.divergence
        up = (np.arange(self.count)[:, None] - self.centre) * self.pitch * geometry.divergence
        return np.asarray(np.sqrt(1 + up**2 / (1 + across**2)))

    def rolling(self, geometry: Geometry) -> Any:
        """The SciPy matrix that interpolates this detector's pixels from the upright one's."""
        from scipy import sparse

        upright, bins = self.upright(geometry), geometry.bins
        heights, places = self._upright_positions(geometry)
        row, down = np.divmod(heights + (upright.centre - self.centre), 1)
        place, right = np.divmod(places.clip(0, bins - 1), 1)
        after = np.minimum(place + 1, bins - 1)
        sources = [(row + i) * bins + at for i in (0, 1) for at in (place, after)]
        weights = [a * b for a in (1 - down, down) for b in (1 - right, right)]
        return sparse.csr_array(
            (
                np.stack(weights, -1).astype(np.float32).ravel(),
                np.stack(sources, -1).astype(np.int32).ravel(),
                np.arange(row.size + 1, dtype=np.int32) * 4,
            ),
            shape=(row.size, upright.count * bins),
        )

    def reach(self, geometry: Geometry) -> tuple[Array, Array]:
        """Per row, the lowest and the highest slice that its rays cross, as fractions."""
        side = max(geometry.centre, geometry.bins - 1 - geometry.centre) * geometry.pitch
        roll = math.radians(self.roll_deg)
        half = self.pitch / 2 + (side * abs(math.sin(roll)) + self.pitch if roll else 0)
        middle = (np.arange(self.count) - self.centre) * self.pitch * math.cos(roll)
        ends = [(middle + edge) / zoom for edge in (-half, half) for zoom in geometry.zoom_range]
        slices = (np.array(ends) - self.z[0]) / self.thickness
        return slices.min(0), slices.max(0)

    def coarsened(self, slices: int, rows: int) -> Rows:
        return replace(
            self,
            z=self.z[::slices] + self.thickness * (slices - 1) / 2,
            thickness=self.thickness * slices,
            count=self.count // rows,
            pitch=self.pitch * rows,
            centre=(self.centre - (rows - 1) / 2) / rows,
        )

    def _upright_positions(self, geometry: Geometry, corners: bool = False) -> tuple[Array, Array]:
        """The row and the bin on which each pixel would lie without the roll."""
        rows, bins = np.arange(self.count), np.arange(geometry.bins)
        if corners:
            rows, bins = rows[[0, -1]], bins[[0, -1]]
        up = (rows[:, None] - self.centre) * self.pitch
        across = (bins - geometry.centre) * geometry.pitch
        cos, sin = math.cos(math.radians(self.roll_deg)), math.sin(math.radians(self.roll_deg))
        return (
            self.centre + (across * sin + up * cos) / self.pitch,
            geometry.centre + (across * cos - up * sin) / geometry.pitch,
        )
