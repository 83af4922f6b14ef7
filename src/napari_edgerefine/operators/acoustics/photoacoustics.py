"""Photoacoustics: the initial pressure in a volume, from the sound at a plane of sensors."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators import probes
from napari_edgerefine.operators.acoustics.sound import LinedBox, OpenMedium, Recording
from napari_edgerefine.operators.base import Operator
from napari_edgerefine.operators.explicit import ExplicitOperator, PerDevice
from napari_edgerefine.operators.physics import Attachment, Preset, Setting
from napari_edgerefine.options import option


class Photoacoustics(ExplicitOperator):
    """`∂²p/∂t² = c² Δp` from `p = p₀` at rest. The field is p₀, the data (*sensors, times).

    Parameters
    ----------
    shape, spacing
        The volume, with depth first.
    sensors
        Positions (z, y, x) that share one z, with the centre of the first voxel at zero.
    times
        When each sample was taken, counted from the laser pulse.
    sound_speed
        In length per time.
    bandwidth, frequency
        The standard deviation and the centre of the sensors' Gaussian, zero-phase response, in
        cycles per time. Without a bandwidth they follow every wave that the grid holds.
    lining
        The thickness of a damping layer round the volume, for data that hold its echoes, as those
        of a simulation may. Without one the boundaries absorb perfectly, which is also cheaper.
    """

    name = "photoacoustics"
    natural_bounds = (0.0, None)
    spacing: tuple[float, ...]

    def __init__(
        self,
        shape: ArrayLike,
        sensors: ArrayLike,
        times: ArrayLike,
        *,
        spacing: ArrayLike | None = None,
        sound_speed: float = 1.5,
        bandwidth: float | None = None,
        frequency: float = 0.0,
        lining: float | None = None,
    ) -> None:
        self.shape, self.spacing = probes.checked_grid(shape, spacing, 3, self.name)
        sensors = probes.checked_points(sensors, 3, "sensors")
        speed = probes.positive(sound_speed, "sound speed")
        width = math.inf if bandwidth is None else probes.positive(bandwidth, "bandwidth")
        self._recording = Recording(
            self.shape,
            self.spacing,
            sensors.reshape(-1, 3),
            speed * probes.checked_times(times),
            2 * math.pi * width / speed,
            2 * math.pi * probes.positive(frequency, "centre frequency", or_zero=True) / speed,
        )
        self.data_shape = (*sensors.shape[:-1], len(self._recording.travel))
        self._lining = None if lining is None else probes.positive(lining, "lining")
        self._check_sensors()
        self._media = PerDevice(self._medium)

    def _forward(self, field: torch.Tensor) -> torch.Tensor:
        return self._media.on(field.device).forward(field).view(self.data_shape)

    def _adjoint(self, data: torch.Tensor) -> torch.Tensor:
        return self._media.on(data.device).adjoint(data.flatten(0, -2))

    def held_out(self) -> Array:
        """Whole traces: the tenth of the sensors that is nearest to the array's centre."""
        sensors = self._recording.sensors
        distances = np.linalg.norm(sensors - sensors.mean(axis=0), axis=1)
        hidden: Array = distances.argsort(kind="stable").argsort() < max(1, len(sensors) // 10)
        return hidden.reshape(*self.data_shape[:-1], 1)

    def working_bytes(self) -> int:
        return (OpenMedium if self._lining is None else LinedBox).bytes_needed(self._recording)

    def shape_advice(self, found: Shape) -> str:
        return "The last axis counts the times, and the others the sensors."

    def _medium(self, device: torch.device) -> OpenMedium | LinedBox:
        if self._lining is None:
            return OpenMedium(self._recording, device)
        return LinedBox(self._recording, self._lining, device)

    def _check_sensors(self) -> None:
        recording = self._recording
        if np.ptp(recording.sensors[:, 0]) > 0.01 * self.spacing[0]:
            raise InputError("The sensors must lie in one plane: give them all the same z.")
        half = np.multiply(self.shape, self.spacing) / 2
        beyond = (np.abs(recording.sensors + np.divide(self.spacing, 2) - half) - half).clip(min=0)
        if self._lining is not None and beyond.max() >= self._lining:
            raise InputError("A sensor lies behind the lining. Move it, or leave the lining out.")
        first = np.linalg.norm(beyond, axis=1).min() - recording.ringing
        last = np.linalg.norm(recording.apart) + recording.ringing
        if not ((recording.travel > max(first, 0)) & (recording.travel < last)).any():
            raise InputError(
                "No sound from the volume reaches a sensor at the given times. Check that the "
                "positions, the voxel size, the sound speed and the times use the same units."
            )


@dataclass(frozen=True)
class PhotoacousticsPhysics(probes.ProbedPhysics):
    key = "photoacoustic"
    title = "Photoacoustics"
    layout = "(sensors, times) or (rows, columns, times)"
    attachments = (
        Attachment("sensors", "Sensors", "points", "Else a regular array on the front face."),
        Attachment(
            "times", "Times", "values", "One per sample, from the pulse. Else evenly spaced."
        ),
    )

    sound_speed: float = option(
        1.5, "In length per time (tissue: 1.5 mm / µs).", label="Sound speed", minimum=0
    )
    interval: float = option(0.1, "The time between samples.", label="Sample interval", minimum=0)
    bandwidth: float | None = option(
        None,
        "One σ of the sensors' Gaussian response, in cycles per time; unlimited if not given.",
        label="Bandwidth",
        minimum=0,
    )
    frequency: float = option(
        0.0, "The centre of that response.", label="Centre frequency", minimum=0, rare=True
    )
    first_time: float = option(
        0.0, "From the pulse to the first sample.", label="First sample at", minimum=0, rare=True
    )
    lining: float | None = option(
        None,
        "The thickness of a damping layer whose echoes are in the data; no echoes if not given.",
        label="Lining",
        minimum=0,
        rare=True,
    )
    span: float = option(
        0.9,
        "The share of the front face that an array without positions tiles.",
        label="Array span",
        minimum=0,
        maximum=1,
        rare=True,
    )

    def build(self, setting: Setting) -> Operator:
        shape, spacing = probes.checked_grid(*self.field_grid(setting), 3, Photoacoustics.name)
        layout, count = setting.data.shape[:-1], setting.data.shape[-1]
        return Photoacoustics(
            shape,
            probes.front_points(setting, "sensors", layout, shape, spacing, self.span),
            probes.attached_times(setting, count, self.first_time, self.interval),
            spacing=spacing,
            sound_speed=self.sound_speed,
            bandwidth=self.bandwidth,
            frequency=self.frequency,
            lining=self.lining,
        )

    def preset(self) -> Preset:
        return Preset(levels=(0.0, None), free_phases=(1,))
