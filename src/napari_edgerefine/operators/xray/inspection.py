"""What a few views tell about a detector: its axis, its dead pixels, and what it reads in air.

Views are `(views, rows, bins)`, and NaN where nothing was measured.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.operators.xray.readout import block_means

# The share of the detector at either end that is examined for air.
_END = 0.04
# Air is level to within this share of the object's contrast, beside its noise.
_LEVEL = 0.03
# No line integral of a real scan reaches this, and no count in air stays below it.
_COUNTS = 500.0
# A beam that changes by more than this between views is an object that crosses the ends.
_MOST_FLICKER = 0.25
# A pixel that strays from between its neighbours so many times as much as they do is faulty.
_ERRATIC = 8.0
# Ends that change so many times as much between far views as between successive ones see matter.
_TURNING = 1.03
# Movement is judged on at most so many blocks each way.
_BLOCKS = 24


class Air(NamedTuple):
    """What the detector reads in air, and whether its first and its last bins see that."""

    level: float
    contrast: float
    ends: tuple[bool, bool]


@contextmanager
def gaps_allowed() -> Iterator[None]:
    """For NumPy's statistics without NaN, which warn where nothing else is left."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        yield


@gaps_allowed()
def is_horizontal(views: Array) -> bool:
    """Whether the axis runs along the rows. Matter moves across an axis, and never along it."""
    if min(views.shape[1:]) < 8 or len(views) < 4:
        return False
    blocks = block_means(views, *(-(-size // _BLOCKS) for size in views.shape[1:])).astype(float)
    blocks = np.nan_to_num(blocks - np.nanmean(blocks, (1, 2), keepdims=True))
    still = blocks.mean(0)
    # A flickering beam scales the whole view, and moves nothing.
    moved = blocks - still * (np.tensordot(blocks, still, 2) / np.sum(still**2))[:, None, None]
    down, across = moved.mean(2).var(), moved.mean(1).var()
    return bool(down > max(2 * across, 0.1 * moved.var(), 1e-6 * still.var()))


@gaps_allowed()
def dead_pixels(views: Array) -> Array | None:
    """Pixels that read the same in every view, or follow the object unlike their neighbours."""
    from scipy import ndimage

    if len(views) < 4:
        return None
    change = np.nan_to_num(np.sqrt(np.nanmean(np.diff(views, axis=0) ** 2, 0)))
    mean, dead = np.nanmean(views, 0), np.zeros(change.shape, bool)
    for window in ((1, 7), (7, 1))[: 1 + (len(change) >= 7)]:
        usual = ndimage.median_filter(change, window, mode="mirror")
        level = ndimage.median_filter(np.nan_to_num(mean), window, mode="mirror")
        dead |= (change < 0.02 * usual) & (np.abs(mean - level) > usual)
    # A steady departure is a stripe, which the fit takes care of.
    filled = np.where(np.isnan(views), np.nan_to_num(mean), views)
    before, after = filled[..., :-2], filled[..., 2:]
    inner = filled[..., 1:-1]
    departure = inner - inner.clip(np.minimum(before, after), np.maximum(before, after))
    erratic = np.abs(departure - np.median(departure, 0)).mean(0)
    usual = ndimage.median_filter(erratic, (1, 11), mode="mirror")
    dead[:, 1:-1] |= erratic > np.maximum(_ERRATIC * usual, 0.02 * np.ptp(filled))
    return dead if dead.any() else None


@gaps_allowed()
def find_air(views: Array, *, bright: bool) -> Air:
    """Air is at an end of the detector, level, and `bright` or dark beyond the rest."""
    sign = -1.0 if bright else 1.0
    width = _end_width(views)
    strips = [part[..., at : at + width] for part in (views, views[..., ::-1]) for at in (0, width)]
    outer, inner = sign * np.array([np.nanmedian(strip) for strip in strips]).reshape(2, 2).T
    level = float(np.nanmin(outer))
    sample = sign * views.ravel()[:: views.size // 200_000 | 1]
    least, most = np.nanquantile(sample, (0.05, 0.999))
    strip = strips[2 * int(np.argmin(outer))]
    noise = 1.05 * np.nan_to_num(np.nanmedian(np.abs(np.diff(strip))))
    contrast = float(most - level)
    slack = _LEVEL * contrast + noise
    extreme = level - least < 0.25 * contrast
    first, last = extreme & (np.abs(inner - outer) < slack) & (outer - level < 2 * slack)
    return Air(sign * level, contrast, (bool(first), bool(last)))


@gaps_allowed()
def holds_counts(views: Array) -> bool:
    """Whether the object darkens the views, as it does before the logarithm is taken."""
    bright, dark = find_air(views, bright=True), find_air(views, bright=False)
    middle = np.nanmean(views[..., views.shape[-1] // 4 : -(views.shape[-1] // 4) or None])
    if not (bright.level > middle > 0 and bright.contrast > dark.contrast):
        return False
    # Without air in sight this could be a tube that is wider than the detector.
    return any(bright.ends) or bright.level > _COUNTS


@gaps_allowed()
def ends_see_matter(views: Array, following: Array) -> bool:
    """Whether the detector's ends change less to each next view than between far `views`.

    Noise changes as much either way, and matter that turns does not.
    """
    width, count = _end_width(views), min(len(views), len(following))
    pairs = np.stack([views[:count], following[:count]])
    ends = np.stack([pairs[..., :width], pairs[..., -width:]], 2)
    first, second = ends - np.nanmean(ends, -1, keepdims=True)
    near, far = (
        np.nanmedian(np.abs(change)) for change in (second - first, np.diff(first, axis=0))
    )
    return bool(far > (_TURNING + 5 / np.sqrt(first.size)) * near)


def air_strips(views: Array) -> Array:
    """Per view, the median of the first and of the last bins."""
    width = _end_width(views)
    with gaps_allowed():
        ends = (views[..., :width], views[..., -width:])
        return np.stack([np.nanmedian(end, (1, 2)) for end in ends], 1)


def flicker(strips: Array) -> Array | None:
    """Per view, the attenuation of air, if both ends of the detector agree that it varies."""
    if len(strips) < 8 or not np.isfinite(strips).all():
        return None
    common, apart = strips.mean(1), np.diff(strips)[:, 0] / 2
    varies = common.std() > 3 * apart.std() and 1e-4 < np.ptp(common) < _MOST_FLICKER
    return common if varies else None


@gaps_allowed()
def shadow_radius(views: Array, centre: float, *, both_sides: bool) -> float:
    """How many bins from the axis the object reaches, also where it overfills the detector.

    Towards the rim of a round body the squared line integral falls on a parabola, which is
    followed to zero. A full turn shows all of it on the detector's longer side.
    """
    from scipy import ndimage

    profiles = np.nan_to_num(np.nanmean(views, 1))
    noise = 1.05 * np.median(np.abs(np.diff(profiles)))
    height, bins = np.quantile(profiles, 0.99), profiles.shape[1]
    shaded = ndimage.uniform_filter1d(profiles, 3) > max(0.1 * height, 3 * noise)
    offsets = np.arange(bins) - centre
    radius = float(np.abs(offsets[shaded.any(0)]).max(initial=0))
    width = max(bins // 8, 3)
    for end, part in ((0, slice(width)), (-1, slice(-width, None))):
        cut, edge = shaded[:, part].all(1), abs(offsets[end])
        if cut.mean() > 0.05 and bins >= 16 and (both_sides or edge >= (bins - 1) / 2):
            slope, top = np.polyfit(offsets[part] ** 2, profiles[cut, part].T ** 2, 1)
            reach = np.median(np.where(slope < 0, top / -slope, np.inf))
            # Views that do not fall towards the end tell nothing of a rim.
            if np.median(slope) * edge**2 < -0.05 * np.median(top):
                radius = max(radius, 1.1 * min(float(reach) ** 0.5, 3 * edge))
    return radius


def _end_width(views: Array) -> int:
    return max(min(round(_END * views.shape[-1]), views.shape[-1] // 4), 1)
