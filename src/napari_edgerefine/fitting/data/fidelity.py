"""The data term `½ Σ ((response(prediction) − data) / noise)²`, in working units."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.data.nuisance import DetectorResponse, Drift
from napari_edgerefine.fitting.dct import cosine_basis
from napari_edgerefine.fitting.grids import block_sums, white_noise
from napari_edgerefine.operators.base import LinearOperator, Operator, Pullback

#: How much slower than the best-seen voxel the worst-seen one may be stepped.
STEP_RANGE = 100.0
#: The wavenumber, in radians per bin, at which the ramp filter levels off.
RAMP_KNEE = 0.7
#: The side of the blocks in which a residual is searched for patterns.
BROAD = 4


@dataclass(frozen=True)
class Units:
    """Fields are worked on as `(field − origin) / scale`, which float32 holds at any magnitude."""

    origin: float
    scale: float

    def inside(self, value: float) -> float:
        return (value - self.origin) / self.scale

    def outside(self, value: float) -> float:
        return self.origin + self.scale * value

    def tensor(self, field: Array, device: torch.device) -> torch.Tensor:
        return torch.from_numpy(((field - self.origin) / self.scale).astype(np.float32)).to(device)

    def array(self, field: torch.Tensor, dtype: np.dtype[np.floating]) -> Array:
        array: Array = field.detach().cpu().numpy().astype(dtype) * self.scale + self.origin
        return array


@dataclass(frozen=True)
class DataFidelity:
    """`data` is `(measurement − data_origin) / data_unit`.

    `weight` is the inverse variance in those units, zero where nothing was measured, and has no
    axes where it is uniform. `bounds` keep a nonlinear operator's input valid.
    """

    operator: Operator
    units: Units
    data: torch.Tensor
    weight: torch.Tensor
    bounds: tuple[float, float]
    fixed: DetectorResponse
    drift: Drift | None
    data_origin: float | Array
    ramp: torch.Tensor | None = None

    @property
    def linear(self) -> bool:
        return isinstance(self.operator, LinearOperator)

    @cached_property
    def count(self) -> int:
        return int(self.weight.expand_as(self.data).count_nonzero())

    def gradient(self, field: torch.Tensor) -> torch.Tensor:
        if self._pulled_data is not None:
            assert isinstance(self.operator, LinearOperator)
            return self.operator.normal(field).sub_(self._pulled_data).mul_(self.weight)
        predicted, pullback = self.linearise(field)
        return pullback(self._weighted(self._respond(predicted).sub_(self.data)))

    def prediction(self, field: torch.Tensor) -> torch.Tensor:
        """What the detector would read, on every entry."""
        return self._respond(self._predict(field))

    def energy_and_gradient(self, field: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        predicted, pullback = self.linearise(field)
        residual = self._respond(predicted).sub_(self.data)
        weighted = residual * self.weight
        return (weighted * residual).sum() / 2, pullback(weighted)

    def residual(self, field: torch.Tensor) -> torch.Tensor:
        return self.prediction(field).neg_().add_(self.data)

    def measurement(self, field: torch.Tensor) -> Array:
        """The prediction in the measurement's own units."""
        predicted = self.prediction(field).cpu().numpy().astype(np.float64)
        values: Array = predicted * self.data_unit + self.data_origin
        return values

    @property
    def data_unit(self) -> float:
        """One working unit of the data, in the measurement's own units."""
        return self.fixed.gain * self.units.scale

    def chi(self, field: torch.Tensor) -> float:
        return self._chi(self._whitened(field))

    def broad_chi(self, field: torch.Tensor) -> float:
        """χ of the residual's block sums: one for white noise, and more for errors of the model."""
        return self._broad_chi(self._whitened(field))

    def is_patterned(self, field: torch.Tensor) -> bool:
        """Whether the residual is clearly not white."""
        scatter = math.sqrt(BROAD**self.data.ndim / (2 * self.count))
        whitened = self._whitened(field)
        return self._broad_chi(whitened) > (1.08 + 2 * scatter) * self._chi(whitened)

    def response(self, field: torch.Tensor) -> DetectorResponse:
        """The whole detector response under which `field` is compared with the data."""
        if self.drift is None:
            return self.fixed
        offset, bend = map(float, self.drift.fit(self._predict(field), self.data, self.weight))
        gain, scale = self.fixed.gain, self.units.scale
        return DetectorResponse(
            self.fixed.offset + gain * scale * offset,
            gain * (1 - bend),
            gain * bend / (scale * (self.drift.pivot or 1.0)),
        )

    def linearise(self, field: torch.Tensor) -> tuple[torch.Tensor, Pullback]:
        if self.linear:
            return self.operator.linearise(field)
        predicted, pullback = self.operator.linearise(self._valid(field))
        return predicted / self.units.scale, pullback

    def gauss_newton(self, field: torch.Tensor) -> Pullback:
        """The Gauss-Newton Hessian at `field`, as a function of a direction."""
        if self._pulled_data is not None:
            operator = self.operator
            assert isinstance(operator, LinearOperator)
            return lambda direction: operator.normal(direction).mul_(self.weight)
        if self.linear:
            assert isinstance(self.operator, LinearOperator)
            adjoint = self.operator.adjoint
            return lambda direction: adjoint(self._weighted(self._predict(direction)))
        # A field that rests on a bound leaves no room for the difference quotient.
        field = field.clamp(self.bounds[0] + 0.01, self.bounds[1] - 0.01)
        predicted, pullback = self.linearise(field)

        def along(direction: torch.Tensor) -> torch.Tensor:
            step = 0.01 / direction.abs().max().clamp(min=1e-30)
            change = (self._predict(field + step * direction) - predicted) / step
            return pullback(change * self.weight)

        return along

    def lipschitz(self, field: torch.Tensor) -> torch.Tensor:
        """A diagonal bound on the Hessian, per voxel where some are seen far better than others."""
        curvature = self.gauss_newton(field)
        row_sums = curvature(torch.ones_like(field))
        largest = row_sums.abs().max()
        if not 0 < float(largest) < math.inf and not self._feels(curvature, field):
            raise InputError("The data do not depend on the field. Check the operator's geometry.")
        positive = bool(row_sums.min() >= -1e-4 * largest) and float(largest) > 0
        positive = positive and self.ramp is None
        if positive and self.operator.nonnegative:
            return row_sums.clamp_(min=largest / STEP_RANGE) if self.weight.ndim else largest
        shape = (row_sums / largest).clamp_(min=1 / STEP_RANGE) if positive else field.new_ones(())
        direction = white_noise(field.shape, field.device) + 0.3
        for _ in range(8):
            direction = curvature(direction / (direction**2 * shape).sum().sqrt()) / shape
        return 1.2 * (direction**2 * shape).sum().sqrt() * shape

    def nonlinear(self, field: torch.Tensor) -> bool:
        """Whether the operator is nonlinear near `field`. A user's function may well not be."""
        if self.linear:
            return False
        near = field.clamp(*self.bounds)
        far = (near + 0.5 * white_noise(field.shape, field.device)).clamp_(*self.bounds)
        first, middle, last = map(self._predict, (near, (near + far) / 2, far))
        rounding = 1e-5 * middle.norm()
        return not (first - 2 * middle + last).norm() <= 1e-3 * (last - first).norm() + rounding

    def noise_gradient(self, field: torch.Tensor) -> float:
        """The typical gradient that pure noise exerts on one voxel."""
        operator = self.operator
        pull = (
            operator.adjoint if isinstance(operator, LinearOperator) else self.linearise(field)[1]
        )
        force = pull(self.weighted_noise()).abs_()
        return math.sqrt(math.pi / 2) * float(force.mean())

    def weighted_noise(self) -> torch.Tensor:
        """Pure noise times the weight. Only data on the field's grid are transposed with it."""
        shape = self.data.shape if self.data.shape == self.operator.shape else (self.data.numel(),)
        return white_noise(shape, self.data.device).view_as(self.data).mul_(self._root_weight)

    def preconditioned(self) -> DataFidelity:
        """This misfit with a ramp filter on the residual, which suits starts but not final fits.

        Projections see coarse structure hundreds of times as strongly as fine, which limits the
        step size. The filter evens that out, at the price of no longer matching white noise.
        """
        if not self.operator.projects:
            return self
        bins = self.data.shape[-1]
        wavenumbers, basis = cosine_basis(bins, bins)
        gains = ((wavenumbers + math.pi / bins) / RAMP_KNEE).clamp_(max=1.0)
        return replace(self, ramp=((basis.T * gains) @ basis).to(self.data.device))

    def without(self, hidden: torch.Tensor) -> DataFidelity:
        return replace(self, weight=self.weight.expand_as(self.data).masked_fill(hidden, 0.0))

    def coarsened(self, factors: Shape) -> DataFidelity | None:
        coarse = self.operator.coarsened(factors)
        if coarse is None:
            return None
        block = math.prod(coarse.data_factors)
        if self.weight.ndim:
            weight = block_sums(self.weight, coarse.data_factors)
            data = block_sums(self.data * self.weight, coarse.data_factors) / weight
            # A block that is mostly unmeasured says little about its mean.
            measured = block_sums((self.weight > 0).float(), coarse.data_factors)
            weight, data = weight * (measured > 0.7 * block), data.nan_to_num_(0.0)
        else:
            weight, data = self.weight * block, block_sums(self.data, coarse.data_factors) / block
        misfit = replace(self, operator=coarse.operator, data=data, weight=weight, ramp=None)
        return misfit if misfit.count else None

    @cached_property
    def _pulled_data(self) -> torch.Tensor | None:
        """The adjoint of the data, where plain least squares can use the normal operator."""
        plain = self.drift is None and not self.fixed.hardening and self.weight.ndim == 0
        if plain and self.ramp is None and isinstance(self.operator, LinearOperator):
            return self.operator.adjoint(self.data)
        return None

    def _whitened(self, field: torch.Tensor) -> torch.Tensor:
        return self.prediction(field).sub_(self.data).mul_(self._root_weight)

    def _chi(self, whitened: torch.Tensor) -> float:
        """Overwrites its argument."""
        return math.sqrt(float(whitened.square_().sum()) / self.count)

    def _broad_chi(self, whitened: torch.Tensor) -> float:
        blocks = tuple(min(BROAD, size) for size in self.data.shape)
        share = self.count / self.data.numel()
        squares = block_sums(whitened, blocks).square()
        return math.sqrt(float(squares.mean()) / (math.prod(blocks) * share))

    def _weighted(self, residual: torch.Tensor) -> torch.Tensor:
        if self.ramp is None:
            return residual.mul_(self.weight)
        return (residual.mul_(self._root_weight) @ self.ramp).mul_(self._root_weight)

    @cached_property
    def _root_weight(self) -> torch.Tensor:
        return self.weight.sqrt()

    def _valid(self, field: torch.Tensor) -> torch.Tensor:
        return field.clamp(*self.bounds) * self.units.scale

    def _predict(self, field: torch.Tensor) -> torch.Tensor:
        if self.linear:
            return self.operator.forward(field)
        with torch.no_grad():
            return self.operator.forward(self._valid(field)) / self.units.scale

    def _respond(self, predicted: torch.Tensor) -> torch.Tensor:
        if self.drift is not None:
            return self.drift.apply(predicted, self.data, self.weight)
        if self.fixed.hardening:
            bend = self.fixed.hardening * self.units.scale / self.fixed.gain
            return predicted.addcmul_(predicted, predicted, value=bend)
        return predicted

    @staticmethod
    def _feels(curvature: Pullback, field: torch.Tensor) -> bool:
        return 0 < float(curvature(white_noise(field.shape, field.device)).abs().max()) < math.inf
