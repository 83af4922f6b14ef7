"""What a sinogram tells before any reconstruction: the rotation centre, and where air is."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, real_array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.base import Operator
from napari_edgerefine.operators.xray.alignment import Opposites, Pose
from napari_edgerefine.operators.xray.angles import Coverage
from napari_edgerefine.operators.xray.geometry import Geometry
from napari_edgerefine.operators.xray.projection import Projection

# Bins averaged before a shadow is told from air, and bins of air left around each shadow.
_SMOOTHING = 5
_CLEARANCE = 2
# More views than this add time, but little knowledge.
_ENOUGH = 96
# Opposite rays do not place the axis more exactly than this many bins.
_SAME_BIN = 0.03


class _Outline(NamedTuple):
    """Per view and slice, the first and the last bin that may lie in the object's shadow."""

    first: Array
    last: Array
    air: float
    noise: float
    #: Per view and slice, whether both ends of the detector see air.
    enclosed: Array


def estimate_centre(data: ArrayLike, operator: Operator, mask: ArrayLike | None = None) -> float:
    """The bin on which the rotation axis falls, to a fraction of a bin.

    The centre of mass of a view swings as a sinusoid about the axis. Where the object overfills
    the detector, or a fan's perspective bends that sinusoid, opposite rays are matched instead.
    Where neither can tell the axis from the operator's own centre, as on a short arc, that centre
    is returned.
    """
    scan = _scan(operator)
    views, known = filled_views(data, scan, mask)
    kept = known.mean(axis=(1, 2)) > 0.5
    geometry = replace(scan.geometry, angles_deg=scan.angles_deg[kept])
    return centre_of(Opposites(views[kept], geometry, (views.shape[1] - 1) / 2))


def centre_of(rays: Opposites) -> float:
    """`estimate_centre` of views without gaps."""
    scan = rays.geometry
    if len(rays.views) < 4:
        return scan.centre
    profiles, angles = rays.views.mean(axis=1, keepdims=True), scan.angles_deg
    outline = _outline(profiles)
    whole = outline.enclosed[:, 0] & (outline.last > outline.first)[:, 0]
    if whole.mean() < 0.9 or (scan.divergence and rays.plentiful):
        rays = Opposites(profiles, scan)
        if rays.exist and (rough := rays.search(reverse=False)) is not None:
            centre = rays.polished(Pose(rough), centre=True, roll=False).centre
            return centre if abs(centre - scan.centre) > _SAME_BIN else scan.centre
    if whole.mean() < 0.9:
        return scan.centre
    masses = profiles[whole, 0] - outline.air
    # Air is never quite level, and far from the axis it has a long lever.
    bright = masses.clip(0)
    masses[_smoothed(masses) < 0.05 * np.square(bright).sum() / bright.sum()] = 0
    return _swing_centre(masses, angles[whole], scan)


def _swing_centre(masses: Array, angles_deg: Array, scan: Geometry) -> float:
    totals = masses.sum(axis=1)
    if len(masses) < 4 or totals.min() <= 0:
        return scan.centre
    centroids = masses @ np.arange(masses.shape[1]) / totals
    turns = np.deg2rad(angles_deg)
    waves = np.stack([np.ones_like(turns), np.cos(turns), np.sin(turns)], axis=1)
    if np.linalg.matrix_rank(waves) < 3:
        return scan.centre
    solver = np.linalg.pinv(waves)
    centre = float(solver[0] @ centroids)
    scatter = np.std(centroids - waves @ (solver @ centroids), ddof=3)
    # Beam hardening and a fan's perspective move centroids smoothly, which leaves little scatter.
    # They also change a view's total, so that is the measure of how far to trust the centroids.
    spread = np.sqrt(np.abs(masses @ (np.arange(masses.shape[1]) - centre) ** 2 / totals).mean())
    bias = spread * (totals.std() / totals.mean() + spread * scan.divergence * scan.pitch)
    leverage = np.abs(solver[0]).sum()
    doubt = 3 * scatter * np.linalg.norm(solver[0])
    if Coverage(angles_deg).limited:
        doubt += leverage * (scatter + bias)
    elif scan.divergence:
        doubt += (leverage - 1) * bias
    on_detector = 0 <= centre <= scan.bins - 1
    return centre if on_detector and abs(centre - scan.centre) > doubt else scan.centre


