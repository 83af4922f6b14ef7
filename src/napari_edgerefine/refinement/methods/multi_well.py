"""A voxel field between the outer phase values, drawn to the phases by a multi-well penalty."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import product

from napari_edgerefine.buffers import room
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise import Noise
from napari_edgerefine.fitting.data.rings import Rings
from napari_edgerefine.fitting.grids import scaled
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.priors import TotalVariation
from napari_edgerefine.fitting.solvers.descent import Momentum
from napari_edgerefine.fitting.solvers.fista import FISTA, coarse_to_fine
from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.methods import tuning
from napari_edgerefine.refinement.methods.base import Task

VALUE_STEP = 0.3


class MultiWell(FISTA):
    """`x = v₀ + (v_last − v₀) · u` with `u` in [0, 1], under `weight · Σ Π_j (u − u_j)²`."""

    def __init__(
        self,
        objective: Objective,
        start: torch.Tensor,
        values: torch.Tensor,
        learned: torch.Tensor,
        weight: float,
        warm_up: int,
    ) -> None:
        shares = (start - values[0]) / (values[-1] - values[0])
        super().__init__(objective, shares, objective.variation(objective.tv), (0.0, 1.0))
        self.values = Momentum(values, limit=0.9)
        self.warm_up = warm_up
        self._pressure = 1.0
        if objective.misfit.preconditioner is not None and objective.tv:
            extra = (
                tuning.PRESSURE * float(objective.lipschitz) * min(objective.sides) / objective.tv
            )
            self._pressure += min(extra, 10.0)
        self._learned, self._weight, self._steps = learned, weight, 0

    def render(self, fraction: float) -> torch.Tensor:
        self._rendered = _between(self.values.ahead, self.field.ahead)
        return self._rendered

    def update(self, gradient: torch.Tensor) -> None:
        shares, values = self.field.ahead, self.values.ahead
        contrast = values[-1] - values[0]
        self.objective.add_penalty_gradient(self._rendered, gradient)
        total, pull = gradient.sum(), torch.dot(gradient.ravel(), shares.ravel())
        self.variation.add_gradient(shares, gradient)
        # Total variation is homogeneous, so this is its whole energy.
        pull = torch.lerp(pull, torch.dot(gradient.ravel(), shares.ravel()), self._pressure)
        self._learn_values(total - pull, pull)
        self._steps += 1
        weight = self._add_wells(shares, (values[1:-1] - values[0]) / contrast, gradient)
        lipschitz = self.objective.lipschitz * contrast.abs().clamp(min=1.0)
        lipschitz = lipschitz + (self.variation.lipschitz() + 2 * weight)
        self.field.advance(self.project(gradient.mul_(-1 / lipschitz).add_(shares)))
        del self._rendered

    def _add_wells(
        self, shares: torch.Tensor, inner: torch.Tensor, gradient: torch.Tensor
    ) -> float:
        """Add the penalty's gradient at this step's weight, and return that weight."""
        left = max(1 - self._steps / max(self.warm_up, 1), 0)
        weight: float = self._weight * tuning.FIRST_WEIGHT**left
        gradient.addcmul_(*_product(shares, inner), value=2 * weight)
        return weight

    def project(self, field: torch.Tensor) -> torch.Tensor:
        return self.objective.confine(field.clamp_(0.0, 1.0), 0.0)

    def result(self) -> torch.Tensor:
        return _between(self.values.value, self.field.value)

    def _learn_values(self, lower_pull: torch.Tensor, upper_pull: torch.Tensor) -> None:
        """The outer values follow their gradients, and each inner one the voxels near it."""
        shares, values, lipschitz = self.field.ahead, self.values.ahead, self.objective.lipschitz
        upper_mass = (shares * lipschitz).sum() if lipschitz.ndim else shares.sum() * lipschitz
        lower_mass = lipschitz.mean() * shares.numel() - upper_mass
        moves = [-VALUE_STEP * lower_pull / lower_mass.clamp(min=1e-20)]
        for phase in range(1, len(values) - 1):
            away = self._rendered - values[phase]
            near = away.abs() < values[phase - 1 : phase + 2].diff().min() / 4
            moves.append(0.1 * (away * near).sum() / near.sum().clamp(min=1))
        moves.append(-VALUE_STEP * upper_pull / upper_mass.clamp(min=1e-20))
        moved = values + self._learned * torch.stack(moves).clamp(-0.02, 0.02)
        self.values.advance(moved.clamp(*self.objective.misfit.bounds))


class Annealing(MultiWell):
    """For data that leave whole directions unseen, where the phases alone can place an edge.

    The wells are raised slowly from nothing, several times over, so that parts which settled in
    the wrong place can melt again. The field is taken to be surrounded by its lowest phase, as
    matter would otherwise escape the perimeter's cost by touching the border.
    """

    def __init__(
        self,
        objective: Objective,
        start: torch.Tensor,
        values: torch.Tensor,
        learned: torch.Tensor,
        steps: int,
    ) -> None:
        # A coarse grid's own error exceeds the noise and the faint rings, and is the same all over.
        misfit, unit = objective.misfit, min(objective.sides)
        measured = misfit.noise.weight > 0
        even = Noise(measured * misfit.noise.weight.sum() / measured.sum())
        kept = (replace(n, variance=0.0) if isinstance(n, Rings) else n for n in misfit.nuisances)
        objective = replace(objective, misfit=replace(misfit, noise=even, nuisances=tuple(kept)))
        if objective.tilt is not None:
            objective = replace(objective, tilt=objective.tilt * tuning.ANNEALING_TILT)
        share = tuning.ANNEALING_TV[unit > 1]
        tv = max(objective.tv, share * float(objective.lipschitz.mean()) * unit)
        self._face, self.least_steps = tv / unit, steps
        empty = torch.zeros_like(start).add_(values[0])
        super().__init__(replace(objective, tv=tv), empty, values, learned, self._face, steps)
        self.variation = TotalVariation(tv, objective.scales, tuning.ANNEALING_SOFTNESS)
        self.field = Momentum(self.field.value, tuning.ANNEALING_INERTIA)
        self.objective, self._pressure = objective, tuning.ANNEALING_PRESSURE

    def _add_wells(
        self, shares: torch.Tensor, inner: torch.Tensor, gradient: torch.Tensor
    ) -> float:
        for axis, end in product((-2, -1), (0, -1)):
            gradient.select(axis, end).add_(self._face)
        raised = (self._steps - 1) * tuning.ANNEALING_ROUNDS / self.warm_up % 1
        wells = torch.nn.functional.pad(inner.sort()[0], (0, 1), value=1.0)
        ridges = (wells + torch.nn.functional.pad(wells[:-1], (1, 0))) / 2
        inside = shares.clamp(0, 1)
        # A parabola between each two wells holds a voxel more firmly than their product does.
        ridge = ridges[torch.bucketize(inside, wells[:-1])] if len(inner) else ridges
        gradient.add_(inside.sub_(ridge), alpha=-tuning.ANNEALING_WELLS * self._face * raised)
        return 0.0


def fit_wells(
    task: Task, learned: torch.Tensor, weight: float, steps: int, stage: str, finish: float = 1.0
) -> Job[tuple[MultiWell, float]]:
    """Ramp the wells up on the coarsest grid, then carry the result to the finer ones."""
    anneals = task.objective.misfit.operator.effort().anneals
    per_volume = weight / math.prod(task.objective.sides)
    first = task.value_tensor()
    # The value of the rarer outer phase is the uncertain one.
    rare, inner = (-1, -2) if task.smooth.mean() < first.mean() else (0, 1)
    first[rare] = torch.lerp(first[rare], first[inner], learned[rare] * (1 - tuning.FIRST_RANGE))

    def build(level: Objective, start: torch.Tensor, previous: MultiWell | None) -> MultiWell:
        # The wells keep their balance with total variation, measured in this grid's voxels.
        scaled = per_volume * math.prod(level.sides) / min(level.sides)
        if previous is None and anneals:
            return Annealing(level, start, first, learned, tuning.ANNEALING_STEPS * steps)
        if previous is None:
            warm_up = round(min(tuning.RAMP_STEPS, steps // 2) * level.patience)
            return MultiWell(level, start, first, learned, scaled, warm_up)
        return MultiWell(level, start, previous.values.value, learned, scaled, 0)

    return coarse_to_fine(task.objective, task.smooth, build, steps, stage, finish)


def well_energy(task: Task) -> float:
    """The unweighted penalty of the smooth field."""
    values = task.value_tensor()
    product, _ = _product((task.smooth - values[0]).clamp_(0, 1), values[1:-1] - values[0])
    return float(product.square_().sum())


def steepest_slope(task: Task) -> float:
    """The steepest slope of the unweighted penalty."""
    inner = task.value_tensor()[1:-1] - task.values[0]
    product, slope = _product(torch.linspace(0, 1, 101, device=inner.device), inner)
    return float((2 * product * slope).abs().max())


def _between(values: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
    return scaled(shares, values[-1] - values[0]).add_(values[0])


def _product(shares: torch.Tensor, inner: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """`Π_j (u − u_j)` over the wells at 0, 1 and `inner`, and its derivative."""
    slope = torch.sub(shares, 1, out=room(shares.shape, shares))
    product = torch.mul(slope, shares, out=room(shares.shape, shares))
    slope += shares
    for well in inner:
        factor = shares - well
        slope.mul_(factor).add_(product)
        product.mul_(factor)
    return product, slope
