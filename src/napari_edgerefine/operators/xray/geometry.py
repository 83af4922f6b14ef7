"""Where each pixel's shadow falls on the detector."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch


class Footprints(NamedTuple):
    """Per pixel and view: the middle and the width in bins, and the sum over all bins.

    `zoom` is the magnification over that of the axis, and None in a parallel beam.
    """

    middle: torch.Tensor
    width: torch.Tensor
    total: torch.Tensor
    zoom: torch.Tensor | None = None


@dataclass(frozen=True, eq=False)
class Geometry:
    """One slice of a scan. Parallel beam has `divergence` 0.

    A point falls on `centre + s / (pitch · (1 + divergence · d))`, where `s = x cos t + y sin t`
    and `d = y cos t − x sin t`. So `pitch` is the bin size as seen at the rotation axis, and
    `divergence` is one over the distance from there to the source.
    """

    y: Array
    x: Array
    pixel: tuple[float, float]
    angles_deg: Array
    bins: int
    pitch: float
    centre: float
    divergence: float = 0.0
    #: Weigh shadows by the inverse square of the distance, as filtered back-projection does.
    inverse_square: bool = False
    #: Each bin is split over so many evenly spaced magnifications, for a cone beam's rows.
    nodes: int = 1

    @property
    def pixels(self) -> int:
        return self.y.size * self.x.size

    @property
    def radius(self) -> float:
        """The distance from the axis to the farthest pixel."""
        return float(np.hypot(np.abs(self.y).max(), np.abs(self.x).max()))

    @property
    def rays(self) -> int:
        """The entries of one view."""
        return self.bins * self.nodes

    @property
    def zoom_range(self) -> tuple[float, float]:
        """The least and the greatest magnification in the field, over that of the axis."""
        depth = self.divergence * self.radius
        return 1 / (1 + depth), 1 / (1 - depth)

    @property
    def taps(self) -> int:
        """The most bins that one shadow can touch."""
        nearest = 1 - self.divergence * self.radius
        slant = np.hypot(1, self.divergence * self.radius / nearest)
        return int(np.ceil(max(self.pixel) / self.pitch * slant / nearest - 1e-6)) + 1

    def points(self, device: torch.device) -> torch.Tensor:
        """One row `(x, y, 1)` per pixel, in bins."""
        table = np.ones((self.y.size, self.x.size, 3), np.float32)
        table[..., 0], table[..., 1] = self.x / self.pitch, self.y[:, None] / self.pitch
        return torch.from_numpy(table.reshape(-1, 3)).to(device)

    def directions(self, device: torch.device) -> torch.Tensor:
        """Per view, the factors that take `points` to `s` and to `1 + divergence · d`."""
        turns, bend = np.deg2rad(self.angles_deg % 360), self.divergence * self.pitch
        cos, sin = np.cos(turns), np.sin(turns)
        factors = [[cos, sin, np.zeros_like(cos)], [-bend * sin, bend * cos, np.ones_like(cos)]]
        return torch.from_numpy(np.array(factors, np.float32)).to(device)

    def footprints(self, points: torch.Tensor, directions: torch.Tensor) -> Footprints:
        """Distance-driven shadows: boxes that tile the detector along each row or column."""
        height, width = (size / self.pitch for size in self.pixel)
        area = height * width * self.pitch
        across, along = directions
        offset = points @ across
        if not self.divergence:
            extent = torch.maximum(width * across[0].abs(), height * across[1].abs())
            return Footprints(offset.add_(self.centre), extent, offset.new_tensor(area))
        zoom = (points @ along).reciprocal_()
        offset.mul_(zoom)
        by_x = torch.addcmul(width * across[0], offset, along[0], value=-width).abs_()
        by_y = torch.addcmul(height * across[1], offset, along[1], value=-height).abs_()
        if self.inverse_square:
            total = zoom.square()
        else:
            slant = offset.square().mul_((self.divergence * self.pitch) ** 2).add_(1).sqrt_()
            total = slant.mul_(zoom)
        extent = torch.maximum(by_x, by_y).mul_(zoom)
        return Footprints(offset.add_(self.centre), extent, total.mul_(area), zoom)

    def coarsened(self, rows: int, columns: int, views: int, bins: int) -> Geometry:
        """The geometry with so many rows, columns, views and bins merged into one."""
        height, width = self.pixel
        whole = self.angles_deg.size // views * views
        return replace(
            self,
            y=self.y[::rows] - height * (rows - 1) / 2,
            x=self.x[::columns] + width * (columns - 1) / 2,
            pixel=(height * rows, width * columns),
            angles_deg=self.angles_deg[:whole].reshape(-1, views).mean(axis=1),
            bins=self.bins // bins,
            pitch=self.pitch * bins,
            centre=(self.centre - (bins - 1) / 2) / bins,
        )
