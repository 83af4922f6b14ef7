"""Filtered back-projection, for parallel, fan and cone beam at any angles.

For a cone it is the FDK algorithm (Feldkamp, Davis and Kress, 1984).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.devices import choose_device
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.blur.convolution import fast_length
from napari_edgerefine.operators.xray.angles import Coverage
from napari_edgerefine.operators.xray.geometry import Geometry
from napari_edgerefine.operators.xray.projection import Projection
from napari_edgerefine.operators.xray.sinograms import filled_views
from napari_edgerefine.operators.xray.symmetry import partners_together
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress

# Pixels times views times slices between two progress records.
_STRIDE = 2**24
# Degrees over which the weight of a fan's rays fades at the ends of an arc.
_FADE = 15.0
# An axis within this share of the detector from one of its ends counts as displaced.
_DISPLACED = 0.4


def filtered_back_projection_steps(problem: Problem, device: str = "auto") -> Job[Array]:
    """Invert the projections with a ramp filter under a cosine window.

    Each view counts for the angle that it stands for. Masked views are left out, and masked
    entries are bridged from their neighbours. The problem's bounds are not applied.
    """
    scan = problem.operator
    if not isinstance(scan, Projection):
        raise InputError(
            f"Filtered back-projection needs projections, but the physics is {scan.name}. "
            "Use the smooth start instead."
        )
    where = choose_device(device, lambda on: torch.fft.rfft(torch.arange(4.0, device=on)).abs())
    views, known = filled_views(problem.data, scan, problem.mask)
    measured = known.any(axis=(1, 2))
    geometry = replace(scan.geometry, angles_deg=scan.angles_deg[measured], inverse_square=True)
    # The operator works in float32, so the scale is taken out first.
    scale = float(np.abs(views).max()) or 1.0
    weighted = views[measured] * (_ray_weights(geometry)[:, None] / scale).astype(views.dtype)
    # The filter spreads each view beyond the short side of a displaced detector.
    room = round(2 * geometry.centre - geometry.bins + 1) if _is_displaced(geometry) else 0
    weighted = np.pad(weighted, ((0, 0), (0, 0), (max(-room, 0), max(room, 0))))
    geometry = replace(geometry, bins=weighted.shape[-1], centre=geometry.centre + max(-room, 0))
    total = torch.zeros(scan.shape, device=where)
    count, step = len(weighted), max(_STRIDE // total.numel(), 16)
    order = partners_together(geometry.angles_deg)
    for first in range(0, count, step):
        yield Progress("Back-projecting", first / count)
        part = order[first : first + step]
        filtered = _ramp_filtered(torch.from_numpy(weighted[part]).float().to(where))
        some = replace(geometry, angles_deg=geometry.angles_deg[part])
        total += scan.with_geometry(some, cached=False).adjoint(filtered)
    # The ramp is per bin, and a pixel's shadow sums to its area over the pitch.
    field: Array = total.cpu().numpy() * (scale / np.prod(geometry.pixel).item())
    return field


def _ramp_filtered(views: torch.Tensor) -> torch.Tensor:
    bins = views.shape[-1]
    length = fast_length(2 * bins)
    # Sampled in space rather than in frequency, which keeps the mean right.
    lags = np.minimum(np.arange(length), length - np.arange(length))
    ramp = np.where(lags % 2, -1 / (np.pi * lags.clip(1)) ** 2, 0.25 * (lags == 0))
    gains = np.fft.rfft(ramp).real * np.cos(np.pi * np.fft.rfftfreq(length))
    spectrum = torch.fft.rfft(views, length) * torch.from_numpy(gains).float().to(views.device)
    filtered: torch.Tensor = torch.fft.irfft(spectrum, length)[..., :bins]
    return filtered


def _ray_weights(geometry: Geometry) -> Array:
    """Per view and bin, the radians that a ray stands for, shared with any ray opposite to it."""
    coverage = Coverage(geometry.angles_deg, 360.0)
    offsets = np.arange(geometry.bins) - geometry.centre
    displaced = _is_displaced(geometry)
    if not geometry.divergence and not displaced:
        radians: Array = np.deg2rad(Coverage(geometry.angles_deg).shares())
        return radians[:, None]
    slants = np.arctan(offsets * geometry.pitch * geometry.divergence)
    radians = np.deg2rad(coverage.shares())[:, None] * np.cos(slants)
    if displaced:
        short = min(-offsets[0], offsets[-1]) + 0.5
        inwards = (offsets * np.sign(offsets.mean()) / max(short, 0.5)).clip(-1, 1)
        return np.asarray(radians * (1 + np.sin(np.pi / 2 * inwards)) / 2)
    if not coverage.limited:
        return radians / 2
    along = coverage.along[:, None]
    own = _presence(along, coverage)
    opposite = _presence((along + 180 - 2 * np.rad2deg(slants)) % 360, coverage)
    shared: Array = radians * own / (own + opposite)
    return shared


def _is_displaced(geometry: Geometry) -> bool:
    """Whether this is a full turn in which the detector's long side has no opposite rays."""
    short = min(geometry.centre, geometry.bins - 1 - geometry.centre)
    return short < _DISPLACED * geometry.bins and not Coverage(geometry.angles_deg, 360.0).limited


def _presence(along: Array, coverage: Coverage) -> Array:
    """1 well inside the arc, falling smoothly to 0 half a step beyond its ends."""
    depth = np.minimum(along, coverage.arc - along) + coverage.step / 2
    presence: Array = np.sin(np.pi / 2 * np.clip(depth / _FADE, 0, 1)) ** 2
    return presence
