"""Levenberg-Marquardt steps on smooth functions, for physics with a cheap Jacobian.

The functions are Gaussian processes, written as cosine series whose coefficients have unit
variance. The same coefficients serve every grid, so a fit moves from coarse to fine unchanged.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

import numpy as np

from napari_edgerefine.arrays import Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.fidelity import DataFidelity
from napari_edgerefine.fitting.data.shared_errors import CommonFactor
from napari_edgerefine.fitting.grids import shrink, slope
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.operators.factored import Derivatives, FactoredOperator
from napari_edgerefine.progress import Job, Progress

#: The series spans this much more than the grid, whose border is then like any other place.
MARGIN = 1.25
#: Half waves across that span, up to which the series goes.
HIGHEST = 22
#: The coarsest grid has at least this many voxels a side.
COARSEST = 32
#: A fit has settled once a step gains less than this share of the energy.
LEAST_GAIN = 0.001
#: The furthest that a function moves in one step, in its deviations. Others go a quarter as far.
REACH = 2.0
#: The smooth start's correlation length, as a share of the grid, and its spectrum's order.
SMOOTH_LENGTH, SMOOTH_ORDER = 0.07, 2.5
#: Its deviation, as a share of the range of values.
SMOOTH_SPREAD = 0.1
#: The cost of its mean departure, which keeps it at the background where there is no object.
SPARSITY = 400.0

#: From the functions and any further unknowns to the field, in which a voxel depends on itself
#: alone, and to a penalty on the functions.
Draw: TypeAlias = Callable[["torch.Tensor", "torch.Tensor"], tuple["torch.Tensor", "torch.Tensor"]]


class Process:
    """A process of unit variance with the spectrum `(1 + (k · length)²) ** −order`.

    The grid's longest side has a length of one.
    """

    def __init__(self, ndim: int, length: float, order: float, device: torch.device) -> None:
        waves = np.indices((HIGHEST + 1,) * ndim).reshape(ndim, -1)
        waves = waves[:, np.linalg.norm(waves, axis=0) <= HIGHEST]
        spectrum = (1 + np.square(waves * math.pi / MARGIN * length).sum(axis=0)) ** -order
        variances = spectrum * 2.0 ** np.count_nonzero(waves, axis=0) / spectrum.sum()
        self._waves = torch.tensor(waves, device=device)
        self.deviations = torch.tensor(np.sqrt(variances), dtype=torch.float32, device=device)
        self._offsets = torch.zeros_like(self.deviations)

    def pin(self, voxels: torch.Tensor) -> None:
        """Hold the mean over a mask at zero."""
        self._offsets += self.basis(voxels.shape)[voxels.flatten()].mean(dim=0)

    def basis(self, shape: Shape) -> torch.Tensor:
        """(voxels, coefficients)."""
        factors = []
        for size, waves in zip(shape, self._waves, strict=True):
            places = (torch.arange(size, device=waves.device) - (size - 1) / 2) / max(shape)
            factors.append(torch.outer(places / MARGIN + 0.5, waves * math.pi).cos_())
        start = self.deviations[None]
        waves = reduce(lambda done, axis: (done[:, None] * axis).flatten(0, 1), factors, start)
        return waves.sub_(self._offsets)


@dataclass(frozen=True)
class _Point:
    unknowns: torch.Tensor
    field: torch.Tensor
    residual: torch.Tensor
    derivatives: Derivatives
    factor: torch.Tensor
    energy: float


class GaussNewton:
    """Minimises `½ |whitened residual|² / inflation + ½ |unknowns|² + penalty`.

    The unknowns are the coefficients of `count` functions, and then some `others`.
    """

    def __init__(self, objective: Objective, process: Process, count: int, others: int) -> None:
        self.grids = pyramid(objective)
        self._process, self._count = process, count
        self._size = count * len(process.deviations)
        self.unknowns = process.deviations.new_zeros(self._size + others)
        misfit = objective.misfit
        mix = torch.from_numpy(_factored(misfit).mix()).to(misfit.data)
        whitened = misfit.noise.whiten(mix.T.reshape(-1, *misfit.data.shape).clone()).flatten(1)
        # Directions that the data do not see are left out of every later product.
        rows = whitened.cpu().double()
        squares, vectors = torch.linalg.eigh(rows @ rows.T)
        seen = squares > 1e-7 * squares[-1]
        self._root = (vectors * squares.sqrt())[:, seen].to(mix)
        self._project = ((vectors * squares.rsqrt())[:, seen].T @ rows).to(mix)
        self._bases: dict[Shape, torch.Tensor] = {}

    def functions(self, unknowns: torch.Tensor, shape: Shape) -> torch.Tensor:
        coefficients = unknowns[: self._size].view(self._count, -1)
        return (coefficients @ self._basis(shape).T).view(-1, *shape)

    def others(self, unknowns: torch.Tensor) -> torch.Tensor:
        return unknowns[self._size :]

    def descend(
        self, misfit: DataFidelity, draw: Draw, inflation: float, steps: int, stage: str
    ) -> Job[float]:
        """Improve `unknowns` on one of the `grids`, and return the energy."""
        point, damping = self._at(self.unknowns, misfit, draw, inflation), 1.0
        propose = self._linearised(point, misfit, draw, inflation)
        for step in range(1, steps + 1):
            while self._stride(proposed := propose(damping), point.unknowns) > REACH:
                damping = max(3 * damping, 0.5)
            trial = self._at(proposed, misfit, draw, inflation)
            gain = point.energy - trial.energy
            if gain > 0:
                point, damping = trial, damping / 3
            else:
                damping = max(6 * damping, 1.0)
            yield _progress(stage, step / steps, misfit, point)
            if 0 <= gain < LEAST_GAIN * point.energy:
                break
            if gain > 0 and step < steps:
                propose = self._linearised(point, misfit, draw, inflation)
        self.unknowns = point.unknowns
        return point.energy

    def start_at(self, functions: torch.Tensor) -> None:
        """Take the most likely coefficients, given rough `functions` on the coarsest grid."""
        basis = self._basis(functions.shape[1:]).cpu().double()
        normal = basis.T @ basis + torch.eye(basis.shape[1])
        fitted = torch.linalg.solve(normal, basis.T @ functions.flatten(1).T.cpu().double())
        self.unknowns[: self._size] = fitted.T.flatten()

    def _stride(self, first: torch.Tensor, second: torch.Tensor) -> float:
        moved = self.functions(first - second, self.grids[0].operator.shape).flatten()
        return float(torch.cat([moved, 4 * self.others(first - second)]).abs().max())

    def _basis(self, shape: Shape) -> torch.Tensor:
        if shape not in self._bases:
            self._bases[shape] = self._process.basis(shape)
        return self._bases[shape]

    def _at(
        self, unknowns: torch.Tensor, misfit: DataFidelity, draw: Draw, inflation: float
    ) -> _Point:
        functions = self.functions(unknowns, misfit.operator.shape)
        field, penalty = draw(functions, self.others(unknowns))
        predicted, derivatives = _factored(misfit).differentiate(field * misfit.units.scale)
        predicted /= misfit.units.scale
        factor = CommonFactor().factor(predicted, misfit.data, misfit.noise)
        residual = misfit.noise.whiten(misfit.data - factor * predicted).flatten()
        # The rest of the residual is the same for every field.
        squares = (self._project @ residual).square().sum() / inflation + unknowns.square().sum()
        return _Point(unknowns, field, residual, derivatives, factor, float(squares / 2 + penalty))

    def _linearised(
        self, point: _Point, misfit: DataFidelity, draw: Draw, inflation: float
    ) -> Callable[[float], torch.Tensor]:
        """From a damping to the next unknowns. The system is solved in the smaller data space."""
        shape, others = misfit.operator.shape, self.others(point.unknowns)
        basis = self._basis(shape)
        with torch.enable_grad():
            functions = self.functions(point.unknowns, shape).requires_grad_()
            spread = others.view(-1, *[1] * len(shape)).expand(-1, *shape).clone().requires_grad_()
            field, penalty = draw(functions, spread)
            (push,) = torch.autograd.grad(penalty, functions, retain_graph=True)
            slopes = torch.autograd.grad(field.sum(), [functions, spread], materialize_grads=True)
        # The penalty's own curvature is left to the damping.
        uphill = point.unknowns + torch.cat([(push.flatten(1) @ basis).flatten(), others * 0])
        by_function, by_other = (each.flatten(1) for each in slopes)
        voxels = torch.cat([by_function, by_other]).any(dim=0).nonzero()[:, 0]
        seen = point.derivatives(voxels).mul_(point.factor)
        blocks = []
        for change in by_function[:, voxels]:
            band = change != 0
            blocks.append(basis[voxels[band]].T @ (seen[band] * change[band, None]))
        rows = torch.cat([*blocks, by_other[:, voxels] @ seen]) @ self._root / math.sqrt(inflation)
        residual = self._project @ point.residual / math.sqrt(inflation)
        wide, residual, uphill = (each.cpu().double() for each in (rows, residual, uphill))
        gram = wide.T @ wide

        def propose(damping: float) -> torch.Tensor:
            pull = -uphill / (1 + damping)
            factor = torch.linalg.cholesky(gram + (1 + damping) * torch.eye(len(gram)))
            weights = torch.cholesky_solve((residual - pull @ wide)[:, None], factor)[:, 0]
            return point.unknowns + (pull + wide @ weights).to(rows)

        return propose


def pyramid(objective: Objective) -> list[DataFidelity]:
    """The misfit on ever finer grids, of which the last is the objective's own."""
    grids = [objective.misfit]
    while min(grids[0].operator.shape) >= 2 * COARSEST:
        if (coarse := grids[0].coarsened((2,) * len(objective.shape))) is None:
            break
        grids.insert(0, coarse)
    return grids


