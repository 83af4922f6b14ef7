"""The forms for X-ray scans."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from napari_edgerefine.arrays import Array, Region, Shape, read_part
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.physics import Attachment, Physics, Setting
from napari_edgerefine.operators.xray.projection import (
    SUPPORTED,
    FanBeam,
    ParallelBeam,
    Projection,
    angle_count_advice,
)
from napari_edgerefine.operators.xray.sinograms import estimate_centre
from napari_edgerefine.options import option

_SLICES_FOR_CENTRE = 8


@dataclass(frozen=True)
class ScanPhysics(Physics):
    """What parallel and fan beam share."""

    data_kind = "projections"
    attachments = (
        Attachment(
            "angles", "Angles", "values", "One angle per view; overrides those of the form."
        ),
    )

    first_angle: float = option(0.0, "The angle of the first view.", rare=True)
    last_angle: float | None = option(
        None, "The angle of the last view. If neither it nor the step is set: an even full scan."
    )
    angle_step: float | None = option(
        None, "From one view to the next; negative for descending angles.", rare=True
    )
    angle_unit: Literal["degrees", "radians"] = option(
        "degrees", "The unit of the angles, in the form and in the list.", rare=True
    )
    centre: float | None = option(
        None,
        "The bin on which the rotation axis falls, counted from 0. Estimated if not set.",
        label="Rotation centre",
    )
    pixel: float | None = option(
        None,
        "The size of a pixel of the field. If not set: the field's scale, else one bin's worth.",
        label="Pixel size",
        minimum=0,
        rare=True,
    )
    pitch: float | None = option(
        None,
        "The size of a detector bin, in the pixel's unit. If not set: one pixel's worth.",
        label="Detector pitch",
        minimum=0,
    )
    size: int | None = option(
        None,
        "The side of the field in pixels, while there is no smooth layer. If not set: the bins.",
        label="Field size",
        minimum=1,
        rare=True,
    )

    @abstractmethod
    def _scan(self, shape: Shape, angles_deg: Array, pixel: float | None, bins: int) -> Projection:
        """The operator, with the centre as given in the form."""

    @abstractmethod
    def _full_scan(self) -> float:
        """The degrees that a complete scan covers."""

    def field_shape(self, data_shape: Shape) -> Shape:
        return (*data_shape[1:-1], *(self.size or data_shape[-1],) * 2)

    def settled(self, setting: Setting) -> tuple[Self, tuple[str, ...]]:
        if self.centre is not None:
            return self, ()
        found, shape = setting.data.shape, setting.shape
        middle: Region = ()
        if len(found) == 3:
            count = min(_SLICES_FOR_CENTRE, found[1])
            first = (found[1] - count) // 2
            middle = (slice(None), slice(first, first + count), slice(None))
            shape = shape and (count, *shape[1:])
        centre = self.build(
            replace(setting, data=read_part(setting.data, middle), shape=shape)
        ).centre
        note = f"The rotation centre, bin {centre:g}, was estimated from the middle slices."
        return replace(self, centre=centre), (note,)

    def build(self, setting: Setting) -> Projection:
        found = setting.data.shape
        if len(found) not in (2, 3):
            raise InputError(
                f"The projections have shape {found}; give (views, bins) or (views, slices, bins)."
            )
        shape = setting.shape or self.field_shape(found)
        scan = self._scan(shape, self._angles(setting), self._pixel(setting), found[-1])
        if scan.data_shape != found:
            raise InputError(
                f"The projections have shape {found}, but a field of shape {shape} gives "
                f"{scan.data_shape}. {scan.shape_advice(found)}"
            )
        if self.centre is None:
            centre = round(estimate_centre(setting.data, scan), 2)
            outcome = "is estimated at" if centre != scan.centre else "is taken to be the middle,"
            scan = scan.with_centre(centre)
            scan.notes += (f"The rotation centre {outcome} bin {centre:g}.",)
        return scan

    def _angles(self, setting: Setting) -> Array:
        views = setting.data.shape[0]
        degrees = 1.0 if self.angle_unit == "degrees" else 180 / np.pi
        if "angles" in setting.attachments:
            angles = np.asarray(setting.attachments["angles"], dtype=float)
            if angles.size != views:
                raise InputError(angle_count_advice(angles.size, setting.data.shape))
            return np.asarray(degrees * angles)
        step = self._full_scan() / views / degrees if self.angle_step is None else self.angle_step
        last = self.first_angle + step * (views - 1)
        if self.last_angle is not None:
            if self.angle_step is not None and abs(last - self.last_angle) > abs(step) / 2:
                raise InputError(
                    f"{views} views in steps of {step:g} end at {last:g}, not at "
                    f"{self.last_angle:g}. Set the last angle or the step, not both."
                )
            last = self.last_angle
        if views > 1 and last == self.first_angle:
            raise InputError("The first and the last angle are the same. Set the arc of the scan.")
        return np.linspace(degrees * self.first_angle, degrees * last, views)

    def _pixel(self, setting: Setting) -> float | None:
        if self.pixel is not None or setting.spacing is None:
            return self.pixel
        height, width = setting.spacing[-2:]
        if setting.shape is not None and not np.isclose(height, width, rtol=1e-3):
            raise InputError(
                f"The field's pixels measure {height:g} by {width:g}; they must be square. "
                "Correct the layer's scale, or set the pixel size."
            )
        return width


@dataclass(frozen=True)
class ParallelPhysics(ScanPhysics):
    key = "parallel"
    title = "X-ray CT, parallel beam"

    def _full_scan(self) -> float:
        return 180.0

    def _scan(self, shape: Shape, angles_deg: Array, pixel: float | None, bins: int) -> Projection:
        pixel = (self.pitch or 1.0) if pixel is None else pixel
        return ParallelBeam(shape, angles_deg, pixel, bins, self.pitch, self.centre)


@dataclass(frozen=True)
class FanPhysics(ScanPhysics):
    key = "fan"
    title = "X-ray CT, fan beam"

    source_origin: float | None = option(
        None,
        "Required: from the source to the rotation axis, in the pixel's unit.",
        label="Source–axis",
        minimum=0,
    )
    source_detector: float | None = option(
        None,
        "Required: from the source to the detector, in the pixel's unit.",
        label="Source–detector",
        minimum=0,
    )
    separate_slices: bool = option(
        False, "Each detector row was scanned as a fan of its own, not as a cone.", rare=True
    )

    def _full_scan(self) -> float:
        return 360.0

    def _scan(self, shape: Shape, angles_deg: Array, pixel: float | None, bins: int) -> Projection:
        if len(shape) == 3 and shape[0] > 1 and not self.separate_slices:
            raise InputError(
                f"The scan has {shape[0]} detector rows. {SUPPORTED} If each row is a fan of its "
                "own, set 'separate slices'."
            )
        if not (self.source_origin and self.source_detector):
            raise InputError(
                "A fan beam needs the distances from the source to the axis and to the detector. "
                "Set both, or choose parallel beam."
            )
        if pixel is None:
            pixel = self.pitch * self.source_origin / self.source_detector if self.pitch else 1.0
        return FanBeam(
            shape,
            angles_deg,
            pixel,
            bins,
            self.pitch,
            source_origin=self.source_origin,
            source_detector=self.source_detector,
            centre=self.centre,
        )
