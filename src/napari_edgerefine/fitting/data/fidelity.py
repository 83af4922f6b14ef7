"""The data term `loss(nuisances(operator(field)), data)`, in working units."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise import Noise
from napari_edgerefine.fitting.data.nuisance import Nuisance
from napari_edgerefine.fitting.data.units import Units
from napari_edgerefine.fitting.grids import block_sums, white_noise
from napari_edgerefine.operators.base import LinearOperator, Operator, Pullback

#: The side of the blocks in which a residual is searched for patterns.
BROAD = 4


@dataclass(frozen=True)
class DataFidelity:
    """`data` is `(measurement − data_origin) / data_unit`.

    `bounds` keep a nonlinear operator's input valid. A `preconditioner` filters the whitened
    residual, which speeds up a start and no longer matches the noise.
    """

    operator: Operator
    units: Units
    data: torch.Tensor
    noise: Noise
    bounds: tuple[float, float] = (-math.inf, math.inf)
    nuisances: tuple[Nuisance, ...] = ()
    data_origin: float | Array = 0.0
    data_unit: float = 1.0
    preconditioner: Pullback | None = None

    @cached_property
    def count(self) -> int:
        return int(self.noise.weight.expand_as(self.data).count_nonzero())

    def ideal(self, field: torch.Tensor) -> torch.Tensor:
        """The operator's prediction, without the nuisances."""
        if isinstance(self.operator, LinearOperator):
            return self.operator.forward(field)
        with torch.no_grad():
            return self.operator.forward(self._valid(field)) / self.units.scale

    def linearise(self, field: torch.Tensor) -> tuple[torch.Tensor, Pullback]:
        if isinstance(self.operator, LinearOperator):
            return self.operator.linearise(field)
        predicted, pullback = self.operator.linearise(self._valid(field))
        return predicted / self.units.scale, pullback

    def prediction(self, field: torch.Tensor) -> torch.Tensor:
        """What the detector would read, on every entry."""
        return self._observed(self.ideal(field))

    def measurement(self, field: torch.Tensor) -> Array:
        """The prediction in the measurement's own units."""
        predicted = self.prediction(field).cpu().numpy().astype(np.float64)
        values: Array = predicted * self.data_unit + self.data_origin
        return values

    def residual(self, field: torch.Tensor) -> torch.Tensor:
        return self.prediction(field).neg_().add_(self.data)

    def fitted_nuisances(self, field: torch.Tensor) -> tuple[Nuisance, ...]:
        """The nuisances under which `field` is compared with the data."""
        if self._affine:
            return self.nuisances
        predicted, fitted = self.ideal(field), []
        for nuisance, noise in self._stages:
            fitted.append(nuisance.fit(predicted, self.data, noise, self.units.scale))
            predicted = nuisance.apply(predicted, self.data, noise, self.units.scale)
        return tuple(fitted)

    def gradient(self, field: torch.Tensor) -> torch.Tensor:
        if (plain := self._least_squares) is not None:
            return plain.normal(field).sub_(self._adjoint_data).mul_(self.noise.weight)
        predicted, pullback = self.linearise(field)
        if self.preconditioner is None:
            return pullback(self.noise.gradient(self._observed(predicted), self.data))
        filtered = self._precision(self._observed(predicted).sub_(self.data))
        for nuisance in self.nuisances:
            filtered = nuisance.without_free_part(filtered, self.noise)
        return pullback(filtered)

    def energy_and_gradient(self, field: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        ideal, pullback = self.linearise(field)
        predicted = self._observed(ideal)
        energy = self.noise.loss(predicted.clone(), self.data)
        return energy, pullback(self.noise.gradient(predicted, self.data))

    def gauss_newton(self, field: torch.Tensor) -> Pullback:
        """The product with the Gauss-Newton Hessian at `field`."""
        if (plain := self._least_squares) is not None:
            return lambda direction: plain.normal(direction).mul_(self.noise.weight)
        if isinstance(operator := self.operator, LinearOperator):
            return lambda direction: operator.adjoint(self._precision(operator.forward(direction)))
        # A field that rests on a bound leaves no room for the difference quotient.
        field = field.clamp(self.bounds[0] + 0.01, self.bounds[1] - 0.01)
        predicted, pullback = self.linearise(field)

        def along(direction: torch.Tensor) -> torch.Tensor:
            step = 0.01 / direction.abs().max().clamp(min=1e-30)
            change = (self.ideal(field + step * direction) - predicted) / step
            return pullback(self.noise.precision(change))

        return along

    def gradient_of_noise(self, field: torch.Tensor) -> torch.Tensor:
        """The gradient for one draw of pure noise. Only data on the field's grid turn with it."""
        operator = self.operator
        linear = isinstance(operator, LinearOperator) and operator.adjoint
        shape = self.data.shape if self.data.shape == operator.shape else (self.data.numel(),)
        draw = white_noise(shape, self.data.device).view_as(self.data)
        return (linear or self.linearise(field)[1])(self.noise.whiten_adjoint(draw))

    def whitened(self, field: torch.Tensor) -> torch.Tensor:
        return self.noise.whiten(self.prediction(field).sub_(self.data))

    def chi(self, field: torch.Tensor) -> float:
        return math.sqrt(self.noise.squares(self.prediction(field).sub_(self.data)) / self.count)

    def broad_chi(self, field: torch.Tensor) -> float:
        """χ of the residual's block sums: one for white noise, and more for errors of the model."""
        blocks = tuple(min(BROAD, size) for size in self.data.shape)
        squares = block_sums(self.whitened(field), blocks).square()
        share = self.count / self.data.numel()
        return math.sqrt(float(squares.mean()) / (math.prod(blocks) * share))

    def is_patterned(self, field: torch.Tensor) -> bool:
        """Whether the residual is clearly not white."""
        scatter = math.sqrt(BROAD**self.data.ndim / (2 * self.count))
        return self.broad_chi(field) > (1.08 + 2 * scatter) * self.chi(field)

    def preconditioned(self) -> DataFidelity:
        return replace(self, preconditioner=self.operator.preconditioner(self.data.device))

    def without(self, hidden: torch.Tensor) -> DataFidelity:
        return replace(self, noise=self.noise.without(hidden))

    def cropped(self, region: Region) -> DataFidelity:
        operator, entries = self.operator.cropped(region)
        origin = self.data_origin
        return replace(
            self,
            operator=operator,
            data=self.data[entries],
            noise=self.noise.cropped(entries),
            nuisances=tuple(nuisance.cropped(entries) for nuisance in self.nuisances),
            data_origin=origin[entries] if isinstance(origin, np.ndarray) else origin,
        )

    def coarsened(self, factors: Shape) -> DataFidelity | None:
        coarse = self.operator.coarsened(factors)
        if coarse is None or not (means := self.noise.coarsened(self.data, coarse.data_factors)):
            return None
        data, noise = means
        nuisances = tuple(nuisance.coarsened(coarse.data_factors) for nuisance in self.nuisances)
        misfit = DataFidelity(coarse.operator, self.units, data, noise, self.bounds, nuisances)
        return misfit if misfit.count else None

    @cached_property
    def _stages(self) -> list[tuple[Nuisance, Noise]]:
        """Each nuisance with the noise that makes solving them in turn a joint fit."""
        stages, noise = [], self.noise
        for nuisance in reversed(self.nuisances):
            stages.append((nuisance, noise))
            noise = nuisance.marginal(noise, self.units.scale)
        return stages[::-1]

    @cached_property
    def _affine(self) -> bool:
        return all(nuisance.is_affine for nuisance in self.nuisances)

    @cached_property
    def _least_squares(self) -> LinearOperator | None:
        """The operator, where the fit is plain enough for its normal operator."""
        plain = self._affine and self.noise.uniform and self.preconditioner is None
        return self.operator if plain and isinstance(self.operator, LinearOperator) else None

    @cached_property
    def _adjoint_data(self) -> torch.Tensor:
        assert self._least_squares is not None
        return self._least_squares.adjoint(self.data)

    def _precision(self, change: torch.Tensor) -> torch.Tensor:
        if self.preconditioner is None:
            return self.noise.precision(change)
        return self.noise.whiten_adjoint(self.preconditioner(self.noise.whiten(change)))

    def _valid(self, field: torch.Tensor) -> torch.Tensor:
        return field.clamp(*self.bounds) * self.units.scale

    def _observed(self, predicted: torch.Tensor) -> torch.Tensor:
        for nuisance, noise in self._stages:
            predicted = nuisance.apply(predicted, self.data, noise, self.units.scale)
        return predicted
