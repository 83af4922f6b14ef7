"""The grey values that first divide a smoothed image into phases."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.imaging import plateaus
from napari_edgerefine.imaging.filters import centre_and_scatter, local_maximum, quantile, sample
from napari_edgerefine.imaging.specks import pieces
from napari_edgerefine.imaging.start import FAINTEST, THIN, Start
from napari_edgerefine.imaging.thresholds import multi_otsu

#: Otsu's threshold explains 0.64 of the variance of one normal class; below this it has split one.
_ONE_CLASS = 0.72
#: Standard deviations beyond which the voxels of a field are not its background's.
_FAR = 5.5
#: A rare phase, with its flanks, takes up less of the field than this.
_RARE = 0.06
#: Dense inclusions are clipped if they multiply the variance by this much.
_OUTWEIGHED = 1.3
#: Objects have a brightness of their own if it scatters by this share of their contrast, which
#: thin parts and cupping alone do not reach, or by half of it if each object is even.
_UNEVEN = 0.21


def divided(
    start: Start,
    soft: torch.Tensor,
    measured: torch.Tensor | None,
    phases: int | None,
) -> Start:
    """With its values and cuts. Without `phases`, their number is chosen."""
    values, edges = sample(soft, measured), start.edges
    start = replace(start, unequal=False, rare=False, ceiling=None)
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
            return replace(start, values=_class_values(values, cuts), cuts=cuts)
    if (ceiling := _below_inclusions(values)) is not None:
        values, soft = values.clamp(max=ceiling), soft.clamp(max=ceiling)
    start = replace(start, ceiling=ceiling)
    (cut,) = multi_otsu(values.cpu().numpy())
    if rare := _rare_phase(soft if measured is None else soft[measured], values, cut):
        return replace(start, values=rare, cuts=(sum(rare) / 2,), rare=True)
    even = replace(start, values=_class_values(values, (cut,)), cuts=(cut,))
    floor, scatter = centre_and_scatter(values[values <= cut])
    low, clear = cut, floor + 4 * scatter
    for _ in range(6):
        low = min(max(clear, floor + FAINTEST * (float(values[values > low].mean()) - floor)), cut)
    uneven = replace(even, unequal=True, cuts=(low,))
    mask = uneven.functions(soft)[0] > 0
    top = _brightness_if_unequal(soft, mask, measured, floor, edges)
    return even if top is None else replace(uneven, values=(floor, top), ceiling=None)


def _below_inclusions(values: torch.Tensor) -> float | None:
    """A value above two plain phases, if a few far brighter voxels would outweigh them."""
    low, high = (quantile(values, share) for share in (0.02, 0.98))
    ceiling = high + (high - low) / 2
    bulk = values[values <= ceiling]
    if low == high or values.var() < _OUTWEIGHED * bulk.var():
        return None
    (cut,) = multi_otsu(bulk.cpu().numpy())
    plain = _explained(bulk, cut) > _ONE_CLASS and float((bulk > cut).float().mean()) > 2 * _RARE
    return ceiling if plain else None


def _explained(values: torch.Tensor, cut: float) -> float:
    """The share of the variance that lies between the two classes."""
    lower, upper = values[values <= cut], values[values > cut]
    between = len(lower) * len(upper) * (upper.mean() - lower.mean()) ** 2 / len(values) ** 2
    return float(between / values.var())


def _class_values(values: torch.Tensor, cuts: Sequence[float]) -> tuple[float, ...]:
    classes = torch.bucketize(values.contiguous(), values.new_tensor(cuts))
    return tuple(float(values[classes == n].median()) for n in range(len(cuts) + 1))


def _rare_phase(
    every: torch.Tensor, values: torch.Tensor, cut: float
) -> tuple[float, float] | None:
    """The two values, if Otsu's threshold has split the background and passed over a far tail."""
    centre, scatter = centre_and_scatter(values)
    if _explained(values, cut) > _ONE_CLASS or abs(cut - centre) > 2 * scatter:
        return None
    tails = every[every < centre - _FAR * scatter], every[every > centre + _FAR * scatter]
    tail = max(tails, key=len)
    if len(tail) < 3:
        return None
    # Dim objects beside a few bright ones show as a shoulder that the other side lacks.
    beyond = (values - centre) * (1 if tail is tails[1] else -1)
    if float((beyond > 3 * -1.4826 * beyond[beyond <= 0].median()).float().mean()) > _RARE:
        return None
    far = quantile(sample(tail), 0.9 if tail is tails[1] else 0.1)
    return min(centre, far), max(centre, far)


def _brightness_if_unequal(
    soft: torch.Tensor,
    mask: torch.Tensor,
    measured: torch.Tensor | None,
    floor: float,
    edges: Sequence[float],
) -> float | None:
    """The typical value of scattered bright objects, if theirs differ."""
    if float(sample(mask, measured).float().mean()) > 0.5:
        return None
    mask = mask if measured is None else mask & measured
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


def given_start(
    start: Start, soft: torch.Tensor, labels: torch.Tensor, measured: torch.Tensor | None
) -> Start:
    """A start for phases that the user has marked, with the values that the image has there."""
    values = tuple(float(sample(soft, labels == n).median()) for n in range(int(labels.max()) + 1))
    edges = start.edges
    top = (
        _brightness_if_unequal(soft, labels > 0, measured, values[0], edges)
        if len(values) == 2
        else None
    )
    cuts = tuple((low + high) / 2 for low, high in pairwise(values))
    if top is not None:
        values, cuts = (values[0], top), (values[0],)
    return replace(
        start, glow=None, unequal=top is not None, values=values, cuts=cuts, rare=False, marked=True
    )
