"""The part of a scan's form that says how its views are read, and the readout that follows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.numerals import number
from napari_edgerefine.operators.physics import Attachment, Conversion, Physics, Setting
from napari_edgerefine.operators.xray import inspection
from napari_edgerefine.operators.xray.checks import angle_count_advice
from napari_edgerefine.operators.xray.jitter import view_shifts
from napari_edgerefine.operators.xray.readout import Flags, Frames, Readout
from napari_edgerefine.options import option

# Views that are examined for what does not change from one to the next.
_SAMPLE = 24
# Views are aligned only where all of them together have no more entries than this.
_MOST_ALIGNED = 2**28


@dataclass(frozen=True)
class ScanReading(Physics):
    """The angles of the views, and how stored values become line integrals."""

    data_kind = "projections"
    attachments = (
        Attachment(
            "angles", "Angles", "values", "One angle per view; overrides those of the form."
        ),
        Attachment("flat", "Flat field", "image", "Optional: one or more views of the bare beam."),
        Attachment("dark", "Dark field", "image", "Optional: one or more views without the beam."),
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
    binning: int = option(
        1,
        "Merge so many detector pixels each way. Other settings stay in unbinned pixels.",
        minimum=1,
        maximum=64,
    )
    view_step: int = option(1, "Use every n-th view.", label="Every n-th view", minimum=1)
    values: Literal["auto", "attenuation", "counts"] = option(
        "auto",
        "Counts, or transmission, are converted by the logarithm. Attenuation is used as it is.",
        label="Stored values",
        rare=True,
    )
    white_level: float | None = option(
        None,
        "The count in air, where there is no flat field. If not set: that of the detector's ends.",
        minimum=0,
        rare=True,
    )
    axis: Literal["auto", "vertical", "horizontal"] = option(
        "auto", "How the rotation axis lies in a stored view.", rare=True
    )

    def _full_scan(self) -> float:
        """The degrees that a complete scan covers."""
        return 360.0

    def _is_parallel(self) -> bool:
        return False

    def _frames(self, data: Any) -> Frames:
        if len(data.shape) not in (2, 3) or not min(data.shape):
            raise InputError(
                f"The projections have shape {data.shape}; give (views, bins) or "
                "(views, rows, bins)."
            )
        turned = self.axis == "horizontal" and len(data.shape) == 3
        return Frames(data, self.view_step, turned, self.binning)

    def _angles(self, setting: Setting) -> Array:
        """In degrees, for the views that are used."""
        views = setting.data.shape[0]
        degrees = 1.0 if self.angle_unit == "degrees" else 180 / np.pi
        if "angles" in setting.attachments:
            angles = np.asarray(setting.attachments["angles"], dtype=float)
            if angles.size != views:
                raise InputError(angle_count_advice(angles.size, setting.data.shape))
            return np.asarray(degrees * angles.ravel()[:: self.view_step])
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
        return np.linspace(degrees * self.first_angle, degrees * last, views)[:: self.view_step]

    def _inspected(self, setting: Setting) -> tuple[Self, tuple[str, ...]]:
        """This form with the axis and the kind of values filled in."""
        form = self
        notes: tuple[str, ...] = ()
        if self.axis == "auto":
            stored = sample(self._frames(setting.data))
            # A smooth field has one slice per row, which may leave no doubt.
            rows, bins = stored.shape[1:]
            upright = setting.shape is not None and setting.shape[0] == rows != bins
            turned = not upright and inspection.is_horizontal(stored)
            form = replace(form, axis="horizontal" if turned else "vertical")
            notes = ("The rotation axis was found to be horizontal.",) * turned
        if self.values == "auto":
            counts = "flat" in setting.attachments or self.white_level is not None
            counts = counts or inspection.holds_counts(sample(form._frames(setting.data)))
            form = replace(form, values="counts" if counts else "attenuation")
        return form, notes

    def conversion(self, setting: Setting) -> Conversion | None:
        readout, notes = self._inspected(setting)[0]._readout(setting)
        frames = readout.frames
        if not notes and not frames.turned:
            return None
        parts = partial(_on_detector, readout)
        averaged = float(np.prod(frames.factors)) ** -0.5
        return Conversion(
            readout, lambda mask: Flags(parts(mask, 1.0)), partial(parts, gain=averaged), notes
        )

    def _readout(self, setting: Setting) -> tuple[Readout, tuple[str, ...]]:
        frames, notes = self._frames(setting.data), []
        if frames.step > 1:
            notes.append(f"{frames.shape[0]} of {setting.data.shape[0]} views were used.")
        if frames.binning > 1:
            notes.append(f"The detector was binned {frames.binning}-fold.")
        if (dead := inspection.dead_pixels(sample(replace(frames, binning=1)))) is not None:
            frames, count = replace(frames, dead=dead), np.count_nonzero(dead)
            notes.append(f"Dead or erratic detector pixels were found and left out: {count}.")
        convert = self._from_counts if self.values == "counts" else _from_attenuation
        readout, air, said = convert(frames, setting)
        if self._is_parallel() and all(air.ends) and np.prod(readout.shape) <= _MOST_ALIGNED:
            shifts = view_shifts(readout.read(slice(None)), self._angles(setting))
            if shifts is not None:
                readout, (rows, bins) = replace(readout, shifts=shifts), np.abs(shifts).max(0)
                said.append(
                    f"The views jumped, by up to {rows:.1f} rows and {bins:.1f} bins, and were "
                    "aligned by their centres of mass."
                )
        return readout, (*notes, *said)

    def _from_counts(
        self, frames: Frames, setting: Setting
    ) -> tuple[Readout, inspection.Air, list[str]]:
        flat, dark = (_reference(frames, setting, key) for key in ("flat", "dark"))
        air = inspection.find_air(sample(frames), bright=True)
        white = self.white_level or air.level
        if flat is None and not white > 0:
            raise InputError(
                "The values are not positive, so they are no counts. Set them to attenuation."
            )
        readout = Readout(frames, white if flat is None else flat, 0.0 if dark is None else dark)
        by = "the flat field" if flat is not None else f"a count of {number(white, 5)} in air"
        if flat is None and not self.white_level:
            by += (
                ", read at the detector's ends" if any(air.ends) else ", though no air is in sight"
            )
        notes = [f"Counts were converted to attenuation with {by}."]
        if all(air.ends):
            starts = range(0, frames.shape[0], _SAMPLE)
            strips = [inspection.air_strips(readout.read(slice(at, at + _SAMPLE))) for at in starts]
            if (levels := inspection.flicker(np.concatenate(strips))) is not None:
                readout = replace(readout, air=levels)
                notes.append(
                    f"The beam varied by {levels.std():.1%} between views; that was undone."
                )
        return readout, air, notes


def sample(views: Frames | Readout, count: int = _SAMPLE, first: int = 0) -> Array:
    """At most so many views, evenly spread."""
    return views.read(slice(first, None, -(-views.shape[0] // count)))


def _from_attenuation(frames: Frames, _: Setting) -> tuple[Readout, inspection.Air, list[str]]:
    """A small offset is left to the fit, which finds it more exactly."""
    air = inspection.find_air(sample(frames), bright=False)
    if not _is_raised(air):
        return Readout(frames), air, []
    readout, level = Readout(frames, air=np.full(frames.shape[0], air.level)), number(air.level, 5)
    if is_interior(frames):
        note = (
            f"The detector's ends see matter and read {level}. That was subtracted, so values are "
            "relative to the surroundings, and may be negative."
        )
        return readout, air, [note]
    return readout, air, [f"Air reads {level}, which was subtracted."]


def is_interior(frames: Frames) -> bool:
    """Whether line integrals show only the inside of a sample, which is level at both ends."""
    views = sample(frames)
    if frames.shape[0] <= _SAMPLE or not _is_raised(inspection.find_air(views, bright=False)):
        return False
    return inspection.ends_see_matter(views, sample(frames, first=1))


def _is_raised(air: inspection.Air) -> bool:
    return all(air.ends) and abs(air.level) > 0.1 * air.contrast > 0


def _reference(frames: Frames, setting: Setting, key: str) -> Array | None:
    """The mean of the flat or the dark fields, laid out like a view."""
    if key not in setting.attachments:
        return None
    images, view = np.asarray(setting.attachments[key]), tuple(setting.data.shape[1:])
    if images.shape[-len(view) :] != view:
        raise InputError(
            f"The {key} field has shape {images.shape}, and a view {view}. "
            "Export them with the same crop and binning."
        )
    mean = images.reshape(-1, *view).mean(0, keepdims=True, dtype=np.float64)
    reference: Array = replace(frames, source=mean, step=1).read(slice(None))[0]
    return reference.astype(frames.dtype)


def _on_detector(data: Readout, values: Any, gain: float) -> Readout:
    """An array that goes with the stored data, laid out like the converted ones."""
    stored = tuple(data.frames.source.shape)
    if tuple(values.shape) != stored:
        try:
            values = np.broadcast_to(values, stored)
        except ValueError:
            raise InputError(
                f"The mask or the noise has shape {values.shape}, and the projections {stored}."
            ) from None
    return Readout(data.frames.like(values), shifts=data.shifts, gain=gain)
