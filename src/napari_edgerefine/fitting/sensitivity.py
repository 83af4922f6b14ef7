"""How strongly the data see the field, which sets step sizes, weights and the solver."""

from __future__ import annotations

import math

from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.data.fidelity import DataFidelity
from napari_edgerefine.fitting.grids import white_noise
from napari_edgerefine.operators.base import LinearOperator

#: How much slower than the best-seen voxel the worst-seen one may be stepped.
STEP_RANGE = 100.0


def lipschitz_bound(misfit: DataFidelity, field: torch.Tensor) -> torch.Tensor:
    """A diagonal bound on the Hessian, per voxel where some are seen far better than others."""
    if (known := misfit.noise.curvature_bound()) is not None:
        return field.new_tensor(known)
    hessian = misfit.gauss_newton(field)
    row_sums = hessian(torch.ones_like(field))
    largest = row_sums.abs().max()
    if not 0 < float(largest) < math.inf:
        response = hessian(white_noise(field.shape, field.device))
        if not 0 < float(response.abs().max()) < math.inf:
            raise InputError("The data do not depend on the field. Check the operator's geometry.")
    positive = bool(row_sums.min() >= -1e-4 * largest) and float(largest) > 0
    positive = positive and misfit.noise.independent and misfit.preconditioner is None
    if positive and misfit.operator.nonnegative:
        return row_sums.clamp_(min=largest / STEP_RANGE) if misfit.noise.weight.ndim else largest
    shape = (row_sums / largest).clamp_(min=1 / STEP_RANGE) if positive else field.new_ones(())
    direction = white_noise(field.shape, field.device) + 0.3
    for _ in range(8):  # Power iteration, which falls a little short.
        direction = hessian(direction / (direction**2 * shape).sum().sqrt()) / shape
    return 1.2 * (direction**2 * shape).sum().sqrt() * shape


def is_nonlinear(misfit: DataFidelity, field: torch.Tensor) -> bool:
    """Whether the operator is nonlinear near `field`. A user's function may well not be."""
    if isinstance(misfit.operator, LinearOperator):
        return False
    near = field.clamp(*misfit.bounds)
    far = (near + 0.5 * white_noise(field.shape, field.device)).clamp_(*misfit.bounds)
    first, middle, last = map(misfit.ideal, (near, (near + far) / 2, far))
    rounding = 1e-5 * middle.norm()
    return not (first - 2 * middle + last).norm() <= 1e-3 * (last - first).norm() + rounding


def noise_gradient(misfit: DataFidelity, field: torch.Tensor) -> float:
    """The standard deviation of the gradient that pure noise gives one voxel."""
    return math.sqrt(math.pi / 2) * float(misfit.gradient_of_noise(field).abs_().mean())