def body_of(objective: Objective, misfit: DataFidelity) -> torch.Tensor:
    """Where objects may be, on one grid of the pyramid."""
    body = torch.from_numpy(_factored(misfit).body()).to(misfit.data.device)
    if objective.support is None:
        return body
    factors = tuple(fine // size for fine, size in zip(objective.shape, body.shape, strict=True))
    return body & (shrink(objective.support.float(), factors) > 0)


def smooth_fit(objective: Objective, stage: str) -> Job[torch.Tensor]:
    """The most likely smooth departure from the background, which saturates at the bounds."""
    misfit, device = objective.misfit, objective.anchor.device
    low, high = bounds_of(misfit)
    level = min(max(misfit.units.inside(misfit.operator.background), low), high)
    process = Process(len(objective.shape), SMOOTH_LENGTH, SMOOTH_ORDER, device)
    solver = GaussNewton(objective, process, 1, 0)

    def drawing(grid: DataFidelity) -> Draw:
        body = body_of(objective, grid)

        def draw(functions: torch.Tensor, _: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            change = SMOOTH_SPREAD * (high - low) * functions[0]
            room = torch.where(change < 0, level - low, high - level).clamp(min=1e-6)
            departure = body * room * (change / room).tanh()
            return level + departure, SPARSITY * departure.abs().mean() / (high - low)

        return draw

    coarse = solver.grids[0]
    # The data cannot tell a change of the whole body from a drift, so its rim is the background.
    body = torch.from_numpy(_factored(coarse).body()).to(device)
    process.pin(body & (slope(body.float(), (1.0,) * body.ndim) > 0.1))
    yield from solver.descend(coarse, drawing(coarse), 4.0, 10, stage)
    functions = solver.functions(solver.unknowns, objective.shape)
    return drawing(misfit)(functions, solver.unknowns)[0]


def bounds_of(misfit: DataFidelity) -> tuple[float, float]:
    """The problem's bounds, within those of the physics."""
    low, high = (misfit.units.inside(bound or 0.0) for bound in misfit.operator.natural_bounds)
    return max(low, misfit.bounds[0]), min(high, misfit.bounds[1])


def _factored(misfit: DataFidelity) -> FactoredOperator:
    assert isinstance(misfit.operator, FactoredOperator)
    return misfit.operator


def _progress(stage: str, fraction: float, misfit: DataFidelity, point: _Point) -> Progress:
    return Progress(
        stage,
        fraction,
        lambda: math.sqrt(float(point.residual.square().sum()) / misfit.count),
        lambda: misfit.units.array(point.field, np.dtype(np.float32)),
    )
