"""Limited-memory BFGS within a box, one gradient at a time."""

from __future__ import annotations

import math

from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import DivergedError

MEMORY = 20
#: Without any curvature yet, the first step goes this share of the reach.
FIRST_STEP = 0.1


class LBFGS:
    """Pass the energy and the gradient at `trial` to `advance`, and repeat. `point` is the best.

    `metric` is the shape of the inverse Hessian's diagonal, and no entry moves further than its
    `reach` in one step.
    """

    def __init__(
        self, metric: torch.Tensor, low: torch.Tensor, high: torch.Tensor, reach: torch.Tensor
    ) -> None:
        self._metric, self._low, self._high, self._reach = metric, low, high, reach
        self.point = self.trial = torch.zeros_like(metric)
        self._gradient: torch.Tensor | None = None
        self._moves = self._changes = metric.new_zeros((0, len(metric)))
        self._scale, self.energy = 1.0, math.inf

    def advance(self, energy: float, gradient: torch.Tensor) -> None:
        if not math.isfinite(energy + float(gradient.sum())):
            if self._gradient is None:
                raise DivergedError(
                    "The operator or its gradient is NaN or infinite at the start. Give bounds "
                    "that keep the field where the operator is valid."
                )
            energy = math.inf
        if self._gradient is not None:
            move = self.trial - self.point
            if energy > self.energy:
                self._retreat(move, float(self._gradient @ move), energy - self.energy)
                return
            self._remember(move, (gradient - self._gradient).mul_(move != 0))
        self.point, self.energy, self._gradient = self.trial, energy, gradient
        self._propose()

    def _retreat(self, move: torch.Tensor, slope: float, rise: float) -> None:
        if slope < 0:
            share = slope / (slope - rise) / 2
            self.trial = self.point + move * max(share, 0.1)
        else:  # The box bent the step uphill.
            self._moves, self._changes = self._moves[:0], self._changes[:0]
            self._propose()

    def _remember(self, move: torch.Tensor, change: torch.Tensor) -> None:
        curvature, size = float(move @ change), float(change @ (self._metric * change))
        if curvature > 0 and size > 0:
            self._moves = torch.cat([self._moves[1 - MEMORY :], move[None]])
            self._changes = torch.cat([self._changes[1 - MEMORY :], change[None]])
            self._scale = curvature / size

    def _propose(self) -> None:
        assert self._gradient is not None
        room = torch.where(self._gradient > 0, self.point > self._low, self.point < self._high)
        step = self._newton(self._gradient * room).mul_(room)
        length = float((step / self._reach).abs_().max())
        limit = max(length, 1.0) if len(self._moves) else length / FIRST_STEP
        self.trial = (self.point - step / (limit or 1.0)).clamp_(self._low, self._high)

    def _newton(self, gradient: torch.Tensor) -> torch.Tensor:
        """The two-loop recursion, with each loop as one triangular solve."""
        moves, changes, solve = self._moves, self._changes, torch.linalg.solve_triangular
        if not len(moves):
            return self._metric * gradient
        products = moves @ changes.T
        first = solve(products, (moves @ gradient)[:, None], upper=True)[:, 0]
        step: torch.Tensor = (gradient - first @ changes).mul_(self._metric).mul_(self._scale)
        remainder = products.diagonal() * first - changes @ step
        return step.add_(solve(products.T, remainder[:, None], upper=False)[:, 0] @ moves)
