"""What separates a tank's readings from the model: noise, and drift since the calibration."""

import math

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.diffusion.tank.instrument import Instrument, by_pattern
from napari_edgerefine.operators.factored import Errors

# Deviations of the drift. Water warms, and objects raise its level.
_WATER, _GAIN = 0.3, 1e-3
#: Of a contact, in sheet resistances. One that carries current differs from pattern to pattern.
_CONTACT, _DRIVEN = 0.02, 0.02
#: The share of the objects' signal that the mesh and the gains get wrong.
_MODEL = 0.02
#: Scatter between patterns shows only the errors that they do not have in common.
_UNSEEN = 1.5
_MOST_DRIFT = 10.0
_DEVIATIONS_PER_MEDIAN = 1.4826


def errors_of(instrument: Instrument, residual: Array, data: Array, read: Array) -> Errors:
    """`residual` is what the calibration left of the empty tank, and `read` what was measured."""
    empty = instrument.uniform + residual
    data = np.where(read, data, empty)
    driven = np.abs(instrument.currents) > 0.01 * np.abs(instrument.currents).max()
    driven &= driven.mean(axis=1, keepdims=True) <= 0.25
    passive = read & (driven @ np.abs(instrument.differences.T) == 0)
    passive = passive if passive.any() else read
    water = (data * empty)[passive].sum() / np.square(empty[passive]).sum()
    if not 1 / _MOST_DRIFT < water < _MOST_DRIFT:
        raise InputError(
            f"The readings are {water:.2g} times those of the empty tank. Give both in the same "
            "unit, order and sign."
        )
    signal = data - water * empty
    scatter = _scatter(instrument.true_currents, signal, passive)
    if scatter is None:
        scatter = np.full(data.shape[1], math.sqrt(2 * np.mean(residual[passive] ** 2)))
    least = math.hypot(_MODEL * signal[passive].std(), 1e-4 * empty[passive].std())
    deviation = np.broadcast_to(np.hypot(_UNSEEN * scatter, least), data.shape)

    patterns, electrodes = np.nonzero(driven & read.any(axis=1, keepdims=True))
    drops = np.zeros((len(patterns), *driven.shape))
    drops[np.arange(len(patterns)), patterns, electrodes] = 1 / instrument.conductance
    modes = [
        _WATER * data[None],
        _CONTACT * instrument.readings(instrument.electrodes.by_contacts()),
        _DRIVEN * instrument.amplified(drops * instrument.currents),
        _GAIN * instrument.by_voltage_gains(),
        _GAIN * by_pattern(data)[read.any(axis=1)],
    ]
    return Errors(deviation, np.concatenate(modes))


def _scatter(currents: Array, signal: Array, usable: Array) -> Array | None:
    """Per reading, the deviation from linearity in the currents, which holds for any object.

    None where too few patterns are sums of others.
    """
    scores = []
    for readings, rows in zip(signal.T, usable.T, strict=True):
        hat = currents[rows] @ np.linalg.pinv(currents[rows], 1e-6)
        free = 1 - hat.diagonal()
        misses = np.abs(readings[rows] - hat @ readings[rows])
        scores.append(misses[free > 0.2] / np.sqrt(free[free > 0.2]))
    if len(pooled := np.concatenate(scores)) < 30:
        return None
    typical = np.median(pooled)
    medians = [max(np.median(each), typical) if len(each) >= 8 else typical for each in scores]
    return np.array([_DEVIATIONS_PER_MEDIAN * median for median in medians])
