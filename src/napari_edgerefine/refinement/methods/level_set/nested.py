"""The plain level set: one function whose nested super-level sets are the phases.

    x = Σ_j V_j · (H_ε(φ − c_j) − H_ε(φ − c_{j+1}))

References
----------
G. Chung and L. Vese, energy minimisation with a multilayer level set, 2005.
"""

from __future__ import annotations

from collections.abc import Callable

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.fitting.solvers.adam import Adam, Parameters
from napari_edgerefine.fitting.solvers.descent import descend
from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.methods.base import Candidate, Task
from napari_edgerefine.refinement.phases.interfaces import confined, phase_labels

#: The first width reproduces the smooth field's own transition; the last is sharp.
FIRST_WIDTH, LAST_WIDTH = 0.25, 0.02
GRID_RATE = 0.02
VALUE_RATE = 0.003


def first_function(task: Task) -> torch.Tensor:
    """φ₀, which is zero at the lowest threshold and changes by one over the whole contrast."""
    return task.smooth - task.thresholds[0]


def on_grid(task: Task) -> tuple[Callable[[], torch.Tensor], Parameters]:
    """φ with one free value per voxel, and its parameters."""
    phi = first_function(task)
    return lambda: phi, [(phi, GRID_RATE)]


def fit_nested(
    task: Task,
    function: Callable[[], torch.Tensor],
    parameters: Parameters,
    *,
    learned: torch.Tensor,
    free_phases: tuple[int, ...],
    perimeter: float,
    point: bool,
    steps: int,
) -> Job[Candidate]:
    """Fit `function`, which is computed from `parameters` and starts near `first_function`."""
    objective, start = task.objective, task.value_tensor()
    offsets = [threshold - task.thresholds[0] for threshold in task.thresholds]
    moves = torch.zeros_like(start)
    free = {phase: task.smooth.clone() for phase in free_phases}

    def phases() -> list[torch.Tensor]:
        values = start + learned * moves
        return [
            free.get(j, value).clamp(*objective.misfit.bounds) for j, value in enumerate(values)
        ]

    def heavisides(sharpness: float) -> list[torch.Tensor]:
        width, phi = FIRST_WIDTH * (LAST_WIDTH / FIRST_WIDTH) ** sharpness, function()
        span = None if point else _voxel_span(phi.detach())
        return [_heaviside(phi - offset, width, span) for offset in offsets]

    def draw(sharpness: float) -> torch.Tensor:
        values = phases()
        field = values[0]
        for step, below, above in zip(heavisides(sharpness), values, values[1:], strict=False):
            field = field + (above - below) * step
        return objective.confine(field, values[0])

    every = [*parameters, (moves, VALUE_RATE), *((field, GRID_RATE) for field in free.values())]
    model = Adam(objective, every, draw, objective.variation(objective.tv + perimeter))
    best = yield from descend(model, objective.misfit, steps, "Sharpening")
    with torch.no_grad():
        phi = function()
        functions = confined(torch.stack([phi - offset for offset in offsets]), objective.support)
        labels = phase_labels(functions)
        above = objective.confine(torch.stack(heavisides(1.0)), 0.0)
        ones = torch.ones_like(above[:1])
        shares = -torch.cat([ones, above, 0 * ones]).diff(dim=0)
        means = [
            value[labels == phase].mean().nan_to_num(task.values[phase]) if phase in free else value
            for phase, value in enumerate(phases())
        ]
    return Candidate(model.result(), labels, torch.stack(means), shares, functions, best)


def _voxel_span(phi: torch.Tensor) -> torch.Tensor:
    """How much φ changes across each voxel: `Σ_d |∂_d φ|`."""
    slopes = [slope(phi.movedim(axis, -1), (1.0,)).movedim(-1, axis) for axis in range(phi.ndim)]
    return torch.stack(slopes).sum(0).clamp_(min=1e-3)


def _heaviside(phi: torch.Tensor, width: float, span: torch.Tensor | None) -> torch.Tensor:
    """`σ(φ / ε)`, at the voxel's centre or averaged over the `span` of φ within it."""
    if span is None:
        return torch.sigmoid(phi / width)
    # By symmetry only the negative side is needed, where the difference loses no digits.
    near, softplus = -phi.abs(), torch.nn.functional.softplus
    low = (softplus((near + span / 2) / width) - softplus((near - span / 2) / width)) * width / span
    return torch.where(phi > 0, 1 - low, low)
