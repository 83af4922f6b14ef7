"""Weighing a fitted outline against the label that it came from.

Texture moves a fitted edge, since a dark patch at the rim looks like a dent. The label has errors
too, but other ones. So the move from label to fit is shrunk by the ratio of their variances, and a
move far beyond both, as into a streak of glare, is dropped. Even objects keep the fit as it is.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.imaging.cut import shares_above
from napari_edgerefine.measures.extent import grown
from napari_edgerefine.refinement.given.labels import Drawing
from napari_edgerefine.refinement.outcome import Outcome

#: The fit's error in widths of the blur, per unit of texture, and in that error the length over
#: which it goes together. Both were tuned on fluorescent nuclei.
TEXTURE_ERROR, ERROR_LENGTH = 3.7, 4.0
#: In widths of the blur: stronger texture still leaves an edge within this.
MOST_ERROR = 0.42
#: In voxels: a label is no more exact than this, and a fit with less error than that is kept.
LABEL_ERROR, NEGLIGIBLE = 1.0, 0.2
#: How many deviations a move may span where label and fit are equally good.
OUTLIER = 2.6
#: An edge with less than this share of the usual steepness says less about its place.
CLEAR = 0.8


def blended(outcome: Outcome, drawing: Drawing, image: Array) -> Outcome:
    from scipy import ndimage

    context, sign = outcome.report.context, -1 if drawing.dark else 1
    if (look := context.calibration.appearance) is None:
        return outcome
    sides, drawn = np.divide(context.spacing, min(context.spacing)), drawing.rows > 0
    function, width = sign * outcome.level_functions[0], float(np.mean(look.widths * sides))
    found = _without_new_holes(function > 0, drawn)
    fitted = _signed_distances(found, sides)
    error = width * min(TEXTURE_ERROR * _texture(image, fitted / width, drawing, sides), MOST_ERROR)
    if error < NEGLIGIBLE:
        return outcome
    np.copyto(fitted, function.clip(-sides.max(), sides.max()), where=_rim(found))
    label = ndimage.gaussian_filter(_signed_distances(drawn, sides), 0.5 / sides)
    moves = fitted - label
    # The part that all labels share, such as a habit of drawing wide, is weighed on its own.
    common = float(np.median(sampled := moves[_rim(drawn)]))
    spread = max(1.4826 * float(np.median(np.abs(sampled - common))), LABEL_ERROR)
    both = math.hypot(spread, error)
    moves -= common
    moves /= 1 + np.square(np.square(moves * (error / (OUTLIER * spread * both))))
    moves *= _clarity(image, _rim(found), drawing, max(0.7 * width, 1.0) / sides)
    moves = ndimage.gaussian_filter(moves, ERROR_LENGTH * error / sides)
    label += (spread / both) ** 2 * moves + common**3 / (common**2 + error**2)
    functions = (sign * label.clip(-3 * sides.max(), 3 * sides.max()))[None].astype(np.float32)
    upper = shares_above(torch.from_numpy(functions))[0][0].numpy()
    labels, shares = (functions[0] > 0).astype(np.uint8), np.stack([1 - upper, upper])
    return replace(outcome, labels=labels, shares=shares, level_functions=functions)


def _texture(image: Array, depths: Array, drawing: Drawing, sides: Array) -> float:
    """The typical scatter within an object beyond the background's noise, over its contrast."""
    from scipy import ndimage

    core, free = (depths > 2.5) & (drawing.rows > 0), depths < -2.5
    rows, soft = drawing.rows[core], ndimage.gaussian_filter(image, 1 / sides)
    large = np.flatnonzero(np.bincount(rows) > 20)
    if not large.size or not free.any():
        return 0.0
    floor, sizes = float(np.median(soft[free][::7])), np.bincount(rows)[large]
    heights = soft[core].astype(float) - floor
    means, squares = (np.bincount(rows, heights**power)[large] / sizes for power in (1, 2))
    steps = (soft[..., 3:] - soft[..., :-3])[free[..., 3:] & free[..., :-3]][::7]
    noise = (1.4826 * np.median(np.abs(steps))) ** 2 / 2 if steps.size else 0.0
    return float(np.median(np.sqrt((squares - means**2 - noise).clip(0)) / np.abs(means)))


def _clarity(image: Array, rim: Array, drawing: Drawing, scales: Array) -> Array:
    """One where the nearest fitted edge is about as steep as most, and less where it is faint."""
    from scipy import ndimage

    rows, floor = drawing.rows.ravel(), drawing.values[drawing.dark]
    contrasts = np.abs(np.bincount(rows, image.ravel()) / np.bincount(rows) - floor)
    steepness = ndimage.gaussian_gradient_magnitude(image, scales)
    steepness /= contrasts.clip(1e-6 * contrasts.max())[drawing.nearest]
    if not (own := rim & (drawing.nearest > 0)).any():
        return np.ones(())
    places = ndimage.distance_transform_edt(~own, return_distances=False, return_indices=True)
    clarity: Array = (steepness[tuple(places)] / (CLEAR * np.median(steepness[own]))) ** 2
    return clarity.clip(max=1)


def _without_new_holes(found: Array, drawn: Array) -> Array:
    """A dark patch within a label, such as a nucleolus, is part of its object."""
    from scipy import ndimage

    gaps, count = ndimage.label(~found)
    outer = np.zeros(count + 1, bool)
    outer[gaps[~drawn]] = True
    filled: Array = found | ~outer[gaps]
    return filled


def _rim(mask: Array) -> Array:
    return grown(mask, corners=False) & grown(~mask, corners=False)


def _signed_distances(mask: Array, sides: Array) -> Array:
    from scipy import ndimage

    inside, outside = (ndimage.distance_transform_edt(each, sides) for each in (mask, ~mask))
    distances: Array = np.where(mask, inside - 0.5, 0.5 - outside)
    return distances.astype(np.float32)
