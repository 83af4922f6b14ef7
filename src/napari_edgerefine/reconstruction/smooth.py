"""A smooth start for any operator."""

from __future__ import annotations

import math

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.preparation import Instrument, prepare
from napari_edgerefine.fitting.solvers.fista import smooth_fit
from napari_edgerefine.imaging.filters import filled
from napari_edgerefine.operators.base import LinearOperator
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job

#: An object has about this many times the contrast that the spread of its data shows.
CONTRAST_PER_SPREAD = 4.0


def smooth_start_steps(
    problem: Problem, device: str, known: Instrument | None = None
) -> Job[Array]:
    """Least squares within the bounds, with smoothing that is scaled from the noise."""
    spread = problem.operator.point_spread()
    if spread is not None and spread.widths is None:  # Nothing is known that could be undone.
        if problem.mask is None:
            return problem.data.copy()
        image, measured = torch.tensor(problem.data), torch.tensor(problem.mask)
        return filled(image, measured).numpy()
    objective = flat_objective(problem, device, known)
    field = yield from smooth_fit(objective, objective.anchor, "Reconstructing")
    return objective.misfit.units.array(field, problem.data.dtype)


def flat_objective(problem: Problem, device: str, known: Instrument | None = None) -> Objective:
    """The objective at a uniform field, in units guessed from the size of the data."""
    operator = problem.operator
    low, high = problem.bounds
    level, scale = operator.background, abs(operator.background) or 1.0
    if isinstance(operator, LinearOperator):
        measured = slice(None) if problem.mask is None else problem.mask
        data = problem.data[measured].astype(np.float64)
        flat = operator(np.ones(problem.shape, np.float32))[measured].astype(np.float64)
        if (size := math.sqrt(np.mean(flat**2))) > 0:
            scale = CONTRAST_PER_SPREAD * (float(data.std()) or 1.0) / size
            if operator.response == "linear" or not operator.checks_physics:
                level = float(np.mean(data * flat)) / size**2
    if low is not None and high is not None and not low < level < high:
        level, scale = (low + high) / 2, min(scale, high - low)
    level = float(np.clip(level, low, high)) if problem.bounds != (None, None) else level
    field = np.full(problem.shape, level)
    floor = low if low is not None and problem.support is not None else level
    return prepare(
        problem, field, (floor, floor + scale), device, known=known, reconstructed=False
    )[0]
