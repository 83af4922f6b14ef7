"""On which sides of a known background there are objects: below it, above it, or both."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.calibration.arguments import Arguments
from napari_edgerefine.refinement.methods.level_set import inclusions
from napari_edgerefine.refinement.methods.level_set.method import LevelSet
from napari_edgerefine.refinement.phases.levels import Levels

#: The gain in χ² for which a phase is kept: five standard deviations.
NEEDED = 25.0


def levels_steps(given: Arguments) -> Job[Levels]:
    """The background, and each side on which a coarse level set keeps an object.

    A smooth field cannot tell: it rings around a strong object with the opposite sign.
    """
    problem = given.problem
    background = problem.operator.background
    values = np.unique(np.clip(_extremes(given.smooth, background), *problem.bounds)).tolist()
    if len(values) < 2:
        raise InputError("The smooth field is the background throughout, so there is no object.")
    task = replace(given, levels=_between(values), method=LevelSet()).set_up().task
    gains = yield from inclusions.evidence_per_phase(task, "Counting the phases")
    kept = [
        value
        for value, gain in zip(values, gains, strict=True)
        if gain > NEEDED or value == background
    ]
    if len(kept) < 2:  # The phase stays empty, and the verdict says so.
        kept = sorted([background, max(values, key=lambda value: abs(value - background))])
    return _between(kept)


def _extremes(smooth: Array, background: float) -> list[float]:
    reach = float(np.abs(smooth - background).max())
    return [background - reach, background, background + reach]


def _between(values: list[float]) -> Levels:
    return Levels(tuple(values), tuple((low + high) / 2 for low, high in pairwise(values)))
