"""A problem on one grid and one device, ready for the descent."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

from napari_edgerefine.arrays import Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.fidelity import DataFidelity
from napari_edgerefine.fitting.grids import shrink
from napari_edgerefine.fitting.priors import TotalVariation
from napari_edgerefine.fitting.sensitivity import is_nonlinear, lipschitz_bound, noise_gradient
from napari_edgerefine.operators.explicit import AdjointStateOperator

#: Below this many voxels a coarser grid saves less than it costs to set up.
SMALL_GRID = 20_000
#: Physics that solves an equation at every step gains sooner.
SMALL_SOLVED_GRID = 4000
SHORTEST_AXIS = 12
#: The share of the Lipschitz bound that total variation may add before its corner is rounded.
VARIATION_SHARE = 0.3


@dataclass(frozen=True)
class Objective:
    """The misfit with its penalties and constraints, in working units.

    `sides` are the voxel sides over the smallest one of the finest grid, `tv` and `l1` are per
    voxel of this grid, and the field is `floor` outside the `support`. `anchor` is the field at
    which a nonlinear operator's Lipschitz bound is taken, and `noise_gradient` is the typical
    gradient of pure noise at a voxel of the finest grid. A `tilt` is a constant negative gradient.
    Coarse grids are cheap, so their descents get `patience` times the steps.
    """

    misfit: DataFidelity
    anchor: torch.Tensor
    sides: tuple[float, ...]
    tv: float
    l1: float
    support: torch.Tensor | None
    floor: float
    noise_gradient: float
    tilt: torch.Tensor | None = None
    patience: float = 1.0

    @property
    def shape(self) -> Shape:
        return self.misfit.operator.shape

    @property
    def scales(self) -> tuple[float, ...]:
        return tuple(1 / side for side in self.sides)

    @cached_property
    def lipschitz(self) -> torch.Tensor:
        return lipschitz_bound(self.misfit, self.anchor)

    @cached_property
    def nonlinear(self) -> bool:
        return is_nonlinear(self.misfit, self.anchor)

    def variation(self, weight: float) -> TotalVariation:
        """Total variation, as sharp as it can be without slowing the descent."""
        unit = float(TotalVariation(weight, self.scales, 1.0).lipschitz())
        softness = unit / (VARIATION_SHARE * float(self.lipschitz.mean()))
        return TotalVariation(weight, self.scales, min(max(softness, 0.005), 0.1))

    def penalty(self, field: torch.Tensor) -> torch.Tensor | float:
        """The ℓ1 penalty, less the work of the tilt."""
        energy = self.l1 and self.l1 * (field - self.misfit.units.inside(0.0)).abs().sum()
        return energy if self.tilt is None else energy - (self.tilt * field).sum()

    def add_penalty_gradient(self, field: torch.Tensor, gradient: torch.Tensor) -> None:
        """Add the gradient of `penalty`."""
        if self.tilt is not None:
            gradient -= self.tilt
        if self.l1:
            zero = self.misfit.units.inside(0.0)
            # Momentum looks ahead past the bounds, where the sign would flip.
            gradient += torch.where(field.clamp(*self.misfit.bounds) >= zero, self.l1, -self.l1)

    def confine(self, field: torch.Tensor, floor: torch.Tensor | float) -> torch.Tensor:
        return field if self.support is None else torch.where(self.support, field, floor)

    def without(self, hidden: torch.Tensor) -> Objective:
        return replace(self, misfit=self.misfit.without(hidden))

    def reduced(self, voxels: int) -> tuple[Objective, Shape]:
        """The finest grid of the pyramid with at most `voxels`, as a problem of its own."""
        level, total = self, (1,) * len(self.shape)
        while math.prod(level.shape) > voxels and level.coarser is not None:
            level, factors = level.coarser
            total = tuple(a * b for a, b in zip(total, factors, strict=True))
        if level is self:
            return self, total
        unit = min(level.sides)
        sides = tuple(side / unit for side in level.sides)
        gradient = noise_gradient(level.misfit, level.anchor)
        misfit = replace(level.misfit, preconditioner=None)
        return replace(
            level, misfit=misfit, sides=sides, tv=level.tv / unit, noise_gradient=gradient
        ), total

    @cached_property
    def coarser(self) -> tuple[Objective, Shape] | None:
        """The next grid of the pyramid, and the factors that lead there."""
        solved = isinstance(self.misfit.operator, AdjointStateOperator)
        factors = tuple(
            2 if size >= 2 * SHORTEST_AXIS and (solved or side < 3 * min(self.sides)) else 1
            for size, side in zip(self.shape, self.sides, strict=True)
        )
        misfit = None
        if (
            math.prod(self.shape) >= (SMALL_SOLVED_GRID if solved else SMALL_GRID)
            and max(factors) > 1
        ):
            misfit = self.misfit.coarsened(factors)
        if misfit is not None:
            misfit = misfit.preconditioned()
        else:  # The last stage is the same grid with the preconditioner, if it has none yet.
            misfit, factors = self.misfit, (1,) * len(factors)
            if misfit.preconditioner or not (misfit := misfit.preconditioned()).preconditioner:
                return None
        block = math.prod(factors)
        growth = 1.0 if block == 1 else misfit.operator.effort().patience
        coarse = Objective(
            misfit,
            shrink(self.anchor, factors),
            tuple(side * factor for side, factor in zip(self.sides, factors, strict=True)),
            self.tv * block,
            self.l1 * block,
            None if self.support is None else shrink(self.support.float(), factors) > 0,
            self.floor,
            self.noise_gradient,
            None if self.tilt is None else shrink(self.tilt, factors) * block,
            self.patience * growth,
        )
        return coarse, factors
