"""X-ray projections in parallel and fan beam, of one slice or a stack of slices."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Bounds, Shape, field_shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.base import Coarse, Effort, Operator, Parameters, Pullback
from napari_edgerefine.operators.explicit import ExplicitOperator
from napari_edgerefine.operators.xray.angles import Coverage
from napari_edgerefine.operators.xray.checks import (
    angle_count_advice,
    pitch_at_axis,
    slice_geometry,
)
from napari_edgerefine.operators.xray.geometry import Geometry
from napari_edgerefine.operators.xray.inspection import find_air
from napari_edgerefine.operators.xray.patches import PatchProjector, patch_projector
from napari_edgerefine.operators.xray.symmetry import AnyProjector, projector_for

_CONE = "If the rows are those of a cone, use cone beam."
# The wavenumber, in radians per bin, at which the preconditioner levels off.
_RAMP_KNEE = 0.7
# Patches serve so many slices. More of them share the cost of reading a plain matrix anyway.
_FEW_SLICES = 8
# Plain matrices, which are exact, are kept up to so many entries; on a coarse grid, up to fewer.
_EXACT_ENTRIES, _EXACT_COARSE_ENTRIES = 6e6, 4e5
# On a coarse grid, views are merged until the field's rim moves by so many voxels between them.
# A short arc tells depth only by the little that its views differ, so fewer of them are merged.
_RIM_TRAVEL, _SHORT_ARC_TRAVEL = 2.3, 1.2
# Views are dense, and leave the priors little to do, if no gap has so many degrees.
_DENSE_GAP = 4.2
# The coarse grids then leave the finest one this share of its steps.
_DENSE_FINISH = 0.4
# An axis within this share of the detector from its middle counts as centred.
_CENTRED = 0.02
# An arc is short if it sees less than this share of all directions.
_SHORT_ARC = 0.45
#: The scatter of a line integral, in pixels of full contrast, that the voxel grid causes at edges.
#: Measured on exact projections of discs and balls, after their blur is fitted.
_GRID_ERROR = 0.17


class Projection(ExplicitOperator):
    """Line integrals, as `(views, bins)` or `(views, slices, bins)`."""

    response = "hardening"
    nonnegative = True
    has_views = True
    natural_bounds: Bounds = (0.0, None)
    spacing: tuple[float, ...]
    geometry: Geometry

    def __init__(self, shape: Shape, geometry: Geometry) -> None:
        self.spacing = (geometry.pixel[0],) * len(shape)
        self._place(_projector(geometry, shape[:-2]), shape[:-2], shape[:-2])

    def _place(
        self, projector: AnyProjector | PatchProjector, slices: Shape, measured_slices: Shape
    ) -> None:
        self._projector, self.geometry = projector, projector.geometry
        self.shape = (*slices, self.geometry.y.size, self.geometry.x.size)
        self.data_shape = (self.geometry.angles_deg.size, *measured_slices, self.geometry.bins)
        self._slices = math.prod(measured_slices)
        self._coarse: dict[Shape, Coarse] = {}

    @property
    def angles_deg(self) -> Array:
        return self.geometry.angles_deg.copy()

    @property
    def centre(self) -> float:
        """The bin on which the rotation axis falls."""
        return self.geometry.centre

    def with_centre(self, centre: float) -> Self:
        """The same scan with the rotation axis on another bin."""
        return self.with_geometry(replace(self.geometry, centre=float(centre)))

    def with_geometry(self, geometry: Geometry, *, cached: bool = True) -> Self:
        """The same slices under another geometry. One that is used once need not be `cached`."""
        moved = copy.copy(self)
        projector = _projector(geometry, self.shape[:-2]) if cached else projector_for(geometry, 0)
        moved._place(projector, self.shape[:-2], self.data_shape[1:-1])
        return moved

    def parameters(self) -> Parameters:
        return {"centre": (self.centre,)}

    def with_parameters(self, values: Parameters) -> Self:
        (centre,) = values.get("centre", (self.centre,))
        return self if centre == self.centre else self.with_centre(centre)

    def preconditioner(self, device: torch.device) -> Pullback:
        """A ramp filter: projections see coarse structure hundreds of times as well as fine."""
        from scipy import fft

        bins = self.geometry.bins
        gains = np.minimum(np.arange(1, bins + 1) * np.pi / bins / _RAMP_KNEE, 1.0)
        matrix = fft.idctn(np.diag(gains).astype(np.float32), norm="ortho")
        ramp = torch.from_numpy(matrix).to(device)
        return lambda data: data @ ramp

    @property
    def footprint(self) -> float:
        """What a voxel on the axis adds to the sum of one view."""
        return math.prod(self.geometry.pixel) / self.geometry.pitch

    def _forward(self, field: torch.Tensor) -> torch.Tensor:
        rays = self._projector.forward(self._columns(field))
        views = rays.view(self.data_shape[0], self.geometry.bins, self._slices)
        return views.transpose(1, 2).contiguous().view(self.data_shape)

    def _adjoint(self, data: torch.Tensor) -> torch.Tensor:
        return self._field(self._projector.adjoint(rays_as_columns(data)))

    def _normal(self, field: torch.Tensor) -> torch.Tensor:
        return self._field(self._projector.adjoint(self._projector.forward(self._columns(field))))

    def _columns(self, field: torch.Tensor) -> torch.Tensor:
        return field.reshape(-1, self.geometry.pixels)[: self._slices].T.contiguous()

    def _field(self, columns: torch.Tensor) -> torch.Tensor:
        slices = columns.T.contiguous()
        if unmeasured := math.prod(self.shape[:-2]) - self._slices:
            slices = torch.nn.functional.pad(slices, (0, 0, 0, unmeasured))
        return slices.view(self.shape)

    def held_out(self) -> Array:
        hidden = Coverage(self.geometry.angles_deg).held_out()
        return hidden.reshape(-1, *(1,) * (len(self.shape) - 1))

    def coarsened(self, factors: Shape) -> Coarse | None:
        factors = tuple(factors)
        if factors in self._coarse:
            return self._coarse[factors]
        geometry, (*depth, rows, columns) = self.geometry, factors
        voxel = min(rows * geometry.pixel[0], columns * geometry.pixel[1])
        bins = max(int(voxel / geometry.pitch + 0.25), 1) if rows * columns > 1 else 1
        travel = _SHORT_ARC_TRAVEL if self.directions_seen() < _SHORT_ARC else _RIM_TRAVEL
        views = self._views_within(travel * voxel) if rows * columns > 1 else 1
        data_factors = (views, *self._row_factors(tuple(depth)), bins)
        sizes = [size // f for size, f in zip(self.data_shape, data_factors, strict=True)]
        if not min(sizes):
            return None
        coarse = self._merged(geometry.coarsened(rows, columns, views, bins), tuple(depth))
        coarse.spacing = tuple(size * f for size, f in zip(self.spacing, factors, strict=True))
        return self._coarse.setdefault(factors, Coarse(coarse, data_factors))

    def _row_factors(self, depth: Shape) -> Shape:
        """How many rows merge when so many slices do."""
        return depth

    def _merged(self, geometry: Geometry, depth: Shape) -> Self:
        coarse = copy.copy(self)
        slices = tuple(-(-size // f) for size, f in zip(self.shape, depth, strict=False))
        rows = tuple(size // f for size, f in zip(self.data_shape[1:], depth, strict=False))
        coarse._place(_projector(geometry, slices, _EXACT_COARSE_ENTRIES), slices, rows)
        return coarse

    def _views_within(self, distance: float) -> int:
        """How many successive views pass before the rim of the field has moved by `distance`."""
        angles = self.geometry.angles_deg
        rim = max(np.ptp(self.geometry.x), np.ptp(self.geometry.y)) / 2
        travel = rim * np.deg2rad(np.abs(np.diff(angles)).max(initial=0))
        return int(np.clip(distance / travel, 1, max(angles.size // 16, 1))) if travel else 1

    def shows_background(self, data: Array, mask: Array | None) -> bool:
        """Air is at an end of the detector, or where a turning object leaves one free."""
        if self.natural_bounds[0] is None:  # The inside of a sample.
            return False
        some = slice(None, None, -(-len(data) // 32))
        views = data[some] if mask is None else np.where(mask[some], data[some], np.nan)
        air = find_air(views.reshape(len(views), -1, views.shape[-1]), bright=False)
        return any(air.ends) or not air.level > 0.1 * air.contrast

    def has_symmetric_mean(self) -> bool:
        """A full turn shows every ray from both ends, mirrored about the axis."""
        centred = abs(self.centre - (self.geometry.bins - 1) / 2) < _CENTRED * self.geometry.bins
        return centred and not Coverage(self.angles_deg, 360.0).limited

    def grid_error(self) -> float:
        return _GRID_ERROR * max(self.geometry.pixel)

    def directions_seen(self) -> float:
        directions = np.sort(self.angles_deg % 180)
        return 1 - float(np.diff(directions, append=directions[0] + 180).max()) / 180

    def effort(self) -> Effort:
        """What the views miss is smeared far, and is settled on the coarse grids or not at all."""
        seen = self.directions_seen()
        if (1 - seen) * 180 < _DENSE_GAP:
            return Effort(steps=3.0, patience=1.0, wells=2.0, finish=_DENSE_FINISH)
        patience = 1.5 if Coverage(self.angles_deg).limited else 2.0
        return Effort(steps=3.0, patience=patience, wells=2.0, anneals=seen < _SHORT_ARC)

    def margin(self) -> tuple[int | None, ...]:
        return (0, None, None)[-len(self.shape) :]

    def cropped(self, region: tuple[slice, ...]) -> tuple[Operator, tuple[slice, ...]]:
        """A slab of whole slices. It shares this operator's matrices."""
        sizes = tuple(map(len, self._slab(region)))
        measured = tuple(len(range(self._slices)[cut]) for cut in region[:-2])
        slab = copy.copy(self)
        slab._place(self._projector, sizes, measured)
        return slab, (slice(0, self.data_shape[0]), *region[:-2], slice(0, self.geometry.bins))

    def _slab(self, region: tuple[slice, ...]) -> list[range]:
        cuts = [range(size)[cut] for cut, size in zip(region, self.shape, strict=True)]
        if tuple(map(len, cuts[-2:])) != self.shape[-2:]:
            raise InputError(
                "Every ray crosses its whole slice, so a scan can be cut along z only."
            )
        return cuts[:-2]

    def working_bytes(self) -> int:
        return self._projector.working_bytes + 8 * math.prod(self.shape)

    def shape_advice(self, found: Shape) -> str:
        layout = "(views, slices, bins)" if len(self.shape) == 3 else "(views, bins)"
        expected = self.data_shape
        if sorted(found) == sorted(expected):
            return f"The sinogram looks transposed: store it as {layout} = {expected}."
        if len(found) != len(expected):
            advice = f"A field of shape {self.shape} needs projections as {layout}."
            return f"{advice} {_CONE}" if len(found) == 3 else advice
        if found[0] != expected[0]:
            return angle_count_advice(expected[0], found)
        if found[-1] != expected[-1]:
            return f"The detector has {found[-1]} bins: pass bins={found[-1]}."
        return f"Each of the field's slices needs one detector row. {_CONE}"