def air_support(data: ArrayLike, operator: Operator, mask: ArrayLike | None = None) -> Array:
    """True where the object may be: inside the outline of its shadow in every view.

    This is a convex hull with some clearance, and any speck that all views together reveal. It is
    the whole field where no ray sees only air.
    """
    from scipy import ndimage

    scan = _scan(operator)
    views, known = filled_views(data, scan, mask)
    measured = np.flatnonzero(known.any(axis=(1, 2)))
    picks = np.linspace(0, measured.size - 1, min(measured.size, _ENOUGH)).round().astype(int)
    chosen = measured[picks]
    outline, bins = _outline(views[chosen], known[chosen]), np.arange(scan.geometry.bins)
    clearance = _CLEARANCE + scan.geometry.taps // 2
    air = (bins < outline.first[..., None] - clearance) | (
        bins > outline.last[..., None] + clearance
    )
    if scan.margin()[0]:  # A voxel falls on several rows.
        air = ndimage.minimum_filter1d(air, 2 * _CLEARANCE + 1, axis=1)
    some = replace(scan.geometry, angles_deg=scan.angles_deg[chosen])
    fewer = scan.with_geometry(some, cached=False)
    votes = _sums_over_views(fewer, air)
    excess = _sums_over_views(fewer, air * (views[chosen] - outline.air) / outline.noise)
    # The air's unevenness does not average out, so views beyond 16 add no certainty.
    specks = excess > np.maximum(4 * np.sqrt(votes.clip(1)), votes)
    # Noise can hide a faint part in one view, so it takes several to rule a voxel out.
    support = votes <= max(chosen.size // 16, chosen.size > 4) + 0.5
    support |= ndimage.maximum_filter(specks, 2 * _CLEARANCE + 1)
    return support if support.any() else np.ones(scan.shape, bool)


def _sums_over_views(scan: Projection, views: Array) -> Array:
    """Per voxel, the sum of what it falls on in each view."""
    sums: Array = scan.adjoint(torch.from_numpy(views.astype(np.float32))).numpy()
    return sums / scan.footprint


def _outline(views: Array, known: Array | None = None) -> _Outline:
    bins, smooth = views.shape[-1], _smoothed(views)
    rim = max(bins // 50, 1)
    ends = np.concatenate([views[..., :rim], views[..., -rim:]], axis=-1)
    if known is not None:
        seen = np.concatenate([known[..., :rim], known[..., -rim:]], axis=-1)
        ends = ends[seen] if seen.any() else ends
    air, lower = (float(level) for level in np.quantile(ends, [0.5, 0.16]))
    height = float(np.quantile(smooth, 0.999)) - air
    # Shadows only add, so the lower flank of the air's values is noise alone.
    noise = max(air - lower, 1e-4 * height) or 1.0
    shaded = smooth > air + 3.5 * noise / np.sqrt(_SMOOTHING)
    if known is not None:
        shaded |= ~known
    airless = abs(air) > 0.15 * height or air - lower > 0.2 * height
    shaded |= airless
    empty = ~shaded.any(axis=-1)
    first = np.where(empty, 2 * bins, shaded.argmax(axis=-1))
    last = np.where(empty, -bins, bins - 1 - shaded[..., ::-1].argmax(axis=-1))
    clear = np.maximum(smooth[..., 0], smooth[..., -1]) < air + max(
        0.02 * height, 3 * (air - lower)
    )
    return _Outline(first, last, air, noise, clear & (not airless))


def _smoothed(views: Array) -> Array:
    from scipy import ndimage

    smooth: Array = ndimage.uniform_filter1d(views, _SMOOTHING, mode="nearest")
    return smooth


def filled_views(data: ArrayLike, scan: Projection, mask: ArrayLike | None) -> tuple[Array, Array]:
    """Projections as `(views, slices, bins)` with gaps bridged, and where they were measured."""
    values = real_array(data, "sinogram")
    if values.shape != scan.data_shape:
        raise InputError(
            f"The sinogram has shape {values.shape}, but the operator predicts {scan.data_shape}. "
            f"{scan.shape_advice(values.shape)}"
        )
    known = np.isfinite(values)
    if mask is not None:
        try:
            known &= np.asarray(mask, dtype=bool)
        except ValueError:
            raise InputError(f"The mask does not broadcast to {values.shape}.") from None
    if not known.any():
        raise InputError("No entry of the sinogram is both measured and finite.")
    layout = (values.shape[0], -1, values.shape[-1])
    return bridged(values.reshape(layout), known.reshape(layout)), known.reshape(layout)


def bridged(views: Array, known: Array) -> Array:
    """Gaps within a row filled from its neighbouring bins, and rows without any value as zero."""
    views, bins = np.where(known, views, 0), np.arange(views.shape[-1])
    for view, row in np.argwhere(known.any(axis=-1) & ~known.all(axis=-1)):
        good = known[view, row]
        views[view, row] = np.interp(bins, bins[good], views[view, row, good])
    return views


def _scan(operator: Operator) -> Projection:
    if not isinstance(operator, Projection):
        raise InputError(f"This needs projections, but the physics is {operator.name}.")
    return operator
