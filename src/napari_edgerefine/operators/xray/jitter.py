"""Shifts of single views in a parallel beam, as a tilt series has before it is aligned."""

import numpy as np

from napari_edgerefine.arrays import Array

# Smaller shifts, in pixels, are left to the fit.
_LEAST = 0.5


def view_shifts(views: Array, angles_deg: Array) -> Array | None:
    """Per view, how many rows and bins it lies off; None unless the views clearly jump.

    Air must read zero. The mass of a slice is the same in all views, which fixes the rows. Its
    centre swings on a sinusoid, which fixes the bins.
    """
    if len(views) < 12 or views.shape[1] < 8:
        return None
    masses = np.nan_to_num(views)
    masses[masses < 0.02 * np.quantile(masses[:: len(masses) // 8], 0.999)] = 0
    totals, moments = masses.sum(2), masses @ np.arange(masses.shape[2], dtype=masses.dtype)
    # Noise moves the centres of mass of odd and even rows apart, and a shift moves them together.
    odd, even = (_off_sinusoid(moments[:, i::2], totals[:, i::2], angles_deg) for i in (0, 1))
    jumps, doubt = np.diff(odd + even)[:, None] / 2, np.diff(odd - even) / 2
    sudden = np.median(np.abs(np.diff(jumps[:, 0]))) / 1.65
    if not sudden > max(_LEAST, 3 * doubt.std(), 0.25 * (odd + even).std() / 2):
        return None
    down = _row_shifts(totals)
    rows = np.arange(views.shape[1])
    shared = rows[(rows + down.min() >= 0) & (rows + down.max() <= rows[-1])]
    if not shared.size:
        return None
    totals, moments = (_moved(part, down, shared) for part in (totals, moments))
    return np.stack([down, _off_sinusoid(moments, totals, angles_deg)], 1)


def _off_sinusoid(moments: Array, totals: Array, angles_deg: Array) -> Array:
    """How far each view's centre of mass lies from the sinusoid that fits them all."""
    centres = moments.sum(1, dtype=float) / totals.sum(1, dtype=float).clip(1e-300)
    turns = np.deg2rad(angles_deg)
    waves = np.stack([np.ones_like(turns), np.cos(turns), np.sin(turns)], 1)
    return np.asarray(centres - waves @ np.linalg.lstsq(waves, centres, rcond=None)[0])


def _row_shifts(totals: Array) -> Array:
    """Each view's profile along the axis, matched by its slopes to the mean of all."""
    from scipy import ndimage, signal

    slopes = ndimage.gaussian_filter1d(totals.astype(float), 1.0, order=1, mode="nearest")
    rows, reference = np.arange(totals.shape[1]), slopes[len(slopes) // 2]
    for _ in range(3):
        scores = signal.fftconvolve(slopes, reference[None, ::-1], axes=1)
        peaks = scores[:, 1:-1].argmax(1) + 1
        before, at, after = (scores[np.arange(len(scores)), peaks + i] for i in (-1, 0, 1))
        shifts = peaks - rows[-1] + (after - before) / (2 * (2 * at - before - after)).clip(1e-300)
        shifts -= np.median(shifts)
        reference = _moved(slopes, shifts, rows).mean(0)
    return np.asarray(shifts)


def _moved(profiles: Array, shifts: Array, rows: Array) -> Array:
    stored = np.arange(profiles.shape[1])
    pairs = zip(profiles, shifts, strict=True)
    return np.array([np.interp(rows + shift, stored, profile) for profile, shift in pairs])
