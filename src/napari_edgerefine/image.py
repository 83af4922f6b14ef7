"""Refining an image about which nothing else is known."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.operators.blur.operator import Blur
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, blocking
from napari_edgerefine.reconstruction.starts import reconstruct_steps
from napari_edgerefine.refinement.interest import RegionChoice
from napari_edgerefine.refinement.phases.levels import LevelsChoice, ThresholdChoice
from napari_edgerefine.refinement.run import Outcome, refine_steps


def refine_image_steps(
    image: ArrayLike,
    spacing: float | Sequence[float] | None = None,
    unit: str | None = None,
    levels: LevelsChoice = "auto",
    threshold: ThresholdChoice = "auto",
    *,
    labels: ArrayLike | None = None,
    background: int | None = None,
    split: bool = False,
    region: RegionChoice = None,
    device: str = "auto",
) -> Job[Outcome]:
    """Find the outlines in a grey volume or a fluorescence image, to a fraction of a voxel.

    This is `refine` under a Gaussian blur whose widths are fitted, with the image as its own start.

    Parameters
    ----------
    image
        Two or three axes, in (z, y, x) order. NaN and masked entries count as unmeasured.
    spacing, unit
        The voxel size per axis and the name of its unit.
    levels
        The number of phases, "auto" to have it chosen, or their values.
    threshold
        A grey value that marks the objects to keep, or any other choice of `estimate_levels`.
    labels, background
        Instance labels whose outlines are refined and whose ids are kept in `outcome.objects`, and
        the value among them that is no object, if that is not 0.
    split
        Divide touching objects at their necks, in `outcome.objects`.
    region
        Where to look and to measure: a mask, or "sample" for the outline of what was found.
    """
    blur = Blur.gaussian(np.shape(image), "auto", spacing)
    problem = Problem(image, blur, spacing=spacing, unit=unit)
    whole = problem.mask is None
    start = problem.data if whole else (yield from reconstruct_steps(problem, device=device))
    job = refine_steps(
        problem,
        start,
        levels=levels,
        threshold=threshold,
        labels=labels,
        background=background,
        split=split,
        region=region,
        device=device,
    )
    return (yield from job)


refine_image = blocking(refine_image_steps)
