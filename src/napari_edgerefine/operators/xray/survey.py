"""A scan reduced to what it takes to place its axis and to size its field."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.operators.xray.alignment import Opposites, Pose, turns_the_other_way
from napari_edgerefine.operators.xray.angles import Coverage
from napari_edgerefine.operators.xray.geometry import Geometry
from napari_edgerefine.operators.xray.inspection import shadow_radius
from napari_edgerefine.operators.xray.readout import Readout, block_means
from napari_edgerefine.operators.xray.sinograms import bridged, centre_of

_MOST_VIEWS, _MOST_BANDS, _AT_ONCE = 400, 64, 16


@dataclass(frozen=True, eq=False)
class Survey:
    """Some views without gaps, in which each band is the mean of `merged` of the `rows`."""

    bands: Array
    geometry: Geometry
    rows: int
    merged: int
    centre_row: float

    @classmethod
    def of(cls, readout: Readout, geometry: Geometry) -> Survey:
        views, rows = readout.shape[0], readout.frames.frame[0]
        step, merged = -(-views // _MOST_VIEWS), -(-rows // _MOST_BANDS)
        stretch = step * _AT_ONCE
        cuts = [slice(first, first + stretch, step) for first in range(0, views, stretch)]
        numbers = np.arange(0, views, step)
        if numbers[-1] != views - 1:  # The last view of a half turn is opposite to the first.
            cuts, numbers = [*cuts, slice(views - 1, views)], np.append(numbers, views - 1)
        bands = np.concatenate([block_means(readout.read(cut), merged, 1) for cut in cuts])
        known = np.isfinite(bands)
        kept = known.mean(axis=(1, 2)) >= min(0.5, known.mean())
        geometry = replace(geometry, angles_deg=geometry.angles_deg[numbers[kept]])
        return cls(bridged(bands[kept], known[kept]), geometry, rows, merged, (rows - 1) / 2)

    def pose(self, centre: float | None, roll: float | None, *, may_reverse: bool = False) -> Pose:
        """The axis, with what is not given found as far as the views can tell it."""
        middle = (self.centre_row - (self.merged - 1) / 2) / self.merged
        rays = Opposites(self.bands, self.geometry, middle, self.merged)
        reverse = may_reverse and turns_the_other_way(rays, centre)
        if reverse:
            geometry = replace(self.geometry, angles_deg=-self.geometry.angles_deg)
            rays = replace(rays, geometry=geometry)
        pose = Pose(centre_of(rays) if centre is None else centre, roll or 0.0)
        if roll != 0 and rays.exist and self.bands.shape[1] >= 4:
            leaning = rays.polished(pose, centre=centre is None, roll=roll is None)
            pose = leaning if leaning.roll_deg and rays.matches(leaning) else pose
        return pose._replace(reverse=reverse)

    def field_side(self, centre: float) -> int:
        """The bins, or as many more pixels on either side as the object needs."""
        geometry = self.geometry
        whole = not Coverage(geometry.angles_deg, 360.0).limited
        radius = shadow_radius(self.bands, centre, both_sides=not whole)
        beyond = radius * geometry.pitch / geometry.pixel[1] - geometry.bins / 2
        return geometry.bins + 2 * (math.ceil(beyond) + 2) if beyond > 0 else geometry.bins

    def field_height(self, centre: float) -> int:
        """The rows, and the slices that the outermost rays cross if they meet the object."""
        geometry, ends = self.geometry, self.bands[:, [0, -1]]
        noise = 1.05 * np.median(np.abs(np.diff(ends))) / math.sqrt(len(ends))
        shaded = ends.mean(0) > max(0.05 * np.quantile(self.bands, 0.99), 5 * noise)
        depth = shadow_radius(ends, centre, both_sides=True) if shaded.any() else 0.0
        reach = max(self.centre_row, self.rows - 1 - self.centre_row)
        spread = min(depth, geometry.bins) * geometry.pitch * geometry.divergence
        return math.ceil((self.rows + 2 * math.ceil(reach * spread)) * self._scale - 1e-3)

    @property
    def _scale(self) -> float:
        return self.geometry.pitch / self.geometry.pixel[1]
