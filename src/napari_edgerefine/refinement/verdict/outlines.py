"""Whether an image has edges where a candidate draws them.

Any smooth image is some crisp drawing under a wide blur, plus shading and texture, so a good fit
does not show that there are edges. The slopes do. In a Gaussian random field the slope is
independent of the value, so it is no steeper on a contour than anywhere else.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from napari_edgerefine.arrays import Region
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import VOXEL_RAMP, neighbours, slope, smoothstep
from napari_edgerefine.imaging.filters import local_maximum, softened
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.methods.base import Candidate
from napari_edgerefine.refinement.verdict.checks import PROMINENCE
from napari_edgerefine.refinement.verdict.evidence import Outlines

#: Slopes are taken over this share of the blur's width, and over so many voxels at least.
SCALE, LEAST_SCALE = 0.5, 0.7
#: A grain that is finer than this share of the features' size moves no outline. Where edges
#: nearly stand out, their slopes are taken again over that much.
GRAIN = 0.25
#: In widths of the blur: a thin phase's middle lies this close to each of its voxels.
PEAK_REACH = 1.5
#: Over the contrast: the blurred drawing is this close to a phase's value in its interior.
_INTERIOR = 0.1


def measure_outlines(
    setup: Setup, candidate: Candidate, residual: torch.Tensor, rim: torch.Tensor, core: Region
) -> Outlines | None:
    """None unless the data are a blurred image of the field."""
    spread, sides = setup.problem.operator.point_spread(), setup.task.objective.sides
    if spread is None or spread.widths is None:
        return None
    fine = [max(SCALE * width, LEAST_SCALE) for width in spread.widths]
    outlines = _at_scales(setup, candidate, residual, rim, core, spread.widths, fine)
    grain = GRAIN * min(candidate.feature_sizes, default=0.0)
    coarse = [max(scale, grain / side) for scale, side in zip(fine, sides, strict=True)]
    nearly = PROMINENCE / 2 < outlines.prominence < PROMINENCE
    if setup.task.sketch is None or not nearly or coarse == fine:
        return outlines
    second = _at_scales(setup, candidate, residual, rim, core, spread.widths, coarse)
    return max(outlines, second, key=lambda each: each.prominence)


def _at_scales(
    setup: Setup,
    candidate: Candidate,
    residual: torch.Tensor,
    rim: torch.Tensor,
    core: Region,
    widths: Sequence[float],
    scales: list[float],
) -> Outlines:
    misfit = setup.task.objective.misfit
    measured = (misfit.noise.weight > 0).expand_as(residual)
    thin, peaks = _peaks(candidate, widths, measured, core)
    predicted, left = misfit.data - residual, residual * measured
    interiors = [
        _summed(left, (predicted - value).abs_().lt(_INTERIOR) & measured, core)
        for value in candidate.values.tolist()
    ]
    image, sketch = predicted + left, setup.task.sketch
    gain = image.new_ones(()) if sketch is None else sketch.shading.gain
    white = _white_variance(left.mul_(gain)[core]) * _passed(scales, image.device)
    del left
    if sketch is not None:
        image = sketch.shading.applied(image)
    image = softened(image, scales)
    predicted = softened(predicted, scales)
    steep, clutter = _squared_slopes(image, predicted, gain.expand_as(image), scales)
    del image, predicted
    counts, offsets = zip(*interiors, strict=True)
    return Outlines(
        *_summed(steep, rim & measured, core),
        *_summed(clutter, measured, core),
        white * residual[core].numel(),
        thin,
        peaks,
        counts,
        offsets,
    )


def crisp(candidate: Candidate) -> torch.Tensor:
    """The candidate's phases with edges one voxel wide."""
    functions, values = candidate.functions, candidate.values
    ramps = slope(functions, (1.0,) * candidate.field.ndim).mul_(VOXEL_RAMP).add_(1e-6)
    above, _ = smoothstep(functions / ramps)
    drawing: torch.Tensor = torch.tensordot(values.diff(), above, 1)
    return drawing.add_(values[0])


def _summed(values: torch.Tensor, where: torch.Tensor, core: Region) -> tuple[int, float]:
    """The number of voxels, and the sum of their values."""
    return int(where[core].count_nonzero()), float(values[core].where(where[core], 0).sum())


def _peaks(
    candidate: Candidate, widths: Sequence[float], measured: torch.Tensor, core: Region
) -> tuple[int, float]:
    """See `Outlines.peaks`. A mean over the phase would rank a ball below a much thinner wall."""
    lower, upper = (candidate.labels == 0) & measured, (candidate.labels > 0) & measured
    share, thin = candidate.shares[0], lower
    if upper[core].count_nonzero() < lower[core].count_nonzero():
        share, thin = 1 - share, upper
    share = softened(share, widths)
    return _summed(local_maximum(share, [max(PEAK_REACH * w, 1) for w in widths]), thin, core)


def _squared_slopes(
    image: torch.Tensor, predicted: torch.Tensor, gain: torch.Tensor, scales: list[float]
) -> tuple[torch.Tensor, torch.Tensor]:
    """Those of the image, and of what the drawing leaves of it, per step of `scales`."""
    steep, clutter = torch.zeros_like(image), torch.zeros_like(image)
    for axis, scale in enumerate(scales):
        if (inner := image.shape[axis] - 2) < 1:
            continue
        seen = image.narrow(axis, 2, inner) - image.narrow(axis, 0, inner)
        steep.narrow(axis, 1, inner).addcmul_(seen, seen, value=scale**2)
        for first, sign in ((0, 1), (2, -1)):
            drawn = predicted.narrow(axis, first, inner)
            seen.addcmul_(drawn, gain.narrow(axis, 1, inner), value=sign)
        clutter.narrow(axis, 1, inner).addcmul_(seen, seen, value=scale**2)
        del seen
    return steep, clutter


def _passed(scales: list[float], device: torch.device) -> float:
    """The mean squared slope of white noise of unit variance."""
    reaches = [math.ceil(4 * scale) + 1 for scale in scales]
    impulse = torch.zeros([2 * reach + 1 for reach in reaches], device=device)
    impulse[tuple(reaches)] = 1.0
    impulse = softened(impulse, scales)
    return float(_squared_slopes(impulse, impulse, impulse, scales)[0].sum())


def _white_variance(residual: torch.Tensor) -> float:
    """From mixed differences, which texture and misplaced edges hardly reach."""
    for axis in range(residual.ndim)[-2:]:
        for _ in range(2 * (residual.shape[axis] > 2)):
            residual = torch.sub(*neighbours(residual, axis))
        residual = residual / math.sqrt(6)
    return float(residual.square_().mean())
