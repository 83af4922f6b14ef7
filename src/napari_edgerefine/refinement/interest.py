"""The region of interest: where a run looks, and where it measures."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.measures.extent import grown, sample_outline, without_holder
from napari_edgerefine.operators.factored import FactoredOperator
from napari_edgerefine.problem import Problem
from napari_edgerefine.refinement.outcome import Outcome

#: A mask of the field's shape, or "sample" for the outline of all phases above the lowest.
RegionChoice: TypeAlias = ArrayLike | Literal["sample"] | None
#: In voxels: about how far an edge spreads to either side.
MARGIN = 4


def drawn_region(region: RegionChoice, problem: Problem) -> Array | None:
    """The region as a mask, unless it is everywhere or still to be found."""
    if isinstance(region, str) and region != "sample":
        raise InputError(f'The region is {region!r}; give a mask of the field, or "sample".')
    if region is None or isinstance(region, str):
        return None
    mask: Array = problem.checked_field(region, "region") != 0
    if not mask.any():
        raise InputError("The region is empty. Draw it where the sample is, or give none.")
    return mask


def looking_at(problem: Problem, region: Array | None) -> Problem:
    """An image without what lies outside the region and is unlike all within, such as a holder.

    The rest of the surroundings stays, since it steadies the fit of the blur and the shading.
    Other data have no part that belongs to a place.
    """
    from scipy import ndimage

    if region is None or problem.operator.point_spread() is None:
        return problem
    measured = np.ones_like(region) if problem.mask is None else problem.mask
    if not (own := region & measured).any():
        raise InputError("Nothing was measured in the region. Draw it on the image.")
    soft = ndimage.gaussian_filter(np.where(measured, problem.data, problem.data[own].mean()), 1.0)
    values = soft[own][:: np.count_nonzero(own) // 10**5 | 1]
    (least, most), cut = np.quantile(values, (0.001, 0.999)), values.mean()
    if least == most:
        return problem
    for _ in range(8):
        low, high = values[values <= cut].mean(), values[values > cut].mean()
        cut = (low + high) / 2
    slack = (high - low) / 2
    # Edges pass through the values between the phases, but only in a thin layer.
    between = ~_widened(np.abs(soft - cut) > slack / 2, MARGIN - 1)
    foreign = _widened(between | (soft < least - slack) | (soft > most + slack), MARGIN + 1)
    foreign &= ~_widened(region, 1)
    return problem.replace(mask=measured & ~foreign) if foreign.any() else problem


def _widened(mask: Array, steps: int) -> Array:
    for _ in range(steps):
        mask = grown(mask)
    return mask


def counted(region: Array | None, problem: Problem) -> Array | None:
    """Where numbers are taken before any is drawn: a body need not fill its grid."""
    return problem.operator.body() if isinstance(problem.operator, FactoredOperator) else region


def within(outcome: Outcome, region: Array | None) -> Outcome:
    """With the lowest phase outside a drawn region, which bounds the numbers from now on."""
    if region is None:
        return outcome
    shares, functions = outcome.shares * region, outcome.level_functions.copy()
    shares[0] += ~region
    functions[0][~region] = functions[0][~region].clip(max=-0.5)
    return replace(
        outcome,
        labels=outcome.labels * region,
        shares=shares,
        level_functions=functions,
        region=region if outcome.region is None else region & outcome.region,
        ids=None if outcome.ids is None else outcome.ids * region,
    )


def within_sample(outcome: Outcome) -> Outcome:
    """With the numbers bounded by the sample's outline."""
    context = outcome.report.context
    region = sample_outline(without_holder(outcome.labels), context.spacing)
    if outcome.region is not None:
        region = np.logical_and(region, outcome.region)
    report = replace(outcome.report, context=replace(context, outlined=True))
    ids = None if outcome.ids is None else outcome.ids * region
    return replace(outcome, region=region, report=report, ids=ids)
