"""The first outlines of an image, before its blur is known."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.imaging import plateaus
from napari_edgerefine.imaging.filters import centre_and_scatter, local_maximum, sample, softened
from napari_edgerefine.imaging.glow import EdgeAgreement, glow
from napari_edgerefine.imaging.specks import pieces
from napari_edgerefine.imaging.thresholds import multi_otsu

#: The image is smoothed until its white noise is this share of its range, but by these widths
#: at least and at most.
_QUIET, _LEAST_SMOOTHING, _MOST_SMOOTHING = 0.045, 0.7, 3.0
#: Edges across one axis are taken for at most this many times as wide as those across another.
_MOST_ELONGATED = 5.0
#: The edges of thin parts look up to this many times as sharp as the blur is.
_WIDER = 1.45
#: Otsu's threshold explains 0.64 of the variance of one normal class; below this it has split one.
_ONE_CLASS = 0.72
#: Standard deviations beyond which the voxels of a field are not its background's.
_FAR = 5.5
#: Fainter objects than this share of the typical contrast are haze or debris.
FAINTEST = 0.2
#: A phase with a smaller share of interior than this shows only its junctions there.
THIN = 0.03
#: Objects have a brightness of their own if it scatters by this share of their contrast, which
#: thin parts and cupping alone do not reach, or by half of it if each object is even.
_UNEVEN = 0.21
#: The glow is removed if that raises the outlines' correlation with sharp edges by this much.
_CLEARLY = 0.05
#: A glow is looked for if it spans this share of the contrast, and must make the background this
#: many times as even. It is tried at these multiples of the sharpest edges' width.
_STRONG, _EVENER = 0.25, 2.5
_GLOW_SCALES = (2.5, 0.85)


@dataclass(frozen=True)
class Start:
    """How an image is first divided.

    `edges` are the widths, in voxels, of the sharpest edges after `smoothing`. `values` and `cuts`
    hold once any glow is removed, at `glow` times that scale. `unequal` objects each end at half
    their own height. A `rare` phase is too small for Otsu's threshold to find, and `marked` ones
    follow the user's own.
    """

    smoothing: float
    edges: tuple[float, ...]
    glow: float | None
    unequal: bool
    values: tuple[float, ...]
    cuts: tuple[float, ...]
    rare: bool = False
    marked: bool = False

    def widest_blur(self, sides: Sequence[float]) -> Array:
        """No blur is much wider than the sharpest edges, though haze would have it so."""
        own = np.square(self.edges) - np.square(in_voxels(self.smoothing, sides))
        widest: Array = _WIDER * np.sqrt(own)
        return widest

    def functions(self, soft: torch.Tensor) -> torch.Tensor:
        """Per interface, a function that is positive above it, for the smoothed image."""
        edges = self.edges
        if not self.unequal:
            return plateaus.level_functions(soft, self.values, self.cuts, edges)
        peaks = local_maximum(soft, [2 * edge + 1 for edge in edges])
        return (soft - peaks.add_(self.values[0]).div_(2).clamp_(min=self.cuts[0]))[None]


def in_voxels(length: float, sides: Sequence[float]) -> tuple[float, ...]:
    return tuple(length / side for side in sides)


def choose_start(
    image: torch.Tensor,
    measured: torch.Tensor | None,
    sides: Sequence[float],
    noise: float,
    phases: int | None,
    *,
    blur: Sequence[float] | None = None,
    glows: bool = True,
) -> tuple[Start, torch.Tensor | None]:
    """The start and the image's glow, if it has one. Without `phases`, their number is chosen.

    `noise` is the deviation of the white noise, and `blur` the least widths that edges have.
    """
    smoothing, soft = _quietened(image, sides, noise)
    edges = tuple(np.maximum(_edge_widths(soft, smoothing, sides), blur or 0.0).tolist())
    best = plain = _divided(Start(smoothing, edges, None, False, (), ()), soft, measured, phases)
    removed, agreement = None, EdgeAgreement(soft, edges)
    bar = math.nan
    for scale in _GLOW_SCALES if glows else ():
        background = glow(image, [scale * edge for edge in edges])
        low, high = sample(background, measured).quantile(soft.new_tensor([0.01, 0.99])).tolist()
        if high - low < _STRONG * (plain.values[-1] - plain.values[0]):
            break
        flattened = soft - background
        flat = _divided(replace(plain, glow=scale), flattened, measured, phases)
        labels = (flat.functions(flattened) > 0).sum(0)
        if not _flattens(soft, flattened, labels, measured, edges):
            continue
        if flat.rare and _is_steep(plain, soft):  # Only the texture of a large object was left.
            continue
        if math.isnan(bar):
            bar = agreement((plain.functions(soft) > 0).sum(0)) + _CLEARLY
        if (score := agreement(labels)) > bar:
            best, removed, bar = flat, background, score + _CLEARLY
    return best, removed


def _is_steep(start: Start, soft: torch.Tensor) -> bool:
    """Whether an outline climbs at least a quarter as fast as the sharpest edges would."""
    outline = (soft - start.cuts[0]).abs() < 0.1 * (contrast := start.values[-1] - start.values[0])
    steepness = sample(slope(soft, start.edges), outline)
    return bool(steepness.square().sum() > 0.1 * contrast * steepness.sum())


def _flattens(
    soft: torch.Tensor,
    flattened: torch.Tensor,
    labels: torch.Tensor,
    measured: torch.Tensor | None,
    edges: Sequence[float],
) -> bool:
    """Whether the commonest phase has room between the objects, and is far more even there."""
    others = labels != sample(labels, measured).mode().values
    empty = softened(others.float(), [1.5 * edge for edge in edges]) < 0.03
    if measured is not None:
        empty &= measured
    if float(empty.float().mean()) < 0.05:
        return False
    return bool(sample(soft, empty).std() > _EVENER * sample(flattened, empty).std())


def _quietened(
    image: torch.Tensor, sides: Sequence[float], noise: float
) -> tuple[float, torch.Tensor]:
    smoothing = _LEAST_SMOOTHING
    while True:
        widths = in_voxels(smoothing, sides)
        soft = softened(image, widths)
        left = noise / math.sqrt(math.prod(max(2 * math.sqrt(math.pi) * w, 1) for w in widths))
        span = float(soft.max() - soft.min()) - 6 * left
        if left <= _QUIET * span or smoothing >= _MOST_SMOOTHING:
            return smoothing, soft
        smoothing *= 1.45


def _edge_widths(soft: torch.Tensor, smoothing: float, sides: Sequence[float]) -> Array:
    """Per axis and in voxels, from how much the steepest slopes flatten under more smoothing."""
    widths = []
    added = [max(width, 0.7) for width in in_voxels(1.5 * smoothing, sides)]
    for axis, spread in enumerate(added):
        steep = soft.diff(dim=axis)
        along = [spread * (other == axis) for other in range(soft.ndim)]
        flatter = softened(steep, along)
        steep.mul_(flatter.sign())
        flatter.abs_()
        if not flatter.numel():
            widths.append(np.inf)
            continue
        # Picked on the flatter field, so as not to pick the noise.
        steepest = flatter >= (sample(flatter).quantile(0.99) + flatter.max() / 4) / 1.25
        kept = float((flatter[steepest].sum() / steep[steepest].sum()).nan_to_num()) ** 2
        widths.append(spread * math.sqrt(kept / max(1 - kept, 0.02)))
    lengths = np.multiply(widths, sides)
    found: Array = lengths.clip(1.4 * smoothing, _MOST_ELONGATED * max(lengths.min(), 1)) / sides
    return found


def _divided(
    start: Start,
    soft: torch.Tensor,
    measured: torch.Tensor | None,
    phases: int | None,
) -> Start:
    values, edges = sample(soft, measured), start.edges
    start = replace(start, unequal=False, rare=False)
    if phases != 2:
        peaks = plateaus.plateau_values(soft, measured, edges)
        cuts = tuple((low + high) / 2 for low, high in pairwise(peaks))
        if phases is None and len(peaks) > 2:
            scattered = float((values > cuts[0]).float().mean()) < 0.5
            if not scattered or plateaus.upper_phases_touch(soft, peaks, edges):
                phases = len(peaks)
        if phases == len(peaks):
            return replace(start, values=peaks, cuts=cuts)
        if phases is not None:
            cuts = multi_otsu(values.cpu().numpy(), phases)
            return replace(start, values=class_values(values, cuts), cuts=cuts)
    (cut,) = multi_otsu(values.cpu().numpy())
    if rare := _rare_phase(soft if measured is None else soft[measured], values, cut):
        return replace(start, values=rare, cuts=(sum(rare) / 2,), rare=True)
    even = replace(start, values=class_values(values, (cut,)), cuts=(cut,))
    floor, scatter = centre_and_scatter(values[values <= cut])
    low, clear = cut, floor + 4 * scatter
    for _ in range(6):
        low = min(max(clear, floor + FAINTEST * (float(values[values > low].mean()) - floor)), cut)
    uneven = replace(even, unequal=True, cuts=(low,))
    mask = uneven.functions(soft)[0] > 0
    top = brightness_if_unequal(soft, mask, floor, edges)
    return even if top is None else replace(uneven, values=(floor, top))


def class_values(values: torch.Tensor, cuts: Sequence[float]) -> tuple[float, ...]:
    classes = torch.bucketize(values.contiguous(), values.new_tensor(cuts))
    return tuple(float(values[classes == n].median()) for n in range(len(cuts) + 1))


def _rare_phase(
    every: torch.Tensor, values: torch.Tensor, cut: float
) -> tuple[float, float] | None:
    """The two values, if Otsu's threshold has split the background and passed over a far tail."""
    lower, upper = values[values <= cut], values[values > cut]
    between = len(lower) * len(upper) * (upper.mean() - lower.mean()) ** 2 / len(values) ** 2
    centre, scatter = centre_and_scatter(values)
    if between > _ONE_CLASS * values.var() or abs(cut - centre) > 2 * scatter:
        return None
    tails = every[every < centre - _FAR * scatter], every[every > centre + _FAR * scatter]
    tail = max(tails, key=len)
    if len(tail) < 3:
        return None
    far = float(sample(tail).quantile(0.9 if tail is tails[1] else 0.1))
    return min(centre, far), max(centre, far)


