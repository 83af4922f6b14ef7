"""Sound from a volume to a plane of sensors, at a uniform speed. Time is counted as distance."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.buffers import multiply_into
from napari_edgerefine.deferred import torch

#: The share of a head-on wave that a damping layer is designed to return.
_ECHO = 1e-3
# Subnormal numbers slow a CPU's products down many times, so tables are cut off well above them.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Recording:
    """Who listens, and when. `bandwidth` and `centre` are wavenumbers."""

    shape: Shape
    spacing: tuple[float, ...]
    sensors: Array
    travel: Array
    bandwidth: float
    centre: float

    @property
    def ringing(self) -> float:
        """How far a recorded wavefront spreads to either side."""
        return 4 / self.bandwidth + 2 * max(self.spacing)

    @property
    def apart(self) -> Array:
        """Per axis, the greatest distance between a sensor and a voxel."""
        far_side = (np.asarray(self.shape) - 1) * self.spacing
        apart: Array = np.maximum(self.sensors, far_side - self.sensors).max(axis=0)
        return apart

    def plane_waves(self, wavenumbers: Array, samples: int | None = None) -> Array:
        """The first `samples` that a sensor records of each plane wave, along a new last axis."""

        def bell(offset: Array | float) -> Array:
            return np.exp(-0.5 * np.square(np.divide(offset, self.bandwidth)))

        gain = bell(wavenumbers - self.centre) + bell(wavenumbers + self.centre)
        gain = np.where(gain > _NEGLIGIBLE, gain, 0) / (1 + bell(2 * self.centre))
        waves: Array = np.cos(wavenumbers[..., None] * self.travel[:samples]) * gain[..., None]
        return waves


class OpenMedium:
    """No boundary at all: each plane wave oscillates as `cos(c|k|t)`, without steps or dispersion.

    Lateral waves are indexed by wavenumber (k down, l across) and by cosine or sine (p, q).
    Sensors are indexed by their row (r) and their place in it (s).
    """

    def __init__(self, recording: Recording, device: torch.device) -> None:
        self._samples = len(recording.travel)
        self._heard, counts = self._reach(recording)
        deep, down, across = (
            (np.arange(count) + 0.5) * math.pi / (count * step)
            for count, step in zip(counts, recording.spacing, strict=True)
        )
        z, y, x = (
            np.arange(n) * h for n, h in zip(recording.shape, recording.spacing, strict=True)
        )
        rows, columns, slots = _in_rows(recording.sensors)
        self._slots = torch.tensor(slots, device=device)
        self._voxel_rows, self._sensor_rows = (_waves(down, at, device) for at in (y, rows))
        self._voxel_columns = _waves(across, x, device)
        self._sensor_columns = _waves(across, columns, device)
        depths = np.cos(np.outer(z - recording.sensors[:, 0].mean(), deep)) / len(deep)
        self._propagator = self._voxel_rows.new_empty((len(down), len(across), len(z), self._heard))
        for table, wavenumber in zip(self._propagator, down, strict=True):
            lengths = np.sqrt(wavenumber**2 + across[:, None] ** 2 + deep**2)
            table.copy_(_tensor(depths @ recording.plane_waves(lengths, self._heard), device))

    def forward(self, field: torch.Tensor) -> torch.Tensor:
        waves = torch.einsum("zyx,lqx->zylq", field, self._voxel_columns)
        waves = torch.einsum("zylq,kpy->klpqz", waves, self._voxel_rows)
        waves = torch.einsum("klpqz,klzt->klpqt", waves, self._propagator)
        rows = torch.einsum("klpqt,kpr->rlqt", waves, self._sensor_rows)
        traces = torch.einsum("rlqt,lqrs->rst", rows, self._sensor_columns)
        silent = self._samples - self._heard
        return torch.nn.functional.pad(traces.flatten(0, 1)[self._slots], (0, silent))

    def adjoint(self, data: torch.Tensor) -> torch.Tensor:
        traces = data.new_zeros((*self._sensor_columns.shape[2:], self._heard))
        traces.flatten(0, 1)[self._slots] = data[:, : self._heard]
        rows = torch.einsum("rst,lqrs->rlqt", traces, self._sensor_columns)
        waves = torch.einsum("rlqt,kpr->klpqt", rows, self._sensor_rows)
        waves = torch.einsum("klpqt,klzt->klpqz", waves, self._propagator)
        waves = torch.einsum("klpqz,kpy->zylq", waves, self._voxel_rows)
        return torch.einsum("zylq,lqx->zyx", waves, self._voxel_columns).contiguous()

    @classmethod
    def bytes_needed(cls, recording: Recording) -> int:
        heard, (deep, down, across) = cls._reach(recording)
        _, columns, _ = _in_rows(recording.sensors)
        per_sample = down * (recording.shape[0] + 12) + 4 * len(columns) + 8 * deep
        return int(4 * across * (per_sample * heard + 8 * columns.size))

    @staticmethod
    def _reach(recording: Recording) -> tuple[int, list[int]]:
        """How many samples can hold sound, and per axis the wavenumbers that rule out echoes."""
        passed = np.linalg.norm(recording.apart) + recording.ringing
        heard = max(1, int(np.count_nonzero(recording.travel <= passed)))
        periods = recording.apart + recording.travel[heard - 1] + recording.ringing
        return heard, np.ceil(periods / recording.spacing / 2).astype(int).tolist()


class LinedBox:
    """The volume in a damping layer and soft walls: `p″ + γ p′ = Δp`, with γ quadratic in depth.

    By reciprocity, one simulation from each sensor gives its response to every voxel. Derivatives
    are spectral, and the matrix that takes steps to samples undoes the leapfrog's dispersion.
    """

    def __init__(self, recording: Recording, thickness: float, device: torch.device) -> None:
        self._shape = recording.shape
        sides = [
            _LinedAxis(size, step, thickness)
            for size, step in zip(recording.shape, recording.spacing, strict=True)
        ]
        step = 1.98 / math.hypot(*(side.wavenumbers[-1] for side in sides))
        self._curvatures = [_tensor(side.curvature() * step**2, device) for side in sides]
        loss = np.asarray(sum(np.ix_(*(side.damping for side in sides)))) * step / 2
        self._gain, self._memory = (_tensor(top / (1 + loss), device) for top in (1, loss - 1))
        self._inside = tuple(side.inside for side in sides)
        sampler = _tensor(_sampler(recording, step), device)
        count = len(recording.sensors)
        self._responses = sampler.new_empty((count, len(sampler), math.prod(self._shape)))
        for response, sensor in zip(self._responses, recording.sensors, strict=True):
            lines = [side.point(at) for side, at in zip(sides, sensor, strict=True)]
            pulse = _tensor(np.einsum("z,y,x->zyx", *lines), device)
            self._listen(pulse, sampler, response)

    def forward(self, field: torch.Tensor) -> torch.Tensor:
        return self._responses @ field.flatten()

    def adjoint(self, data: torch.Tensor) -> torch.Tensor:
        return (data.flatten() @ self._responses.flatten(0, 1)).view(self._shape)

    @staticmethod
    def bytes_needed(recording: Recording) -> int:
        steps = math.ceil(3 * (recording.travel[-1] + recording.ringing) / min(recording.spacing))
        traces = len(recording.sensors) * len(recording.travel)
        return int(4 * (traces + steps) * math.prod(recording.shape))

    def _listen(self, pulse: torch.Tensor, sampler: torch.Tensor, out: torch.Tensor) -> None:
        deep, down, across = self._curvatures
        history = pulse.new_empty((sampler.shape[1], *self._shape))
        old, now = torch.zeros_like(pulse), pulse * self._gain
        for record in history:
            record.copy_(now[self._inside])
            pushed = (down @ now).add_(now, alpha=2)
            pushed.flatten(1).addmm_(deep, now.flatten(1))
            pushed.flatten(0, 1).addmm_(now.flatten(0, 1), across)
            old, now = now, pushed.mul_(self._gain).addcmul_(self._memory, old)
        multiply_into(out, sampler, history.flatten(1))


class _LinedAxis:
    """One axis of a lined box, with the sines that vanish at its walls."""

    def __init__(self, size: int, step: float, thickness: float) -> None:
        layer = max(1, round(thickness / step))
        count = size + 2 * layer
        self.inside = slice(layer, layer + size)
        self.wavenumbers = np.arange(1, count + 1) * math.pi / (count * step)
        self._wall = -(layer + 0.5) * step
        self._norms = np.sqrt(np.append(np.full(count - 1, 2), 1) / count)
        index = np.arange(count) - layer
        self._sines = self._sines_at(index * step)
        depth = (np.abs(index - (size - 1) / 2) - size / 2).clip(min=0) / layer
        self.damping = -3 * math.log(_ECHO) / (layer * step) * depth**2

    def curvature(self) -> Array:
        second: Array = -(self._sines * self.wavenumbers**2) @ self._sines.T
        return second

    def point(self, position: float) -> Array:
        weights: Array = self._sines @ self._sines_at(np.asarray(position))
        return weights

    def _sines_at(self, positions: Array) -> Array:
        phases = np.multiply.outer(positions - self._wall, self.wavenumbers)
        sines: Array = np.sin(phases) * self._norms
        return sines


def _sampler(recording: Recording, step: float) -> Array:
    """From a leapfrog's response to an impulse to the samples of a wave that starts at rest.

    A mode with `k · step = 2 sin(θ / 2)` responds with `sin nθ / sin θ`, so the weights are the
    sine series of `sin θ` times what a sensor records of that mode.
    """
    count = math.ceil((recording.travel[-1] + recording.ringing) / step)
    angles = (np.arange(2 * count) + 0.5) * math.pi / (2 * count)
    recorded = recording.plane_waves(2 * np.sin(angles / 2) / step).T * np.sin(angles)
    weights: Array = recorded @ np.sin(np.outer(angles, np.arange(1, count + 1))) / count
    return weights


def _in_rows(sensors: Array) -> tuple[Array, Array, Array]:
    """The sensors' distinct y, their x in one padded row for each, and each one's flat place."""
    rows, row_of = np.unique(sensors[:, 1], return_inverse=True)
    order = row_of.argsort(kind="stable")
    places = order.argsort() - np.searchsorted(row_of[order], row_of)
    columns = np.zeros((len(rows), places.max() + 1))
    columns[row_of, places] = sensors[:, 2]
    return rows, columns, row_of * columns.shape[1] + places


def _waves(wavenumbers: Array, positions: Array, device: torch.device) -> torch.Tensor:
    phases = np.multiply.outer(wavenumbers, positions)
    table = np.stack([np.cos(phases), np.sin(phases)], axis=1)
    return _tensor(table / math.sqrt(len(wavenumbers)), device)


def _tensor(values: Array, device: torch.device) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)
