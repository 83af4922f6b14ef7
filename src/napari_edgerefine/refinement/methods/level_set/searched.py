"""The regular level set under nonlinear physics, with shapes and values searched for together."""

from __future__ import annotations

import math

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.solvers.descent import Weighing
from napari_edgerefine.fitting.solvers.quasi_newton import SOFTNESS, QuasiNewton, Unknown
from napari_edgerefine.refinement.methods.level_set.model import (
    FLATTEST,
    RAMP,
    MultiphaseLevelSet,
    low_pass,
)

#: The furthest that a level function moves in one step, in voxels.
REACH = 0.1
#: The curvature of long waves of a level function, over that of a single voxel.
COHERENCE = 3.0
#: Values trade off against sizes, so they must move much further than their own curvature allows.
VALUE_BOOST = 100.0


def first_values(field: torch.Tensor, values: torch.Tensor, learned: torch.Tensor) -> torch.Tensor:
    """`values`, with that of the largest phase read off a `field` that fits the data."""
    labels = (field[..., None] - values).abs().argmin(dim=-1)
    largest = labels.flatten().bincount().argmax()
    moved = values.clone()
    moved[largest] = field[labels == largest].median()
    return torch.where(learned > 0, moved, values)


class SearchedSurfaces(MultiphaseLevelSet, Weighing):
    """The same model as an exact function of its unknowns, which a quasi-Newton search needs."""

    uses_autograd = True

    def render(self, fraction: float) -> torch.Tensor:
        return self._searched.render(fraction)

    def weigh(self, energy: torch.Tensor, gradient: torch.Tensor) -> None:
        self._searched.weigh(energy, gradient)
        self.settled = self._searched.settled

    def result(self) -> torch.Tensor:
        return self._searched.result()

    def drawing(self, *, point: bool) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        self._modes.value, self.values.value, *fields = self._searched.found()
        for free, field in zip(self._free.values(), fields, strict=True):
            free.value = field
        sampled, labels, values = super().drawing(point=True)
        return sampled if point else self.result(), labels, values

    def _draw(self, parts: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        modes, values, *fields = parts
        shares, steepness = self._shares_of(modes)
        free = dict(zip(self._free, fields, strict=True))
        phases = [free.get(phase, value) for phase, value in enumerate(values)]
        bending = (self._prior * modes.square() / steepness).sum() / 2
        field = phases[-1]
        for number in reversed(range(len(shares))):
            field = phases[number] + shares[number] * (field - phases[number])
        return self._objective.confine(field, phases[0]), bending

    def _shares_of(self, modes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each voxel's share inside each interface, and the mean squared slope there."""
        functions = self._dct.synthesise(modes)
        squares = functions.new_full((), 1e-12)
        for axis, derivative in self._derivatives.items():
            slope = (functions.transpose(axis, -1) @ derivative).transpose(axis, -1)
            squares = torch.addcmul(squares, slope, slope)
        band = (1.5 - functions.abs() * squares.rsqrt()).relu() + 1e-6
        axes = tuple(range(1, functions.ndim))
        steepness = (band * squares).sum(axes, keepdim=True) / band.sum(axes, keepdim=True)
        distances = functions * torch.add(squares, steepness, alpha=FLATTEST**2).rsqrt()
        ramp = (distances * (math.sqrt(1 + FLATTEST**2) / RAMP)).clamp(-0.5, 0.5)
        return 0.5 + ramp * (1.5 - 2 * ramp.square()), steepness

    def choose_steps(self) -> None:
        """Set up the search, with a rough curvature for each kind of unknown."""
        objective, misfit, values = self._objective, self._objective.misfit, self.values.value
        self._derivatives = {
            axis: values.new_tensor(np.gradient(np.eye(size), axis=1))
            for axis, size in enumerate(objective.shape, 1)
            if size > 1
        }
        shares, steepness = self._shares_of(self._modes.value)
        modes = self._modes.value * steepness.rsqrt()
        fields = [free.value.clamp(*misfit.bounds) for free in self._free.values()]
        field = self._draw([modes, values, *fields])[0]
        seen = misfit.linearise(field)[1](misfit.weighted_noise()).square_()
        band = (6 / RAMP * shares * (1 - shares)).sum(0)
        lipschitz = COHERENCE * (seen * band.square()).sum() / band.count_nonzero().clamp(min=1)
        shape = low_pass(self._dct.squared_wavenumbers)
        bending = (lipschitz * shape + self._prior).clamp_(min=1e-12)
        free_metric = 1 / (seen.mean() + self._variation.weight / SOFTNESS)
        unknowns = [
            Unknown(modes, 1 / bending, reach=REACH * math.sqrt(field.numel())),
            self._unknown_values(field, shares),
            *(Unknown(free, free_metric, misfit.bounds) for free in fields),
        ]
        self._searched = QuasiNewton(objective, unknowns, self._draw, self._variation.weight)

    def _unknown_values(self, field: torch.Tensor, shares: torch.Tensor) -> Unknown:
        misfit, values = self._objective.misfit, self.values.value
        above = torch.cat([torch.ones_like(field)[None], shares.cumprod(0), field[None] * 0])
        curvature = misfit.gauss_newton(field)
        masses = torch.stack([(curvature(own) * own).sum() for own in -above.diff(dim=0)])
        masses = masses.clamp(min=1e-6 * masses.max())
        if misfit.bounds[0] > 0:
            masses *= values.square()
        return Unknown(
            values.clamp(*misfit.bounds), VALUE_BOOST * self._learned / masses, misfit.bounds
        )
