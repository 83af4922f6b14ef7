"""The forms for fan and cone beam."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, Self

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.physics import Setting
from napari_edgerefine.operators.xray.cone import ConeBeam
from napari_edgerefine.operators.xray.form import Layout, ScanPhysics, roll_note, roll_option
from napari_edgerefine.operators.xray.projection import FanBeam, Projection
from napari_edgerefine.operators.xray.survey import Survey
from napari_edgerefine.options import option


@dataclass(frozen=True)
class DivergentPhysics(ScanPhysics):
    """What fan and cone beam share."""

    source_origin: float | None = option(
        None,
        "From the source to the rotation axis, in the pixel's unit.",
        label="Source–axis",
        required=True,
        minimum=0,
    )
    source_detector: float | None = option(
        None,
        "From the source to the detector, in the pixel's unit.",
        label="Source–detector",
        required=True,
        minimum=0,
    )
    direction: Literal["auto", "as given", "reversed"] = option(
        "auto",
        "Reversed negates the angles, for a stage that turns the other way. A scan of more than "
        "a half turn can tell.",
        rare=True,
    )

    def _distances(self) -> dict[str, float]:
        if not (self.source_origin and self.source_detector):
            raise InputError(
                f"A {self.key} beam needs the distances from the source to the axis and to the "
                "detector. Set both, or choose parallel beam."
            )
        return {"source_origin": self.source_origin, "source_detector": self.source_detector}

    def _magnification(self) -> float:
        origin, detector = self._distances().values()
        return detector / origin

    def _angles(self, setting: Setting) -> Array:
        return super()._angles(setting) * (-1 if self.direction == "reversed" else 1)

    def _is_open(self, setting: Setting) -> bool:
        return super()._is_open(setting) or self.direction == "auto"

    def _posed(self, survey: Survey, roll: float | None) -> tuple[Self, float, list[str]]:
        centre = None if self.centre is None else self._binned(self.centre)
        pose = survey.pose(centre, roll, may_reverse=self.direction == "auto")
        form, notes = self._with_centre(pose.centre, survey)
        if self.direction == "auto":
            form = replace(form, direction="reversed" if pose.reverse else "as given")
        if pose.reverse:
            notes.append("The stage turned in the other direction, so the angles were negated.")
        return form, round(pose.roll_deg, 3), notes


@dataclass(frozen=True)
class FanPhysics(DivergentPhysics):
    key = "fan"
    title = "X-ray CT, fan beam"

    separate_slices: bool = option(
        False, "Each detector row was scanned as a fan of its own, not as a cone.", rare=True
    )

    def _aligned(self, survey: Survey, setting: Setting) -> tuple[Self, list[str]]:
        form, _, notes = self._posed(survey, 0.0)
        return form, notes

    def _scan(self, layout: Layout) -> Projection:
        shape, angles, pixel, rows, bins, pitch, centre = layout
        if rows > 1 and not self.separate_slices:
            raise InputError(
                f"The scan has {rows} detector rows. Choose cone beam or, if each row is a fan of "
                "its own, set 'separate slices'."
            )
        return FanBeam(shape, angles, pixel, bins, pitch, centre=centre, **self._distances())


@dataclass(frozen=True)
class ConePhysics(DivergentPhysics):
    key = "cone"
    title = "X-ray CT, cone beam"

    roll: float | None = roll_option()
    centre_row: float | None = option(
        None,
        "The row that the central ray meets, from 0 along the axis. If not set: the middle.",
        label="Central row",
        rare=True,
    )
    slices: int | None = option(
        None,
        "The height of the field, while there is no smooth layer. If not set: the rows, or more "
        "if the object goes on beyond them.",
        minimum=1,
        rare=True,
    )

    def field_shape(self, data_shape: Shape) -> Shape:
        shape = super().field_shape(data_shape)
        return (max(self.slices // self.binning, 1), *shape[-2:]) if self.slices else shape

    def _is_open(self, setting: Setting) -> bool:
        return super()._is_open(setting) or self.roll is None or not (self.slices or setting.shape)

    def _aligned(self, survey: Survey, setting: Setting) -> tuple[Self, list[str]]:
        if self.centre_row is not None:
            survey = replace(survey, centre_row=self._binned(self.centre_row))
        form, roll, notes = self._posed(survey, self.roll)
        form = replace(form, roll=roll)
        if self.slices is None and setting.shape is None:
            assert form.centre is not None
            slices = survey.field_height(form._binned(form.centre))
            form = replace(form, slices=slices * self.binning)
        return form, notes + roll_note(self.roll, roll)

    def _scan(self, layout: Layout) -> Projection:
        shape, angles, pixel, rows, bins, pitch, centre = layout
        row = (rows - 1) / 2 if self.centre_row is None else self._binned(self.centre_row)
        # The field is what the detector sees, wherever the orbit's plane lies.
        lift = (row - (rows - 1) / 2) * (pitch / self._magnification() / pixel if pitch else 1)
        return ConeBeam(
            shape,
            angles,
            pixel,
            rows,
            bins,
            pitch,
            centre=centre,
            centre_row=row,
            centre_slice=(shape[0] - 1) / 2 + lift,
            roll_deg=self.roll or 0.0,
            **self._distances(),
        )
