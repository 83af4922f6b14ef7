"""A smooth start as a neural field, whose fine detail is let in gradually."""

from __future__ import annotations

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.network import CoordinateNetwork
from napari_edgerefine.fitting.solvers.adam import Adam
from napari_edgerefine.fitting.solvers.descent import descend
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job
from napari_edgerefine.reconstruction.smooth import flat_objective

STEPS = 400
RATE = 0.015
#: The share of the steps over which the features fade in.
ANNEALING = 0.5


def neural_start_steps(problem: Problem, device: str) -> Job[Array]:
    """Fit a coordinate network to the data, under the problem's bounds and penalties."""
    objective = flat_objective(problem, device)
    misfit = objective.misfit
    network = CoordinateNetwork(objective.shape, objective.sides, objective.anchor.device)

    def draw(opened: float) -> torch.Tensor:
        field = _within(objective.anchor + network(opened), *misfit.bounds)
        return objective.confine(field, objective.floor)

    variation = objective.variation(objective.tv)
    model = Adam(objective, network.parameters(RATE), draw, variation, ANNEALING)
    yield from descend(model, misfit, STEPS, "Reconstructing")
    return misfit.units.array(model.result(), problem.data.dtype)


def _within(field: torch.Tensor, low: float, high: float) -> torch.Tensor:
    """A clamp that passes on any pull back inside, so that no voxel stays stuck beyond a bound."""
    clamped = field.detach().clamp(low, high)
    if not field.requires_grad:
        return clamped
    excess = field.detach() - clamped
    field.register_hook(lambda pull: pull * (pull * excess >= 0))  # type: ignore[no-untyped-call]
    return clamped + (field - field.detach())
