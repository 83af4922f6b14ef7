"""What a segmentation network might have answered for a clean label: the training inputs.

Polynomial fields lose branches and stretches. Around them go the other marks of real probability
maps: soft edges, faint thin parts, short gaps, false ridges and blobs, noise, over-confidence.
"""

from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.random import Generator
from scipy import ndimage, special

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.topology.fields import Basis, smooth_noise
from napari_edgerefine.topology.perturbation import Perturbation, multiplier
from napari_edgerefine.topology.shapes import log_uniform


def simulate(label: Array, centreline: Array, decoy: Array, rng: Generator) -> Array:
    """A faulty probability map of a boolean `label`.

    Gaps are centred on `centreline`. False ridges are pieces of `decoy`, an unrelated label.
    """
    clean = label.astype(np.float32)
    soft = rng.random() < (0.75 if label.ndim == 2 else 0.5)
    kept = _dimming(label.shape, rng) * _gaps(centreline, rng)
    signal = _softened(clean, kept, rng) if soft else clean * kept
    if rng.random() < 0.7:
        flicker = smooth_noise(label.shape, log_uniform(rng, 1.2, 6), rng).sample()
        # A network wavers most where it is least sure.
        signal *= 1 + rng.uniform(0, 0.35) * flicker * (1.2 - signal)
    if rng.random() < 0.65:
        signal = np.maximum(signal, _false_ridges(decoy, rng))
    if rng.random() < 0.6:
        signal = np.maximum(signal, _false_blobs(label.shape, rng))
    if rng.random() < (0.5 if soft else 0.1):
        signal += (1 - signal) * _clutter(label, rng)
    signal = _with_noise(signal, rng).clip(0, 1)
    if rng.random() < (0.08 if soft else 0.35):
        return (signal > 0.5).astype(np.float32)
    return _recalibrated(signal, rng) if soft else signal


def faultless(label: Array, rng: Generator) -> Array:
    """A map with nothing to repair: the mask itself, or a softer copy."""
    clean = label.astype(np.float32)
    if rng.random() < 0.7:
        return clean
    share, floor = rng.uniform(0, 0.5), rng.uniform(0, 0.15)
    soft: Array = (1 - share) * clean + share * ndimage.gaussian_filter(clean, 1.0)
    return floor + (1 - 2 * floor) * soft


def _dimming(shape: Shape, rng: Generator) -> Array:
    settings = Perturbation(
        basis=get_args(Basis)[rng.integers(3)],
        order=int(rng.integers(3, 13)),
        seed=int(rng.integers(2**31)),
        strength=rng.uniform(0.6, 2.2),
        locality=rng.uniform(0.45, 1),
    )
    if rng.random() < 0.25:
        settings = replace(settings, strength=rng.uniform(0, 1.3), locality=0.0)
    floor = rng.uniform(0, 0.35) * (rng.random() < 0.75)
    dimming: Array = np.maximum(multiplier(shape, settings), floor)
    return dimming


def _gaps(centreline: Array, rng: Generator) -> Array:
    places = np.argwhere(centreline)
    count = min(len(places), rng.poisson(min(len(places) / 80, 6) * rng.uniform(0, 1.5)))
    chosen = places[rng.integers(max(len(places), 1), size=count)]
    kept: Array = 1 - _spots(centreline.shape, chosen, (1.5, 8), (0.55, 1.15), rng).clip(max=1)
    return kept


def _softened(clean: Array, kept: Array, rng: Generator) -> Array:
    """Blur, more where the map is faint. Thin parts come out fainter than thick ones, or wider."""
    sigma = rng.uniform(0.45, 1.2)
    if rng.random() < 0.4:
        clean = _displaced(clean, rng)
    sharp = ndimage.gaussian_filter(clean, sigma, truncate=3)
    wide = ndimage.gaussian_filter(sharp, rng.uniform(0.5, 1.5), truncate=2.5)
    blurred = wide + kept * (sharp - wide)
    peak = ndimage.maximum_filter(blurred, 5).clip(min=0.3)
    soft: Array = kept * blurred / peak ** rng.uniform(0.2, 1)
    return soft


