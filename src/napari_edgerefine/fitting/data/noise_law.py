"""Noise estimated from the data alone.

High-order differences along every axis remove a smooth signal and pass white noise unchanged;
clipping their tails removes what edges leave behind.
"""

import math
from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.numerals import number
from napari_edgerefine.problem import NoiseModel

#: No model is trusted below this share of the data's spread, even for noise-free data.
FLOOR = 1e-3
CLIP = 2.5
#: The standard deviation of a unit normal that is cut at ±CLIP.
CLIPPED_DEVIATION = 0.9546
SAMPLES = 100_000
BRIGHTNESS_CLASSES = 8
#: Above this mean, counts are as good as normal.
FEW_COUNTS = 5


@dataclass(frozen=True)
class NoiseLaw:
    """Variance `sigma² + slope · (signal − dark)`, constant below `dark`.

    A few photons each are `counted`: their variance is proportional to the signal.
    """

    sigma: float
    slope: float = 0.0
    dark: float = 0.0
    counted: bool = False

    def at(self, signal: float) -> float:
        return math.sqrt(self.sigma**2 + self.slope * max(signal - self.dark, 0))

    def deviation(self, data: Array, mask: Array | None) -> float | Array:
        if not self.slope:
            return self.sigma
        excess = np.maximum(_neighbour_mean(data, mask) - self.dark, 0)
        deviation: Array = np.sqrt(self.sigma**2 + self.slope * excess)
        return deviation

    def describe(self) -> str:
        if self.counted:
            return f"a few photons of {number(self.slope, 3)} each, under a Poisson likelihood"
        if not self.slope:
            return f"σ = {number(self.sigma, 3)}"
        return (
            f"σ = {number(self.sigma, 3)} at a signal of {number(self.dark, 3)}, with a "
            f"variance that grows by {number(self.slope, 3)} per unit of signal"
        )


def estimate_noise(data: Array, mask: Array | None = None, model: NoiseModel = "auto") -> NoiseLaw:
    """The noise law of `data`, whose signal must vary smoothly along at least one axis."""
    measured = data if mask is None else data[mask]
    spread = float(np.std(measured, dtype=np.float64))
    scaled = ((data - measured.flat[0]) / (spread or 1.0)).astype(np.float32, copy=False)
    if mask is not None:
        scaled[~mask] = np.nan
    details, inner = _high_pass(scaled, order=2)
    if model != "gaussian" and (law := _counting_law(measured, details, spread)) is not None:
        return law
    sigma = _clipped_deviation(details)
    higher = _high_pass(scaled, order=4)
    finer = _clipped_deviation(higher[0])
    if finer < 0.9 * sigma:  # The signal still showed through the lower order.
        (details, inner), sigma = higher, finer
    del higher
    constant = NoiseLaw(max(sigma, FLOOR) * spread)
    if model == "gaussian" or sigma <= FLOOR or details.size < 100 * BRIGHTNESS_CLASSES:
        return constant
    from scipy import ndimage

    # A box mean is uncorrelated with the differences, and spans the entries that they mix.
    scaled = scaled if mask is None else np.nan_to_num(scaled, copy=False)
    signal = _thinned(ndimage.uniform_filter(scaled, 3)[inner])
    signal = spread * signal.astype(np.float64) + measured.flat[0]
    return _photon_law(_thinned(details), signal, spread, forced=model == "photon") or constant


def _counting_law(measured: Array, details: Array, spread: float) -> NoiseLaw | None:
    """The law of counts that are mostly a few. Robust estimates take those for outliers."""
    values = _thinned(measured).astype(float)
    levels = np.unique(values)
    if not 3 <= levels.size <= 8 * FEW_COUNTS or np.isnan(details).all():
        return None
    quantum, mean = float(np.diff(levels).min()), float(values.mean() - levels[0])
    gain = float(np.nanmean(np.square(details))) * spread**2 / mean
    if mean > FEW_COUNTS * quantum or not 0.7 < gain / quantum < 1.4:
        return None
    least = 0.3 * mean  # A mean of a few neighbours is often zero where the signal is not.
    return NoiseLaw(math.sqrt(quantum * least), quantum, float(levels[0]) + least, counted=True)


def _high_pass(values: Array, order: int) -> tuple[Array, tuple[slice, ...]]:
    """Differences with unit gain for white noise, and the entries that they are centred on."""
    inner = []
    for axis, size in enumerate(values.shape):
        used = order if size >= 3 * order else 2 * (size >= 6)
        values = np.diff(values, used, axis) / np.float32(math.sqrt(math.comb(2 * used, used)))
        inner.append(slice(used // 2, size - used // 2))
    return values, tuple(inner)


def _thinned(values: Array) -> Array:
    return values.ravel()[:: values.size // SAMPLES | 1]


def _clipped_deviation(details: Array) -> float:
    sizes = np.abs(_thinned(details))
    # Exact zeros come from padding or saturation, NaN from masked entries.
    sizes = sizes[sizes > 0]
    if not sizes.size:
        return 0.0
    sigma = 1.4826 * float(np.median(sizes))
    for _ in range(2):
        sigma = math.sqrt(float(np.mean(sizes[sizes <= CLIP * sigma] ** 2))) / CLIPPED_DEVIATION
    return sigma


def _neighbour_mean(data: Array, mask: Array | None) -> Array:
    """The local mean without the entry itself, so that a weight is independent of its own noise."""
    from scipy import ndimage

    width = 3 if data.ndim > 2 else 5
    count = width**data.ndim

    def others(values: Array) -> Array:
        total: Array = count * ndimage.uniform_filter(values, width, mode="mirror") - values
        return total

    if mask is None:
        mean: Array = others(data) / (count - 1)
    else:
        mean = others(np.where(mask, data, 0)) / np.maximum(others(mask.astype(data.dtype)), 1)
    return mean


def _photon_law(details: Array, signal: Array, spread: float, *, forced: bool) -> NoiseLaw | None:
    """A straight line through the variance of each brightness class, if it clearly rises."""
    usable = np.abs(details) > 0
    details, signal = details[usable], signal[usable]
    if details.size < 50 * BRIGHTNESS_CLASSES:
        return None
    classes = np.array_split(np.argsort(signal), BRIGHTNESS_CLASSES)
    level = np.array([signal[members].mean() for members in classes])
    variance = np.array([_clipped_deviation(details[members]) ** 2 for members in classes])
    if level[-1] - level[0] < 1e-3 * spread:
        return None
    rise = (level - level[0]) / (level[-1] - level[0])
    gain, base = np.polyfit(rise, variance, 1, w=1 / variance)
    base = max(base, variance.min(), FLOOR**2)
    straight = np.abs(np.log(variance / (base + abs(gain) * rise))).max() < 0.5
    if gain <= 0 or not (forced or (gain > base and straight)):
        return None
    slope = gain * spread**2 / (level[-1] - level[0])
    return NoiseLaw(math.sqrt(base) * spread, float(slope), float(level[0]))
