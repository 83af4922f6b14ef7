"""Quasi-Newton steps, for physics whose curvature changes too much for steps of a fixed size."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.priors import TotalVariation
from napari_edgerefine.fitting.solvers.descent import Weighing, descend
from napari_edgerefine.fitting.solvers.lbfgs import LBFGS
from napari_edgerefine.progress import Job

STEPS = 60
#: The search has settled once this many steps gain less than this share of the misfit's scatter.
PATIENCE, NEGLIGIBLE = 10, 0.2
#: Counts of steps hold up to this many voxels a side, and grow with the side up to a factor.
SMALL_SIDE, MOST_GROWTH = 24, 4.0
SOFTNESS = 0.03
#: The furthest that a field's value moves in one step, in working units or in its logarithm.
REACH = 0.5

#: From the unknowns to the field, and to the energy of any prior beyond the objective's own.
Draw: TypeAlias = Callable[[list["torch.Tensor"]], tuple["torch.Tensor", "torch.Tensor | None"]]


def for_grid(steps: int, objective: Objective) -> int:
    """More steps on a finer grid, where an interface has more voxels to cross."""
    return round(steps * min(max(max(objective.shape) / SMALL_SIDE, 1.0), MOST_GROWTH))


@dataclass(frozen=True)
class Unknown:
    """A tensor to search for. `metric` is about the inverse curvature, and zero to hold an entry.

    One that must stay positive moves by factors, in which conduction is far closer to linear.
    """

    start: torch.Tensor
    metric: torch.Tensor | float
    bounds: tuple[float, float] = (-math.inf, math.inf)
    reach: float = REACH

    @property
    def by_factors(self) -> bool:
        return self.bounds[0] > 0

    def moved(self, move: torch.Tensor) -> torch.Tensor:
        move = move.view_as(self.start)
        return self.start * move.exp() if self.by_factors else self.start + move

    def columns(self) -> torch.Tensor:
        """The metric, the two limits and the reach of each entry's move."""
        start = self.start
        limits = [(b / start).log() if self.by_factors else b - start for b in self.bounds]
        ones = torch.ones_like(start)
        return torch.stack([ones * self.metric, *limits, ones * self.reach]).view(4, -1)


class QuasiNewton(Weighing):
    """A model for `descend` from any differentiable drawing of the field."""

    def __init__(
        self,
        objective: Objective,
        unknowns: Sequence[Unknown],
        draw: Draw,
        tv: float,
        softness: float | None = SOFTNESS,
        negligible: float = NEGLIGIBLE,
    ) -> None:
        self._objective, self._unknowns, self._draw = objective, unknowns, draw
        self._tv, self._softness = tv, softness
        # The misfit itself scatters by √(count / 2) from one draw of the noise to the next.
        self._least_gain = negligible * math.sqrt(objective.misfit.count / 2)
        patience = for_grid(PATIENCE, objective)
        self._energies = deque([math.inf] * patience, maxlen=patience)
        self._sizes = [unknown.start.numel() for unknown in unknowns]
        self._search = LBFGS(*torch.cat([unknown.columns() for unknown in unknowns], dim=1))

    def render(self, fraction: float) -> torch.Tensor:
        with torch.enable_grad():
            self._trial = self._search.trial.detach().requires_grad_()
            self._field, self._prior = self._draw(self._split(self._trial))
        return self._field.detach()

    def weigh(self, energy: torch.Tensor, gradient: torch.Tensor) -> None:
        field, objective = self._field.detach(), self._objective
        # A new one each time: stale conductances would spoil the secants.
        variation = TotalVariation(self._tv, objective.scales, self._softness)
        variation.add_gradient(field, gradient)
        objective.add_penalty_gradient(field, gradient)
        energy = energy + variation.penalty(field) + objective.penalty(field)
        outputs, weights = [self._field], [gradient]
        if self._prior is not None:
            energy += self._prior.detach()
            outputs.append(self._prior)
            weights.append(torch.ones_like(self._prior))
        self._search.advance(float(energy), torch.autograd.grad(outputs, self._trial, weights)[0])
        self._energies.append(self._search.energy)
        self.settled = self._energies[0] - self._energies[-1] < self._least_gain

    def found(self) -> list[torch.Tensor]:
        return self._split(self._search.point)

    def result(self) -> torch.Tensor:
        return self._draw(self.found())[0]

    def _split(self, moves: torch.Tensor) -> list[torch.Tensor]:
        parts = zip(self._unknowns, moves.split_with_sizes(self._sizes), strict=True)
        return [unknown.moved(move) for unknown, move in parts]


def search_voxels(
    objective: Objective,
    start: torch.Tensor,
    steps: int,
    stage: str,
    *,
    softness: float | None = SOFTNESS,
) -> Job[tuple[QuasiNewton, float]]:
    """Fit every voxel freely within the bounds. Returns the best χ too."""
    bounds = objective.misfit.bounds

    def draw(parts: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor | None]:
        return objective.confine(parts[0], objective.floor), None

    voxels = Unknown(start.clamp(*bounds), 1.0, bounds)
    model = QuasiNewton(objective, [voxels], draw, objective.tv, softness)
    return model, (yield from descend(model, objective.misfit, steps, stage))
