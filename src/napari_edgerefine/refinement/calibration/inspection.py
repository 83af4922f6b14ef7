"""A blurred image without its flaws, as the survey wants it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.imaging.filters import local_maximum
from napari_edgerefine.imaging.flaws import Flaws, find_flaws
from napari_edgerefine.imaging.specks import touching
from napari_edgerefine.imaging.survey import Picture
from napari_edgerefine.problem import Problem


@dataclass(frozen=True)
class Inspection:
    """A problem without its flawed entries. `region` is False where it says nothing at all."""

    problem: Problem
    flaws: Flaws
    region: Array | None


def inspect(problem: Problem) -> Inspection:
    spread = problem.operator.point_spread()
    assert spread is not None
    image, mask = problem.data, problem.mask
    if not np.ptp(image if mask is None else image[mask]):
        raise InputError("The data are constant, so there is nothing to fit. Pick the measurement.")
    if mask is not None:
        image = np.where(mask, image, image[mask].mean())
    # Without blur, a lone pixel may well be an object.
    flaws = find_flaws(image, mask, blurred=spread.widths is None or min(spread.widths[-2:]) > 0.5)
    for flags in (flaws.padding, flaws.outliers):
        if flags is not None:
            mask = ~flags if mask is None else mask & ~flags
    if mask is None:
        return Inspection(problem, flaws, None)
    # The blur bridges narrow gaps.
    reaches = [max(1.5 * width, 2) for width in spread.widths or (0.0,) * mask.ndim]
    measured = torch.from_numpy(np.ascontiguousarray(mask))
    unseen = touching(~measured, ~local_maximum(measured, reaches)).numpy()
    clean = problem if mask is problem.mask else problem.replace(mask=mask)
    return Inspection(clean, flaws, ~unseen if unseen.any() else None)


def picture_of(problem: Problem, saturated: Array | None = None) -> Picture:
    spread = problem.operator.point_spread()
    assert spread is not None
    image = problem.data
    if spread.darkens:  # The survey takes the object to go on beyond the border.
        image = image / problem.operator(np.ones(problem.shape, np.float32)).clip(0.05)
    clipped = saturated if saturated is not None and saturated.mean() > 0.002 else None
    sides = tuple(side / min(problem.spacing) for side in problem.spacing)
    return Picture(image, problem.mask, sides, spread.psf, spread.widths, clipped=clipped)