def brightness_if_unequal(
    soft: torch.Tensor, mask: torch.Tensor, floor: float, edges: Sequence[float]
) -> float | None:
    """The typical value of scattered bright objects, if theirs differ."""
    if float(mask.float().mean()) > 0.5:
        return None
    # Only well inside an object does the image reach its value.
    ids, _ = pieces(~local_maximum(~mask, [1.5 * edge for edge in edges]))
    ids *= (np.bincount(ids.ravel()) >= ids.ndim**ids.ndim)[ids]
    members = ids[ids > 0]
    if members.size <= THIN * int(mask.sum()):
        return None
    heights = soft.cpu().numpy()[ids > 0] - floor
    sizes = np.bincount(members).clip(1)
    own, weights = (np.bincount(members, heights) / sizes)[members], sizes[members] ** -0.5
    mean = np.average(heights, weights=weights)
    between, within = (
        math.sqrt(np.average(errors**2, weights=weights)) / mean
        for errors in (own - mean, heights - own)
    )
    unequal = math.hypot(between, within) > _UNEVEN or between > max(_UNEVEN / 2, 2 * within)
    return floor + float(np.median(heights)) if unequal else None


def given_start(start: Start, soft: torch.Tensor, labels: torch.Tensor) -> Start:
    """A start for phases that the user has marked, with the values that the image has there."""
    values = tuple(float(sample(soft, labels == n).median()) for n in range(int(labels.max()) + 1))
    edges = start.edges
    top = brightness_if_unequal(soft, labels > 0, values[0], edges) if len(values) == 2 else None
    cuts = tuple((low + high) / 2 for low, high in pairwise(values))
    if top is not None:
        values, cuts = (values[0], top), (values[0],)
    return replace(
        start, glow=None, unequal=top is not None, values=values, cuts=cuts, rare=False, marked=True
    )
