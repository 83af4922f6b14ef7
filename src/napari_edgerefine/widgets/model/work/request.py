"""All that a job needs from the main dock, taken at one moment."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.memory import bytes_for_shapes
from napari_edgerefine.pipeline import problem_of
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.widgets.model.layers.coordinates import Rasterise
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot, first_calibrated

FEW_VIEWS = 32
#: Views times voxels from which a run takes more than some ten seconds.
LONG_SCAN = 10**8


@dataclass(frozen=True)
class Request:
    """Made in the GUI thread. Its methods load arrays, and belong in the background."""

    settings: Settings
    data: Snapshot
    smooth: Snapshot | None = None
    truth: Snapshot | None = None
    mask: Snapshot | None = None
    support: Rasterise | None = None
    attachments: Mapping[str, Snapshot | Array] = field(default_factory=dict)
    #: What came with the data from a scan, a sample or a saved run, with its arrays laid out
    #: like the data's layer.
    origin: Inputs | None = None
    labels: Snapshot | None = None
    region: Rasterise | None = None

    @property
    def grid(self) -> Snapshot | None:
        """The layer whose voxels are the field's, if there is one yet."""
        return self.data if self.settings.physics.data_on_grid else self.smooth

    @property
    def _measure(self) -> Snapshot | None:
        return first_calibrated(self.grid, self.smooth)

    @property
    def _is_scan(self) -> bool:
        return self.settings.physics.data_kind == "projections"

    @property
    def _converted_shape(self) -> tuple[int, ...]:
        return self.settings.physics.converted_shape(self.data.shape)

    @property
    def _voxels(self) -> int:
        found = self.data.shape
        shape = self.grid.shape if self.grid else self.origin and self.origin.shape
        return math.prod(shape or self.settings.physics.field_shape(found) or found)

    @property
    def arguments(self) -> dict[str, Any]:
        """The keywords that `refine` and its kin share."""
        names = ("levels", "threshold", "acceptance", "device")
        return {name: getattr(self.settings, name) for name in names}

    def needed_bytes(self) -> int:
        """The memory of a run, from shapes alone."""
        return bytes_for_shapes((self._voxels,), self._converted_shape)

    def next_step(self) -> str:
        """A sentence that tells a newcomer where they stand."""
        views = self._converted_shape[0]
        if self._is_scan and views > 2 * FEW_VIEWS and views * self._voxels > LONG_SCAN:
            return (
                f"Ready, though {views} views take long. For a first look, raise Binning or "
                "Every n-th view."
            )
        if self.grid is None and self.origin is None:
            return "Check the physics, then press Run. It makes a smooth start first."
        if self.labels is not None:
            return f"Ready. Press Run to refine the outlines of “{self.labels.name}”."
        return "Ready. Press Run; the other tabs are optional."

    def with_smooth(self, smooth: Snapshot | None) -> Request:
        return replace(self, smooth=smooth)

    def inputs(self) -> Inputs:
        like = self.inputs_without_fields()
        mask = like.mask
        if self.mask is not None:
            mask = self._measured(self.mask.read() != 0, mask)
        inputs = replace(
            like,
            data=self.data.read(),
            smooth=None if self.smooth is None else self.smooth.read(),
            truth=None if self.truth is None else self.truth.read(),
            mask=mask,
            labels=None if self.labels is None else self.labels.read(),
        )
        drawn = {role: draw for role in ("support", "region") if (draw := getattr(self, role))}
        if not drawn:
            return inputs
        if self.grid is not None:
            place, shape = self.grid.placement, self.grid.shape
        else:
            problem = problem_of(self.settings, inputs)
            place, shape = self.placement_for(problem), problem.shape
        return replace(inputs, **{role: draw(place, shape) for role, draw in drawn.items()})

    def inputs_without_fields(self) -> Inputs:
        """The geometry and the attachments, with data that have a shape but take no memory."""
        origin = self.origin or Inputs(np.empty(0))
        grid = self.grid
        spacing, unit = origin.spacing, origin.unit
        if (measure := self._measure) is not None:
            spacing, unit = measure.spacing if measure.calibrated else None, measure.unit
        layers = {
            role: getattr(self, role) for role in ("data", "smooth", "truth", "mask", "labels")
        }
        images = {k: part for k, part in self.attachments.items() if isinstance(part, Snapshot)}
        return Inputs(
            np.broadcast_to(np.float32(0), self.data.shape),
            shape=origin.shape if grid is None else grid.shape,
            spacing=spacing,
            unit=unit,
            attachments={key: self._attachment(key) for key in self.attachments},
            attachment_spacings=self._attachment_spacings(images),
            mask=self._like_data(origin.mask),
            noise=self._like_data(origin.noise),
            notes=(*origin.notes, *self.data.notes),
            sources={role: part.name for role, part in {**layers, **images}.items() if part},
            view=self._view(),
        )

    def problem(self) -> Problem:
        return problem_of(self.settings, self.inputs())

    def smooth_steps(self, problem: Problem) -> Job[Array]:
        """The picked smooth field, or a new one where none is picked."""
        if self.smooth is not None:
            return self.smooth.read()
        from napari_edgerefine.reconstruction.starts import reconstruct_steps

        start, device = self.settings.start, self.settings.device
        return (yield from reconstruct_steps(problem, start, device=device))

    def placement_for(self, problem: Problem) -> Placement:
        """Where fields of this problem lie in the viewer."""
        return self.grid.placement if self.grid else Placement.plain(problem.spacing, problem.unit)

    def _view(self) -> dict[str, Any]:
        if (grid := self.grid) is None:
            return {}
        parts = {"field": grid, "data": self.data}
        places = {role: part.measured_placement.to_dict() for role, part in parts.items()}
        return {**places, "affine": (self._measure or grid).affine().tolist(), "space": grid.space}

    def _attachment(self, key: str) -> Array:
        values = self.attachments[key]
        if isinstance(values, Snapshot):
            return values.read()
        views = self.data.placement.kept[0]
        if self._is_scan and len(values) == self.data.whole_shape[views]:
            return values[self.data.index[views]]
        return values

    def _attachment_spacings(self, images: Mapping[str, Snapshot]) -> dict[str, tuple[float, ...]]:
        """An image is resampled only where both it and the field have a voxel size of their own."""
        if self.settings.spacing is not None:
            unit = self.settings.unit
        elif self._measure is not None and self._measure.calibrated:
            unit = self._measure.unit
        else:
            return {}
        return {
            key: units.converted(image.spacing, image.unit, unit)
            for key, image in images.items()
            if image.calibrated
        }

    def _like_data(self, values: Array | None) -> Array | None:
        """The part of an array that came with the data which matches their chosen part."""
        return None if values is None else replace(self.data, source=values, copied=False).read()

    def _measured(self, marked: Array, valid: Array | None) -> Array:
        if valid is None:
            return marked
        if marked.shape != valid.shape:
            raise InputError(f"The mask has shape {marked.shape}; the data have {valid.shape}.")
        both: Array = marked & valid
        return both