class ParallelBeam(Projection):
    """Parallel-beam projections.

    With `x = (col − c) · pixel`, `y = (c − row) · pixel` and `c = (n − 1) / 2`, a point falls on
    bin `centre + (x cos t + y sin t) / pitch`. `bins` defaults to the image's width, `pitch` to
    `pixel`, and `centre` to the middle of the detector.
    """

    name = "parallel-beam projection"

    def __init__(
        self,
        shape: Sequence[int],
        angles_deg: ArrayLike,
        pixel: float = 1.0,
        bins: int | None = None,
        pitch: float | None = None,
        centre: float | None = None,
    ) -> None:
        sizes, pitch = field_shape(shape), pixel if pitch is None else pitch
        super().__init__(sizes, slice_geometry(sizes, angles_deg, pixel, bins, pitch, centre))


class FanBeam(Projection):
    """Fan-beam projections on a flat detector. Each slice of a stack is a fan of its own.

    A point falls on bin `centre + (x cos t + y sin t) · source_detector / (L · pitch)`, where
    `L = source_origin − x sin t + y cos t`. `pitch` is the size of a bin on the detector, and
    defaults to the magnified `pixel`. The rest is as in `ParallelBeam`.
    """

    name = "fan-beam projection"

    def __init__(
        self,
        shape: Sequence[int],
        angles_deg: ArrayLike,
        pixel: float = 1.0,
        bins: int | None = None,
        pitch: float | None = None,
        *,
        source_origin: float,
        source_detector: float,
        centre: float | None = None,
    ) -> None:
        sizes = field_shape(shape)
        at_axis = pitch_at_axis(pixel, pitch, source_origin, source_detector)
        geometry = slice_geometry(sizes, angles_deg, pixel, bins, at_axis, centre, source_origin)
        super().__init__(sizes, geometry)
        if len(self.shape) == 3:
            self.notes = (f"Each slice was taken as a fan of its own. {_CONE}",)


def _projector(
    geometry: Geometry, slices: Shape, exact_entries: float = _EXACT_ENTRIES
) -> AnyProjector | PatchProjector:
    few = math.prod(slices) <= _FEW_SLICES
    return (patch_projector(geometry, exact_entries) if few else None) or projector_for(geometry)


def rays_as_columns(data: torch.Tensor) -> torch.Tensor:
    """Projections as `(views · bins, slices)`."""
    views = data.reshape(data.shape[0], -1, data.shape[-1])
    return views.transpose(1, 2).contiguous().view(-1, views.shape[1])
