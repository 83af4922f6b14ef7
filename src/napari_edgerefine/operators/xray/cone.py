"""Cone-beam projections: a circular orbit and a flat detector.

With depth taken along the central ray, the rows on which a voxel falls depend on its magnification
alone. So the fan-beam matrix is split over a few nodes of magnification and applied to all slices
at once, and one small matrix per node then takes slices to rows.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Region, Shape, field_shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.explicit import PerDevice
from napari_edgerefine.operators.sparse import SparseRows
from napari_edgerefine.operators.xray.checks import check_count, pitch_at_axis, slice_geometry
from napari_edgerefine.operators.xray.geometry import Geometry
from napari_edgerefine.operators.xray.projection import Projection
from napari_edgerefine.operators.xray.projector import CACHE_BYTES, Projector
from napari_edgerefine.operators.xray.rows import Band, Rows

# Beyond this many degrees, the detector's rows and bins have been mixed up.
_MOST_ROLL = 30.0


class _Tables(NamedTuple):
    bands: list[Band]
    #: The factor on each pixel of the upright detector, as `(bins, rows)`.
    slant: torch.Tensor
    rolling: tuple[SparseRows, SparseRows] | None


class VolumeProjection(Projection):
    """Projections in which a detector row sees several slices."""

    name = "parallel-beam projection"
    rows: Rows
    _projector: Projector

    def __init__(
        self,
        geometry: Geometry,
        slices: int,
        rows: int | None = None,
        centre_row: float | None = None,
        roll_deg: float = 0.0,
        centre_slice: float | None = None,
    ) -> None:
        count = check_count("rows", slices if rows is None else rows)
        centre_row = (count - 1) / 2 if centre_row is None else float(centre_row)
        centre_slice = (slices - 1) / 2 if centre_slice is None else float(centre_slice)
        if not math.isfinite(centre_row + centre_slice):
            raise InputError(f"The central row and slice are {centre_row} and {centre_slice}.")
        if not abs(roll_deg) <= _MOST_ROLL:
            raise InputError(
                f"The roll is {roll_deg}°; give at most {_MOST_ROLL:g}°. For a horizontal axis, "
                "swap the data's last two axes, or set the form's axis."
            )
        pixel = geometry.pixel[0]
        z = pixel * (np.arange(slices) - centre_slice)
        self.spacing = (pixel,) * 3
        self._mount(geometry, Rows(z, pixel, count, geometry.pitch, centre_row, float(roll_deg)))

    def _mount(self, geometry: Geometry | Projector, rows: Rows, cache: int = CACHE_BYTES) -> None:
        if isinstance(geometry, Geometry):
            geometry = Projector(replace(geometry, nodes=rows.nodes(geometry)), cache)
        self._place(geometry, (rows.z.size,), (rows.count,))
        self.rows, self._upright = rows, rows.upright(self.geometry)
        self._tables = PerDevice(self._build)

    @property
    def roll_deg(self) -> float:
        return self.rows.roll_deg

    def with_geometry(self, geometry: Geometry, *, cached: bool = True) -> Self:
        other = copy.copy(self)
        other._mount(geometry, self.rows, CACHE_BYTES if cached else 0)
        return other

    @property
    def footprint(self) -> float:
        rows = 1.0 if self.geometry.inverse_square else self.rows.thickness / self.rows.pitch
        return super().footprint * rows

    def _build(self, device: torch.device) -> _Tables:
        geometry, rolling = self.geometry, None
        slant = self._upright.slant(geometry).T ** (-1 if geometry.inverse_square else 1)
        if self.roll_deg:
            matrix = self.rows.rolling(geometry)
            rolling = SparseRows(matrix, device), SparseRows(matrix.T.tocsr(), device)
        factors = torch.from_numpy(np.ascontiguousarray(slant, np.float32)).to(device)
        return _Tables(self._upright.bands(geometry, device), factors, rolling)

    def _forward(self, field: torch.Tensor) -> torch.Tensor:
        bands, slant, rolling = self._tables.on(field.device)
        slabs = [field[band.slices].flatten(1).T.contiguous() for band in bands]
        rays = field.new_zeros(self.data_shape[0], *slant.shape)
        for views, matrix in self._projector.matrices(field.device, transposed=False):
            block = rays[views.start : views.stop].flatten(0, 1)
            for band, slab in zip(bands, slabs, strict=True):
                block[:, band.rows] += (matrix @ slab).view(len(block), -1) @ band.matrix
        rays *= slant
        if rolling is None:
            return rays.transpose(1, 2).contiguous()
        rolled = rolling[0] @ rays.permute(2, 1, 0).flatten(0, 1)
        return rolled.T.contiguous().view(self.data_shape)

    def _adjoint(self, data: torch.Tensor) -> torch.Tensor:
        bands, slant, rolling = self._tables.on(data.device)
        if rolling is not None:
            data = (rolling[1] @ data.flatten(1).T).T.view(len(data), -1, self.geometry.bins)
        rays = torch.mul(data.transpose(1, 2), slant, out=data.new_empty(len(data), *slant.shape))
        field = data.new_zeros(self.shape[0], self.geometry.pixels)
        slabs = [data.new_zeros(field[band.slices].shape[::-1]) for band in bands]
        for views, matrix in self._projector.matrices(data.device, transposed=True):
            block = rays[views.start : views.stop].flatten(0, 1)
            for band, slab in zip(bands, slabs, strict=True):
                slab += matrix @ (block[:, band.rows] @ band.matrix.T).view(-1, slab.shape[1])
        for band, slab in zip(bands, slabs, strict=True):
            field[band.slices] = slab.T
        return field.view(self.shape)

    def _normal(self, field: torch.Tensor) -> torch.Tensor:
        return self._adjoint(self._forward(field))

    def _merged(self, geometry: Geometry, depth: Shape) -> Self:
        coarse = copy.copy(self)
        coarse._mount(geometry, self.rows.coarsened(depth[0], *self._row_factors(depth)))
        return coarse

    def _row_factors(self, depth: Shape) -> Shape:
        rows = max(int(depth[0] * self.rows.thickness / self.rows.pitch + 0.25), 1)
        return (rows if depth[0] > 1 else 1,)

    def margin(self) -> tuple[int | None, ...]:
        low, high = (ends.clip(-1, self.shape[0]) for ends in self.rows.reach(self.geometry))
        return (math.ceil((high - low).max()) + 1, None, None)

    def cropped(self, region: Region) -> tuple[Self, Region]:
        """A slab of whole slices, with the rows whose rays cross no other slice."""
        slices = self._slab(region)[0]
        low, high = self.rows.reach(self.geometry)
        above = (low >= slices.start - 0.5) | (slices.start == 0)
        below = (high <= slices.stop - 0.5) | (slices.stop == self.shape[0])
        rows = _span(above & below)
        if rows.start == rows.stop:
            raise InputError(
                f"Every ray through slices {slices.start} to {slices.stop - 1} crosses others too. "
                f"Take a slab of more than {self.margin()[0]} slices that the detector sees."
            )
        part = replace(
            self.rows,
            z=self.rows.z[slices.start : slices.stop],
            count=rows.stop - rows.start,
            centre=self.rows.centre - rows.start,
        )
        slab = copy.copy(self)
        slab._mount(self._projector, part)
        return slab, self._entries(rows)

    def own_entries(self, region: Region) -> Region:
        """The rows whose rays meet the axis within a slab; beyond them all, the nearest one."""
        slices, rows = self._slab(region)[0], self.rows
        height = (np.arange(rows.count) - rows.centre) * rows.pitch
        nearest = np.round((height - rows.z[0]) / rows.thickness).clip(0, self.shape[0] - 1)
        start, stop = np.searchsorted(nearest, (slices.start, slices.stop)).tolist()
        start = min(start, rows.count - 1)
        return self._entries(slice(start, max(stop, start + 1)))

    def _entries(self, rows: slice) -> Region:
        return (slice(0, self.data_shape[0]), rows, slice(0, self.geometry.bins))

    def working_bytes(self) -> int:
        return super().working_bytes() + 8 * math.prod(self.data_shape)

    def shape_advice(self, found: Shape) -> str:
        views, rows, bins = self.data_shape
        if len(found) != 3:
            return "Give the projections as (views, rows, bins). A single row is a fan beam."
        if found[0] == views and found[1:] != (bins, rows):
            return f"The detector has {found[1]} rows of {found[2]} bins: pass rows= and bins=."
        return super().shape_advice(found)


class ConeBeam(VolumeProjection):
    """Cone-beam projections on a flat detector, as `(views, rows, bins)`.

    Bins are those of `FanBeam`. With `z = (slice − centre_slice) · pixel`, a point falls on row
    `centre_row + z · source_detector / (L · pitch)`. `rows` defaults to the number of slices, and
    the centres to the middle. Under `roll_deg`, the rotation axis falls on the bins
    `centre + (row − centre_row) · tan(roll)`.
    """

    name = "cone-beam projection"

    def __init__(
        self,
        shape: Sequence[int],
        angles_deg: ArrayLike,
        pixel: float = 1.0,
        rows: int | None = None,
        bins: int | None = None,
        pitch: float | None = None,
        *,
        source_origin: float,
        source_detector: float,
        centre: float | None = None,
        centre_row: float | None = None,
        centre_slice: float | None = None,
        roll_deg: float = 0.0,
    ) -> None:
        sizes = field_shape(shape)
        if len(sizes) != 3:
            raise InputError(
                f"The field has shape {sizes}; a cone beam needs (slices, height, width). "
                "One slice is a FanBeam."
            )
        at_axis = pitch_at_axis(pixel, pitch, source_origin, source_detector)
        geometry = slice_geometry(sizes, angles_deg, pixel, bins, at_axis, centre, source_origin)
        super().__init__(geometry, sizes[0], rows, centre_row, roll_deg, centre_slice)


def _span(flags: Array) -> slice:
    marked = np.flatnonzero(flags)
    return slice(int(marked[0]), int(marked[-1]) + 1) if marked.size else slice(0, 0)
