"""Voxels that do not show the object: padding, hot and dead pixels and lines, and saturation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array

#: An outlier stands this many of its neighbours' deviations apart from them.
_FAR = 8.0
#: Even a point spreads this share of its height to its neighbours under the least real blur.
_SPREAD = 0.08
#: If more of the pixels than this look like outliers, they are the image's own grain.
_MOST_OUTLIERS = 0.01
#: Padding and saturation cover at least this many voxels.
_FEWEST = 12


@dataclass(frozen=True)
class Flaws:
    """Each is True on the voxels that have the flaw, or None if none has."""

    padding: Array | None
    outliers: Array | None
    saturated: Array | None

    def describe(self) -> tuple[str, ...]:
        findings = (
            (self.padding, "of constant padding were taken as unmeasured"),
            (self.outliers, "were hot or dead, and were left out"),
            (self.saturated, "were saturated, and were taken as lower limits"),
        )
        return tuple(
            f"{flags.sum()} voxels {text}." for flags, text in findings if flags is not None
        )


def find_flaws(image: Array, measured: Array | None, *, blurred: bool = True) -> Flaws:
    """`image` is finite, also where it is not `measured`. Outliers show only if it is `blurred`."""
    padding = _padding(image, measured)
    if padding is not None:
        measured = ~padding if measured is None else measured & ~padding
    outliers = np.zeros(image.shape, bool)
    if blurred:
        outliers = _lines(image)
        beside = np.roll(image, (1, 1), (-2, -1))
        outliers |= _isolated(np.where(outliers, beside, image) if outliers.any() else image)
    if measured is not None:
        outliers &= measured
    valid = ~outliers if measured is None else measured & ~outliers
    return Flaws(padding, outliers if outliers.any() else None, _saturated(image, valid))


def _padding(image: Array, measured: Array | None) -> Array | None:
    """A constant region at the border that the noisy image beside it does not run into."""
    from scipy import ndimage

    faces = [image.take(end, axis).ravel() for axis in (-2, -1) for end in (0, -1)]
    rim = np.concatenate([*faces, *(image[[0, -1]].reshape(2, -1) if image.ndim > 2 else ())])
    runs = rim[1:][rim[1:] == rim[:-1]]
    if runs.size < _FEWEST:
        return None
    values, counts = np.unique(runs, return_counts=True)
    value = values[counts.argmax()]
    same = image == value if measured is None else (image == value) & measured
    # In an image of whole numbers the commonest value has runs too, but they are short.
    if counts.max() < 0.8 * np.count_nonzero(rim == value):
        return None
    core = ndimage.minimum_filter(same, 3)
    region: Array = ndimage.binary_propagation(core, mask=same)
    others = ~same if measured is None else ~same & measured
    steps = np.abs(np.diff(image))[others[..., 1:] & others[..., :-1]]
    if core.sum() < _FEWEST or not steps.size or not (grain := np.median(steps)):
        return None
    near = ndimage.maximum_filter(region, 3)
    beside = image[near & others] - value
    further = image[ndimage.maximum_filter(near, 3) & ~near & others] - value
    if not beside.size or not further.size:
        return None
    # Where the image was clipped, or is free of noise, it comes from one side and on a slope.
    step, next_step = (np.quantile(np.abs(ring), 0.25) for ring in (beside, further))
    abrupt = step > 3 * grain and next_step < 1.5 * step
    return region if abrupt or 0.2 < np.mean(beside > 0) < 0.8 else None


def _isolated(image: Array) -> Array:
    """Pixels far from all their neighbours in the plane, on which they leave no trace."""
    flags = np.zeros(image.shape, bool)
    if min(image.shape[-2:]) < 5:
        return flags
    padded = np.pad(image, [(0, 0)] * (image.ndim - 2) + [(2, 2)] * 2, mode="reflect")
    around = padded[..., 1:-3, 2:-2] + padded[..., 3:-1, 2:-2]
    around += padded[..., 2:-2, 1:-3] + padded[..., 2:-2, 3:-1]
    excess = np.abs(image - around / 4)
    thinned = excess.ravel()[:: excess.size // 20_000 | 1]
    # Photon noise is far stronger in bright parts, and moves in whole counts in dark ones.
    grain = float(np.quantile(thinned[thinned > 0], 0.9)) / 1.64 if thinned.any() else np.inf
    *planes, rows, columns = np.nonzero(excess > _FAR * grain)
    if not 0 < rows.size <= _MOST_OUTLIERS * image.size + 3:
        return flags
    down, across = np.indices((5, 5)).reshape(2, -1, 1)
    patches = padded[(*planes, rows + down, columns + across)]
    ring = np.maximum(np.abs(down - 2), np.abs(across - 2)).ravel()
    inner, outer = patches[ring == 1], patches[ring == 2]
    level = np.median(inner, axis=0)
    height = patches[12] - level
    scatter = 1.48 * np.median(np.abs(inner - level), axis=0)
    sides = np.median(patches[[7, 11, 13, 17]], axis=0) - np.median(outer, axis=0)
    alone = (np.abs(height) > _FAR * np.maximum(scatter, grain / 2)) & (
        sides * height < _SPREAD * height**2
    )
    flags[(*(plane[alone] for plane in planes), rows[alone], columns[alone])] = True
    return flags


def _lines(image: Array) -> Array:
    """Whole rows and columns that stand apart from both their neighbours."""
    flags = np.zeros(image.shape, bool)
    for axis in (-2, -1):
        lines = np.moveaxis(image, axis, 0)
        if min(image.shape[-2:]) < 16:
            break
        lines = lines[(slice(None), *(slice(None, None, n // 32 + 1) for n in lines.shape[1:]))]
        lines = np.pad(lines.reshape(len(lines), -1), ((2, 2), (0, 0)), mode="reflect")
        before, after = lines[2:-2] - lines[1:-3], lines[2:-2] - lines[3:-1]
        apart = np.where(before * after > 0, np.minimum(np.abs(before), np.abs(after)), 0)
        height = np.quantile(apart, 0.2, axis=1)
        trace = np.median(np.abs(lines[1:-3] + lines[3:-1] - lines[:-4] - lines[4:]), axis=1) / 2
        grain = np.median(np.abs(before))
        bad = (height > _FAR / 2 * grain) & (trace < _SPREAD * height + 2 * grain)
        if grain:
            np.moveaxis(flags, axis, 0)[bad] = True
    return flags


def _saturated(image: Array, valid: Array) -> Array | None:
    """The voxels at the largest value, if noisy values pile up there."""
    top = image.max(where=valid, initial=-np.inf)
    flags: Array = (image == top) & valid
    if np.count_nonzero(flags) < _FEWEST:
        return None
    below = image[valid & ~flags]
    if not below.size or np.count_nonzero(flags) < 5 * np.count_nonzero(below == below.max()):
        return None
    # The plateau of a noise-free image ends as smoothly as the rest of it runs.
    last = flags[..., 2:] & ~flags[..., 1:-1]
    drops = (top - image[..., 1:-1])[last]
    return flags if drops.size and np.median(drops) > 0.005 * (top - below.min()) else None
