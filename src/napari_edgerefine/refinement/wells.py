"""A voxel field between the outer phase values, drawn towards the phases by a multi-well penalty."""

from __future__ import annotations

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.descent import Momentum
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.voxels import Voxels, coarse_to_fine
from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.method import Task

#: The penalty starts at 1 % of its weight, where the problem is still as good as convex.
FIRST_WEIGHT = 0.01
VALUE_STEP = 0.3
WAIT = 0.5


class Wells(Voxels):
    """`x = v₀ + (v_last − v₀) · u` with `u` in [0, 1], under `weight · Σ Π_j (u − u_j)²`."""

    def __init__(
        self,
        objective: Objective,
        start: torch.Tensor,
        values: torch.Tensor,
        learned: torch.Tensor,
        weight: float,
        schedule: float,
    ) -> None:
        shares = (start - values[0]) / (values[-1] - values[0])
        super().__init__(objective, shares, objective.variation(objective.tv), (0.0, 1.0))
        self.values = Momentum(values, limit=0.9)
        self.schedule = schedule
        self._learned, self._weight, self._ramp = learned, weight, 0.0

    def render(self, fraction: float) -> torch.Tensor:
        self._ramp = min(fraction / self.schedule, 1.0) if self.schedule else 1.0
        return _between(self.values.ahead, self.field.ahead)

    def update(self, gradient: torch.Tensor) -> None:
        shares, values = self.field.ahead, self.values.ahead
        contrast = values[-1] - values[0]
        # Without the wells a wider range always fits better, so the values wait for them.
        if self._ramp > WAIT:
            self._learn_values(gradient, shares, values)
        self.objective.add_sparsity(
            _between(values, shares), gradient
        ) if self.objective.l1 else None
        self.variation.add_gradient(shares, gradient)
        weight = self._weight * FIRST_WEIGHT ** (1 - self._ramp)
        product, slope = _product(shares, (values[1:-1] - values[0]) / contrast)
        gradient.addcmul_(product, slope, value=2 * weight)
        stiffness = self.objective.stiffness * contrast.abs().clamp(min=1.0)
        stiffness = stiffness + (self.variation.stiffness() + 2 * weight)
        self.field.advance(self.project(gradient.mul_(-1 / stiffness).add_(shares)))

    def project(self, field: torch.Tensor) -> torch.Tensor:
        return self.objective.confine(field.clamp_(0.0, 1.0), 0.0)

    def result(self) -> torch.Tensor:
        return _between(self.values.value, self.field.value)

    def _learn_values(
        self, gradient: torch.Tensor, shares: torch.Tensor, values: torch.Tensor
    ) -> None:
        stiffness = self.objective.stiffness
        upper_pull, upper_mass = (
            torch.dot(gradient.ravel(), shares.ravel()),
            (shares * stiffness).sum(),
        )
        lower_mass = stiffness.mean() * shares.numel() - upper_mass
        moves = [-VALUE_STEP * (gradient.sum() - upper_pull) / lower_mass.clamp(min=1e-20)]
        for phase in range(1, len(values) - 1):
            away = _between(values, shares) - values[phase]
            near = away.abs() < values[phase - 1 : phase + 2].diff().min() / 4
            moves.append(0.1 * (away * near).sum() / near.sum().clamp(min=1))
        moves.append(-VALUE_STEP * upper_pull / upper_mass.clamp(min=1e-20))
        moved = values + self._learned * torch.stack(moves).clamp(-0.02, 0.02)
        self.values.advance(moved.clamp(*self.objective.misfit.bounds))


def fit_wells(
    task: Task, learned: torch.Tensor, weight: float, steps: int, stage: str
) -> Job[tuple[Wells, float]]:
    """Ramp the wells up on the coarsest grid, then carry the result to the finer ones."""
    per_variation = weight / np.prod(task.objective.sides)

    def build(level: Objective, start: torch.Tensor, previous: Wells | None) -> Wells:
        values = task.value_tensor() if previous is None else previous.values.value
        # The wells keep their balance with total variation, measured in this grid's voxels.
        scaled = per_variation * np.prod(level.sides) / min(level.sides)
        return Wells(level, start, values, learned, float(scaled), 0.0 if previous else SCHEDULE)

    return coarse_to_fine(task.objective, task.smooth, build, steps, stage)


SCHEDULE = 0.6


def well_energy(task: Task) -> float:
    """The unweighted penalty of the smooth field."""
    values = task.value_tensor()
    product, _ = _product((task.smooth - values[0]).clamp_(0, 1), values[1:-1] - values[0])
    return float(product.square_().sum())


def largest_force(task: Task) -> float:
    """The steepest slope of the unweighted penalty."""
    inner = torch.tensor(task.values[1:-1]) - task.values[0]
    product, slope = _product(torch.linspace(0, 1, 101), inner)
    return float((2 * product * slope).abs().max())


def _between(values: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
    return (shares * (values[-1] - values[0])).add_(values[0])


def _product(shares: torch.Tensor, inner: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """`Π_j (u − u_j)` over the wells at 0, 1 and `inner`, and its derivative."""
    slope = shares - 1
    product = slope * shares
    slope += shares
    for well in inner:
        factor = shares - well
        slope.mul_(factor).add_(product)
        product.mul_(factor)
    return product, slope
