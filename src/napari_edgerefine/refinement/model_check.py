"""A look at how well the physics explains the data, before any long run."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.fitting.preparation import prepare
from napari_edgerefine.memory import estimate_bytes, require_memory
from napari_edgerefine.problem import Problem


@dataclass(frozen=True)
class ModelCheck:
    """`residual` is the data less `predicted`, and zero where nothing was measured."""

    predicted: Array
    residual: Array
    chi: float
    summary: str


def check_model(problem: Problem, field: ArrayLike, device: str = "auto") -> ModelCheck:
    """The data that `field` predicts, under the detector response that a refinement would fit."""
    require_memory(estimate_bytes(problem.operator))
    values = problem.checked_field(field, "field")
    low, high = float(values.min()), float(values.max())
    objective, noise = prepare(problem, values, (low, high if high > low else low + 1), device)
    misfit, anchor = objective.misfit, objective.anchor
    predicted = misfit.measurement(anchor).astype(problem.data.dtype)
    residual = problem.data - predicted
    if problem.mask is not None:
        residual = np.where(problem.mask, residual, 0)
    chi = misfit.chi(anchor)
    sentences = [f"χ = {chi:.3g}: {_reading(chi)}"]
    if noise is not None:
        sentences.append(f"Estimated noise: {noise.describe()}.")
    sentences += filter(None, (each.describe() for each in misfit.fitted_nuisances(anchor)))
    summary = " ".join((*sentences, *problem.operator.notes, *problem.notes))
    return ModelCheck(predicted, residual, chi, summary)


def _reading(chi: float) -> str:
    if chi <= 1.2:
        return "the field explains the data to within the noise."
    if chi <= 5:
        return "the field misses some of the data, as soft edges or a slightly wrong model do."
    return "the field misses the data badly. Check the physics, and the residual for a pattern."
