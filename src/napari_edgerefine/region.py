"""A quick look at what a refinement will do to one region, without a verdict."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.devices import falling_back
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.grids import block_sums, enlarge, shrink
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress, blocking, portion
from napari_edgerefine.refinement.calibration.stage import calibrate_steps
from napari_edgerefine.refinement.methods.base import Method
from napari_edgerefine.refinement.phases.levels import (
    LevelsChoice,
    ThresholdChoice,
    estimate_levels,
)
from napari_edgerefine.refinement.run import DEFAULT_ACCEPTANCE, DEFAULT_METHOD
from napari_edgerefine.refinement.verdict.acceptance import Acceptance

#: What can be refined in about a second; larger previews are made at a lower resolution.
MOST_LOCAL_VOXELS = 600_000
MOST_SLICE_PIXELS = 20_000
#: The mirrored faces of a cut disturb one reach of the physics, which disturbs a little more.
MARGINS = 1.5


@falling_back
def preview_steps(
    problem: Problem,
    smooth: ArrayLike,
    region: tuple[slice, ...],
    method: Method = DEFAULT_METHOD,
    *,
    levels: LevelsChoice = 2,
    threshold: ThresholdChoice = "auto",
    acceptance: Acceptance = DEFAULT_ACCEPTANCE,
    device: str = "auto",
) -> Job[Array]:
    """The sharpened field in `region`, with the phases of the whole smooth field.

    Where the physics is local only the region and a margin are refined. Where it is not, the whole
    plane is, at a lower resolution.
    """
    yield Progress("Preparing", 0.0)
    field = problem.checked_field(smooth, "smooth field")
    phases = estimate_levels(field, levels, threshold)
    margins = problem.operator.margin()
    outer, inner = _with_margin(region, problem.shape, margins)
    if field[outer].shape != field.shape:
        if problem.support is not None and not problem.support[outer].any():
            return np.full(field[region].shape, phases.values[0], field.dtype)
        problem, field = problem.cropped(outer), field[outer]
    shape, factors = field.shape, _reduction(field.shape, margins)
    if max(factors) > 1 and (coarse := _coarsened(problem, factors)) is not None:
        problem, field = coarse, shrink(torch.from_numpy(field), factors).numpy()
    job = calibrate_steps(problem, field, method, phases, threshold, acceptance, device)
    setup = yield from portion(job, 0, 1, "Previewing", shown=False)
    candidate = yield from portion(setup.sharpened(method), 0, 1, "Previewing", shown=False)
    result = setup.array(candidate.field)
    if result.shape != shape:
        result = enlarge(torch.from_numpy(result), factors, shape).numpy()
    return result[inner]


preview = blocking(preview_steps)


def _with_margin(
    region: tuple[slice, ...], shape: Shape, margins: tuple[int | None, ...]
) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """What to refine, and where the region lies in that."""
    spans = [range(size)[cut] for cut, size in zip(region, shape, strict=False)]
    if len(region) != len(shape) or not all(span and span.step == 1 for span in spans):
        raise InputError(f"The region {region} is not a box within a field of shape {shape}.")
    outer, inner = [], []
    for span, size, margin in zip(spans, shape, margins, strict=True):
        reach = size if margin is None else math.ceil(MARGINS * margin) + 3
        first = max(span.start - reach, 0)
        outer.append(slice(first, min(span.stop + reach, size)))
        inner.append(slice(span.start - first, span.stop - first))
    return tuple(outer), tuple(inner)


def _reduction(shape: Shape, margins: tuple[int | None, ...]) -> Shape:
    coupled = math.prod(size for size, margin in zip(shape, margins, strict=True) if margin is None)
    factor = 1
    while True:
        factors = tuple(max(min(factor, size // 8), 1) for size in shape)
        small = math.prod(shape) / math.prod(factors) <= MOST_LOCAL_VOXELS
        if factor > max(shape) or (small and coupled / factor**2 <= MOST_SLICE_PIXELS):
            return factors
        factor += 1


def _coarsened(problem: Problem, factors: Shape) -> Problem | None:
    coarse = problem.operator.coarsened(factors)
    if coarse is None:
        return None
    block = math.prod(coarse.data_factors)

    def means(values: ArrayLike) -> Array:
        whole = torch.from_numpy(np.array(np.broadcast_to(values, problem.data.shape), float))
        return (block_sums(whole, coarse.data_factors) / block).numpy()

    measured = True if problem.mask is None else problem.mask
    share = means(measured)
    mask = share > 0.5
    share = np.maximum(share, 0.5)
    noise, support = problem.noise, problem.support
    if noise is not None:
        noise = np.sqrt(means(np.where(measured, noise, 0) ** 2) / block) / share
    if support is not None:
        support = shrink(torch.from_numpy(support).float(), factors).numpy() > 0
    return problem.part(
        data=means(np.where(measured, problem.data, 0)) / share,
        operator=coarse.operator,
        noise=noise,
        mask=None if problem.mask is None else mask,
        spacing=tuple(np.multiply(problem.spacing, factors)),
        support=support,
        tv=None,
        l1=problem.l1 * math.prod(factors),
    )
