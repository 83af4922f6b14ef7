"""What the forms for scans share, and the form for parallel beam."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.physics import Preset, Setting
from napari_edgerefine.operators.xray.checks import slice_geometry
from napari_edgerefine.operators.xray.cone import VolumeProjection
from napari_edgerefine.operators.xray.projection import ParallelBeam, Projection
from napari_edgerefine.operators.xray.reading import ScanReading, is_interior
from napari_edgerefine.operators.xray.readout import Frames
from napari_edgerefine.operators.xray.survey import Survey
from napari_edgerefine.options import option


class Layout(NamedTuple):
    """The field and the detector after binning. Without a `pitch`, a bin is one pixel's worth."""

    shape: Shape
    angles_deg: Array
    pixel: float
    rows: int
    bins: int
    pitch: float | None
    centre: float | None


@dataclass(frozen=True)
class ScanPhysics(ScanReading):
    """What parallel, fan and cone beam share."""

    centre: float | None = option(
        None,
        "The bin on which the rotation axis falls, counted from 0. Estimated if not set.",
        label="Rotation centre",
        rare=True,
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
        "The side of the field in pixels, while there is no smooth layer. If not set: the bins, "
        "or more if the object reaches further.",
        label="Field size",
        minimum=1,
        rare=True,
    )

    #: The voxel size that came with a scan file, which is that of an unbinned pixel.
    file_pixel: float | None = None

    def preset(self) -> Preset:
        return Preset("auto")

    @abstractmethod
    def _scan(self, layout: Layout) -> Projection: ...

    @abstractmethod
    def _aligned(self, survey: Survey, setting: Setting) -> tuple[Self, list[str]]:
        """This form with the centre, and whatever else places the axis, filled in."""

    def _is_open(self, setting: Setting) -> bool:
        """Whether anything is left to be found from the views."""
        return self.centre is None or (self.size is None and setting.shape is None)

    def _magnification(self) -> float:
        return 1.0

    def converted_shape(self, data_shape: Shape) -> Shape:
        usable = len(data_shape) in (2, 3) and min(data_shape) and data_shape[-1] >= self.binning
        return self._frames(np.broadcast_to(0, data_shape)).shape if usable else data_shape

    def field_shape(self, data_shape: Shape) -> Shape:
        found = self.converted_shape(data_shape)
        return (*found[1:-1], *(max(self.size // self.binning, 1) if self.size else found[-1],) * 2)

    def settled(self, setting: Setting) -> tuple[Self, tuple[str, ...]]:
        form, notes = self._inspected(setting)
        if not form._is_open(setting):
            return form, notes
        scan = form._operator(setting)
        survey = Survey.of(form._readout(setting)[0], scan.geometry)
        form, found = form._aligned(survey, setting)
        if form.size is None and setting.shape is None:
            assert form.centre is not None
            side = survey.field_side(form._binned(form.centre))
            form = replace(form, size=side * form.binning)
            if side > scan.shape[-1]:
                found.append(f"The object reaches far from the axis, so the field is {side} wide.")
        return form, (*notes, *found)

    def build(self, setting: Setting) -> Projection:
        form, notes = self.settled(setting)
        scan = form._operator(setting)
        scan.notes += notes
        if form.values == "attenuation" and is_interior(form._frames(setting.data)):
            scan.natural_bounds = (None, None)
        return scan

    def _operator(self, setting: Setting) -> Projection:
        frames = self._frames(setting.data)
        layout = Layout(
            setting.shape or self.field_shape(setting.data.shape),
            self._angles(setting),
            self._pixel(setting, frames),
            frames.frame[0],
            frames.frame[1],
            None if self.pitch is None else self.pitch * self.binning,
            None if self.centre is None else self._binned(self.centre),
        )
        scan = self._scan(layout)
        if scan.data_shape != frames.shape:
            binned = " after binning" * (self.binning > 1)
            raise InputError(
                f"The projections have shape {frames.shape}{binned}, but a field of shape "
                f"{layout.shape} gives {scan.data_shape}. {scan.shape_advice(frames.shape)}"
            )
        return scan

    def _binned(self, position: float) -> float:
        return (position - (self.binning - 1) / 2) / self.binning

    def _with_centre(self, centre: float, survey: Survey) -> tuple[Self, list[str]]:
        if self.centre is not None:
            return self, []
        stored = round(centre * self.binning + (self.binning - 1) / 2, 2)
        found = round(centre, 2) != survey.geometry.centre
        outcome = "is estimated at" if found else "is taken to be the middle,"
        return replace(self, centre=stored), [f"The rotation centre {outcome} bin {stored:g}."]

    def _pixel(self, setting: Setting, frames: Frames) -> float:
        if self.pixel is not None:
            return self.pixel * self.binning
        bin_at_axis = (self.pitch or self._magnification()) / self._magnification()
        if setting.spacing is None:
            return bin_at_axis * self.binning
        height, width = setting.spacing[-2:]
        if setting.shape is not None and not np.isclose(height, width, rtol=1e-3):
            raise InputError(
                f"The field's pixels measure {height:g} by {width:g}; they must be square. "
                "Correct the layer's scale, or set the pixel size."
            )
        stored = np.isclose(width, self.file_pixel or np.nan, rtol=1e-6, atol=0)
        wide = setting.shape is not None and setting.shape[-1] > 0.75 * frames.stored_frame[1]
        return width * self.binning if stored and not wide else width


def roll_option() -> float | None:
    return option(
        None,
        "The degrees by which the axis leans towards higher bins in higher rows. Estimated if "
        "not set.",
        label="Roll",
        minimum=-30,
        maximum=30,
        rare=True,
    )


def roll_note(given: float | None, found: float) -> list[str]:
    return [f"The detector's roll is estimated at {found:g}°."] * (given is None and found != 0)


@dataclass(frozen=True)
class ParallelPhysics(ScanPhysics):
    key = "parallel"
    title = "X-ray CT, parallel beam"

    roll: float | None = roll_option()
    grid: Literal["auto", "centred", "scikit-image"] = option(
        "auto",
        "Where the axis lies in a field of even size n: between its middle pixels, or on pixel "
        "n / 2 as in scikit-image. Auto takes the latter if the centre is found on bin n / 2.",
        rare=True,
    )

    def _full_scan(self) -> float:
        return 180.0

    def _is_parallel(self) -> bool:
        return True

    def _is_open(self, setting: Setting) -> bool:
        return super()._is_open(setting) or (self.roll is None and len(setting.data.shape) == 3)

    def _aligned(self, survey: Survey, setting: Setting) -> tuple[Self, list[str]]:
        pose = survey.pose(None if self.centre is None else self._binned(self.centre), self.roll)
        form, notes = self._with_centre(pose.centre, survey)
        form = replace(form, roll=round(pose.roll_deg, 3))
        bins, side = survey.geometry.bins, survey.geometry.x.size
        on_pixel = bins == side and bins % 2 == 0 and abs(pose.centre - bins / 2) < 0.06
        if self.grid == "auto" and self.centre is None and on_pixel and self.binning == 1:
            form = replace(form, grid="scikit-image")
            notes.append(f"The axis was put on pixel {side // 2}, as scikit-image does.")
        return form, notes + roll_note(self.roll, form.roll or 0)

    def _scan(self, layout: Layout) -> Projection:
        shape, angles, pixel, rows, bins, pitch, centre = layout
        scan: Projection = ParallelBeam(shape, angles, pixel, bins, pitch, centre)
        if self.roll and len(shape) == 3:
            geometry = slice_geometry(shape, angles, pixel, bins, pitch or pixel, centre)
            scan = VolumeProjection(geometry, shape[0], rows, roll_deg=self.roll)
        if self.grid != "scikit-image":
            return scan
        down, right = (pixel / 2 * (size % 2 == 0) for size in shape[-2:])
        geometry = scan.geometry
        return scan.with_geometry(replace(geometry, x=geometry.x - right, y=geometry.y + down))