def _displaced(clean: Array, rng: Generator) -> Array:
    """Move edges by a fraction of a voxel, as no prediction follows a label's every step."""
    for axis in range(clean.ndim):
        shift = (0.45 * smooth_noise(clean.shape, 6, rng).sample()).clip(-1, 1)
        ahead, behind = (
            ndimage.correlate1d(clean, step, axis, mode="nearest")
            for step in ([0, 0, 1], [1, 0, 0])
        )
        clean = clean + np.abs(shift) * (np.where(shift > 0, ahead, behind) - clean)
    return clean


def _false_ridges(decoy: Array, rng: Generator) -> Array:
    ridges = ndimage.gaussian_filter(decoy.astype(np.float32), rng.uniform(0.7, 1.6), truncate=2.5)
    window = smooth_noise(decoy.shape, log_uniform(rng, 4, 14), rng).sample()
    faint: Array = ridges * rng.uniform(0.3, 0.9) * (window - rng.uniform(0.3, 1.3)).clip(0, 1)
    return faint


def _clutter(label: Array, rng: Generator) -> Array:
    """The short worms that a ridge detector finds in texture: mostly faint, a few confident."""
    cell = log_uniform(rng, 2.5, 9)
    width = rng.uniform(0.8, 2.2) / cell
    fields = [
        smooth_noise(label.shape, cell, rng).sample() for _ in range(rng.integers(1, label.ndim))
    ]
    worms = np.exp(-np.minimum(sum((field / width) ** 2 for field in fields), 20))
    odds = rng.uniform(0.9, 1.6) * smooth_noise(label.shape, cell, rng).sample()
    odds += rng.uniform(0, 0.9) * smooth_noise(label.shape, 20, rng).sample()
    if rng.random() < 0.4:
        odds += 4 * ndimage.uniform_filter(label.astype(np.float32), 9).clip(max=0.35) - 0.7
    clutter: Array = ndimage.gaussian_filter(worms * special.expit(odds - rng.uniform(0.5, 3)), 0.6)
    return clutter


def _false_blobs(shape: Shape, rng: Generator) -> Array:
    places = rng.random((rng.integers(1, 7), len(shape))) * shape
    return _spots(shape, places, (0.8, 4.5), (0.3, 1.2), rng)


def _spots(
    shape: Shape,
    places: Array,
    radii: tuple[float, float],
    heights: tuple[float, float],
    rng: Generator,
) -> Array:
    """Bumps with soft or sharp rims, of sizes and heights drawn from the given ranges."""
    spots = np.zeros(shape, np.float32)
    steepness = rng.choice([1, 2, 8])
    for place in places:
        radius = log_uniform(rng, *radii) * rng.uniform(0.75, 1.3, len(shape))
        low, high = np.maximum(place - 2 * radius, 0), np.minimum(place + 2 * radius + 1, shape)
        box = tuple(slice(int(a), int(b)) for a, b in zip(low, high, strict=True))
        axes = zip(np.ogrid[box], place, radius, strict=True)
        distance = sum(((axis - centre) / size) ** 2 for axis, centre, size in axes)
        bump = rng.uniform(*heights) * np.exp(-np.minimum(0.7 * distance**steepness, 20))
        np.maximum(spots[box], bump, out=spots[box])
    return spots


def _with_noise(signal: Array, rng: Generator) -> Array:
    if rng.random() < 0.4:
        haze = smooth_noise(signal.shape, log_uniform(rng, 1.2, 8), rng).sample()
        signal = signal + log_uniform(rng, 0.01, 0.13) * (haze + rng.uniform(-1, 1)) * (1 - signal)
    if rng.random() < 0.25:
        grain = log_uniform(rng, 0.03, 0.2) * rng.standard_normal(signal.shape, dtype=np.float32)
        signal = signal + grain * (2 * signal if rng.random() < 0.5 else 1)
    return signal


def _recalibrated(signal: Array, rng: Generator) -> Array:
    """Sharpen and shift the odds, as an over-confident or biased network does, in 8 bits."""
    power, bias = log_uniform(rng, 0.9, 2.6), rng.lognormal(0, 0.4)
    odds = bias * signal**power
    stored: Array = np.rint(255 * odds / (odds + (1 - signal) ** power)) / 255
    return stored
