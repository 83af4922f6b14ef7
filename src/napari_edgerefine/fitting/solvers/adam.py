"""Adam steps on any differentiable drawing of the field."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.priors import TotalVariation

#: Tensors that are updated in place, each with its learning rate.
Parameters: TypeAlias = Sequence[tuple["torch.Tensor", float]]


class Adam:
    """`draw` gets the sharpness, which rises from 0 to 1 over the first `schedule` of the steps.

    The update is written out because `torch.optim` takes a second to load its compiler.
    """

    uses_autograd = True

    def __init__(
        self,
        objective: Objective,
        parameters: Parameters,
        draw: Callable[[float], torch.Tensor],
        variation: TotalVariation,
        schedule: float = 0.6,
    ) -> None:
        self.warm_up, self._schedule = math.inf, schedule
        self._objective, self._draw, self._variation = objective, draw, variation
        self._tensors = [tensor.requires_grad_() for tensor, _ in parameters]
        self._rates = [rate for _, rate in parameters]
        self._means = [torch.zeros_like(tensor) for tensor in self._tensors]
        self._squares = [torch.zeros_like(tensor) for tensor in self._tensors]
        self._steps = 0
        self._fraction = 0.0

    def render(self, fraction: float) -> torch.Tensor:
        self._fraction = fraction
        with torch.enable_grad():
            self._field = self._drawing()
        return self._field.detach()

    def update(self, gradient: torch.Tensor) -> None:
        self._variation.add_gradient(self._field.detach(), gradient)
        self._objective.add_penalty_gradient(self._field.detach(), gradient)
        pulled = torch.autograd.grad(self._field, self._tensors, gradient)
        self._steps += 1
        decay = min(1.0, 0.1 + 2.25 * (1 - self._fraction))
        states = zip(self._tensors, self._rates, pulled, self._means, self._squares, strict=True)
        with torch.no_grad():
            for tensor, rate, change, mean, square in states:
                mean.lerp_(change, 0.1)
                square.lerp_(change * change, 0.01)
                size = (square / (1 - 0.99**self._steps)).sqrt_()
                size += 1e-3 * size.mean() + 1e-30
                tensor.addcdiv_(mean, size, value=-rate * decay / (1 - 0.9**self._steps))

    def result(self) -> torch.Tensor:
        with torch.no_grad():
            return self._drawing()

    def _drawing(self) -> torch.Tensor:
        return self._draw(min(self._fraction / self._schedule, 1.0))
