"""From the resistances between the electrodes to readings, and its calibration."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.diffusion.tank.electrodes import Electrodes

# How far the calibration expects each quantity to lie from its nominal value.
_LOG_CONTACT, _LOG_WIDTH, _ANGLE, _GAIN = 1.5, 0.1, math.radians(0.5), 0.03
_ROUNDS = 7
#: An empty tank that is missed by more than this share of its readings is not this tank.
_WORST_FIT = 0.15


@dataclass(frozen=True, eq=False)
class Instrument:
    """`currents` is (patterns, electrodes), and `differences` (readings, electrodes).

    Each electrode's voltage is taken against the one by which most current leaves, and amplified
    by its own gain. Each pattern's current is off by a gain too.
    """

    electrodes: Electrodes
    conductance: float
    currents: Array
    differences: Array
    voltage_gains: Array
    current_gains: Array

    def readings(self, resistances: Array) -> Array:
        """(..., patterns, readings), from `Electrodes.resistances` with any leading axes."""
        return self.amplified(self.voltages(resistances))

    def voltages(self, resistances: Array) -> Array:
        voltages: Array = self.true_currents @ resistances / self.conductance
        return voltages

    def amplified(self, voltages: Array) -> Array:
        readings: Array = self._earthed(voltages) @ (self.differences * self.voltage_gains).T
        return readings

    @cached_property
    def true_currents(self) -> Array:
        currents: Array = self.currents * self.current_gains[:, None]
        return currents

    @cached_property
    def uniform(self) -> Array:
        """The readings of water alone."""
        return self.readings(self.electrodes.resistances)

    def by_voltage_gains(self) -> Array:
        earthed = self._earthed(self.voltages(self.electrodes.resistances))
        derivatives: Array = earthed.T[:, :, None] * self.differences.T[:, None, :]
        return derivatives

    def _earthed(self, voltages: Array) -> Array:
        sinks = voltages[..., np.arange(len(self.currents)), self.currents.argmin(axis=1)]
        earthed: Array = voltages - sinks[..., None]
        return earthed


def by_pattern(readings: Array) -> Array:
    """The derivatives of `readings` by a factor on each pattern."""
    derivatives: Array = np.eye(len(readings))[:, :, None] * readings
    return derivatives


def calibrated(nominal: Instrument, empty: Array) -> Instrument:
    """The instrument that best explains the `empty` tank, which is NaN where it was not read.

    Gauss-Newton steps under Cauchy's loss fit the conductance, the electrodes' common width, and
    each electrode's contact, angle and gain, and each pattern's gain.
    """
    read, count = np.isfinite(empty), len(nominal.electrodes.angles)
    measured, model = empty[read], nominal.uniform[read]
    if not measured @ model > 0:
        raise _mismatch(1.0)
    nominal = replace(nominal, conductance=nominal.conductance * model @ model / (measured @ model))
    sizes = [1, 1, count, count, count, len(empty)]
    spreads = np.repeat([1.0, _LOG_WIDTH, _LOG_CONTACT, _ANGLE, _GAIN, _GAIN], sizes)
    size, scores, fitted = math.sqrt(np.mean(measured**2)), np.zeros(sum(sizes)), nominal
    for _ in range(_ROUNDS):
        residual = measured - fitted.uniform[read]
        scale = max(2 * float(np.median(np.abs(residual))), 1e-4 * size)
        weights = 1 / (scale**2 + residual**2 / 4)
        slopes = _slopes(fitted)[:, read] * spreads[:, None]
        hessian = (slopes * weights) @ slopes.T + np.eye(len(scores))
        step = np.linalg.solve(hessian, slopes @ (weights * residual) - scores)
        scores += np.clip(step, -1 / spreads, 1 / spreads)
        fitted = _moved(nominal, np.split(scores * spreads, np.cumsum(sizes)[:-1]))
        if not fitted.electrodes.are_apart():
            raise _mismatch(math.sqrt(np.mean(residual**2)) / size)
    if (miss := math.sqrt(np.mean((measured - fitted.uniform[read]) ** 2)) / size) > _WORST_FIT:
        raise _mismatch(miss)
    return fitted


def _slopes(instrument: Instrument) -> Array:
    """The derivatives of the readings by the changes that `_moved` takes."""
    electrodes = instrument.electrodes
    wider = replace(electrodes, width=electrodes.width * (1 + 1e-4))
    resistances = [
        -electrodes.resistances[None],
        (wider.resistances - electrodes.resistances)[None] / 1e-4,
        electrodes.by_contacts() * electrodes.contacts[:, None, None],
        electrodes.by_angles(),
    ]
    gains = instrument.by_voltage_gains(), by_pattern(instrument.uniform)
    return np.concatenate([instrument.readings(np.concatenate(resistances)), *gains])


def _moved(nominal: Instrument, changes: list[Array]) -> Instrument:
    conductance, width, contacts, angles, voltage_gains, current_gains = changes
    old = nominal.electrodes
    return replace(
        nominal,
        electrodes=Electrodes(
            old.angles + angles, old.width * math.exp(width[0]), old.contacts * np.exp(contacts)
        ),
        conductance=nominal.conductance * math.exp(conductance[0]),
        voltage_gains=np.exp(voltage_gains),
        current_gains=np.exp(current_gains),
    )


def _mismatch(miss: float) -> InputError:
    return InputError(
        f"No uniform tank explains the empty tank's readings: they are missed by {miss:.0%}. Check "
        "that it was empty, and the order and the signs of the currents and the differences."
    )
