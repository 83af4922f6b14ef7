"""Richardson-Lucy iteration, stopped by cross-validation."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.devices import choose_device
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.base import LinearOperator
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress

_MOST_STEPS = 100
_HIDDEN_SHARE = 0.05
# The run ends when so many steps have not improved the hidden entries' fit by this share.
_PATIENCE = 3
_PROGRESS = 2e-3
_TINY = 1e-6


def richardson_lucy_steps(
    problem: Problem, *, steps: int | None = None, device: str = "auto"
) -> Job[Array]:
    """The multiplicative update `x ← x · Aᵀ(y / Ax) / Aᵀ1`, for linear, non-negative physics.

    Given `steps`, this is the textbook iteration. Otherwise it is accelerated by extrapolation,
    and stops when it no longer predicts better a twentieth of the data that it was not shown.
    """
    operator = problem.operator
    if not isinstance(operator, LinearOperator):
        raise InputError(
            f"Richardson-Lucy needs linear physics, which {operator.name} is not known to be. "
            "Use the smooth start instead."
        )
    if steps is not None and steps < 1:
        raise InputError(f"The number of steps is {steps}; give at least 1.")
    where = choose_device(device, lambda on: operator.forward(torch.ones(problem.shape, device=on)))
    measured = np.ones(operator.data_shape, bool) if problem.mask is None else problem.mask
    hidden = np.zeros_like(measured)
    if steps is None:
        hidden = measured & (np.random.default_rng(0).random(measured.shape) < _HIDDEN_SHARE)
    fit = _Fit(operator, np.where(measured, problem.data, 0), measured & ~hidden, hidden, where)
    if steps is None:
        return (yield from _validated(fit))
    field = fit.start
    for step in range(steps):
        field, _ = fit.updated(field)
        yield Progress("Richardson-Lucy", (step + 1) / steps, preview=partial(fit.result, field))
    return fit.result(field)


def _validated(fit: _Fit) -> Job[Array]:
    field = ahead = best = fit.start
    lowest, stalled = math.inf, 0
    for step in range(_MOST_STEPS):
        following, misfit = fit.updated(ahead)
        stalled = 0 if misfit < (1 - _PROGRESS) * lowest else stalled + 1
        if misfit <= lowest:
            best, lowest = following, misfit
        if stalled == _PATIENCE:
            break
        # Nesterov's extrapolation, held back from crossing zero.
        ahead = torch.lerp(field, following, 1 + step / (step + 3)).clamp_(min=following / 2)
        field = following
        yield Progress("Richardson-Lucy", step / (step + 15), preview=partial(fit.result, field))
    return fit.result(best)


class _Fit:
    """The data on the device, scaled to about 1 and lifted so that none is negative."""

    def __init__(
        self,
        operator: LinearOperator,
        data: Array,
        shown: Array,
        hidden: Array,
        device: torch.device,
    ) -> None:
        self._operator, self._scale = operator, float(data.max())
        if self._scale <= 0 or data.mean() <= 0:
            raise InputError(
                "Richardson-Lucy needs intensities, but the data are mostly zero or negative. "
                "Use the smooth start instead."
            )
        self._lift = max(-float(data.min()) / self._scale, 0.0)
        counts = torch.from_numpy(data / self._scale + self._lift).float().to(device)
        weights = torch.from_numpy(shown).float().to(device)
        self._hidden = torch.from_numpy(np.flatnonzero(hidden)).to(device)
        self._hidden_counts = counts.reshape(-1)[self._hidden]
        self._counts = counts * weights
        sensitivity = operator.adjoint(weights)
        if sensitivity.min() < -0.1 * sensitivity.max() or sensitivity.sum() <= 0:
            raise InputError(
                f"Richardson-Lucy needs physics that only adds intensity, unlike {operator.name}. "
                "Use the smooth start instead."
            )
        seen = sensitivity > 1e-4 * sensitivity.max()
        self._gain = torch.where(seen, 1 / sensitivity, 0)
        self._unseen = (~seen).float()
        level = float(data[shown].sum(dtype=float)) / self._scale / float(sensitivity.sum())
        self.start = torch.full_like(sensitivity, level)

    def updated(self, field: torch.Tensor) -> tuple[torch.Tensor, float]:
        """The next field, and the squared error with which `field` predicts the hidden entries."""
        predicted = self._operator.forward(field).add_(self._lift).clamp_(min=_TINY)
        misfit = (predicted.reshape(-1)[self._hidden] - self._hidden_counts).square().sum()
        ratios = self._operator.adjoint(torch.div(self._counts, predicted, out=predicted))
        factors = torch.addcmul(self._unseen, ratios, self._gain)
        # The floor keeps dark voxels from subnormal numbers, which are very slow.
        return factors.mul_(field).clamp_(min=_TINY * _TINY), float(misfit)

    def result(self, field: torch.Tensor) -> Array:
        return np.asarray(field.cpu().numpy() * self._scale)
