"""What the built-in operators share: cached constants and a way into autograd."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any, Generic, TypeVar

from napari_edgerefine.deferred import torch
from napari_edgerefine.operators.base import LinearOperator, Operator, Pullback

T = TypeVar("T")


class PerDevice(Generic[T]):
    """A constant that is built when a device first needs it, and left out of pickles."""

    def __init__(self, build: Callable[[torch.device], T]) -> None:
        self._build = build
        self._built: dict[torch.device, T] = {}

    def on(self, device: torch.device) -> T:
        if device not in self._built:
            self._built[device] = self._build(device)
        return self._built[device]

    def __getstate__(self) -> dict[str, object]:
        return {"_build": self._build, "_built": {}}


class ExplicitOperator(LinearOperator):
    """A linear operator whose two products work in place, out of autograd's sight.

    It stays differentiable, so that a user's `Function` can build on it.
    """

    @abstractmethod
    def _forward(self, field: torch.Tensor) -> torch.Tensor: ...

    @abstractmethod
    def _adjoint(self, data: torch.Tensor) -> torch.Tensor: ...

    def _normal(self, field: torch.Tensor) -> torch.Tensor:
        return self._adjoint(self._forward(field))

    def forward(self, field: torch.Tensor) -> torch.Tensor:
        return _product(field, self._forward, self.adjoint)

    def adjoint(self, data: torch.Tensor) -> torch.Tensor:
        return _product(data, self._adjoint, self.forward)

    def normal(self, field: torch.Tensor) -> torch.Tensor:
        return _product(field, self._normal, self.normal)


class AdjointStateOperator(Operator):
    """A nonlinear operator that gets its gradient from an adjoint solve, also for autograd."""

    @abstractmethod
    def _linearise(self, field: torch.Tensor) -> tuple[torch.Tensor, Pullback]: ...

    def linearise(self, field: torch.Tensor) -> tuple[torch.Tensor, Pullback]:
        predicted, pullback = self._linearise(field.detach())
        return predicted.to(field.dtype), lambda weights: pullback(weights).to(field.dtype)

    def forward(self, field: torch.Tensor) -> torch.Tensor:
        predicted, pullback = self.linearise(field)
        return _product(field, lambda _: predicted, pullback)


def _product(values: torch.Tensor, apply: Pullback, transpose: Pullback) -> torch.Tensor:
    if values.requires_grad and torch.is_grad_enabled():
        return _tracked()(values, apply, transpose)
    return apply(values.float()).to(values.dtype)


@cache
def _tracked() -> Callable[[torch.Tensor, Pullback, Pullback], torch.Tensor]:
    # Defined here because subclassing at import time would load torch.
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(
            ctx: Any, values: torch.Tensor, apply: Pullback, transpose: Pullback
        ) -> torch.Tensor:
            ctx.transpose = transpose
            return _product(values, apply, transpose).clone()

        @staticmethod
        def backward(ctx: Any, weights: torch.Tensor) -> tuple[torch.Tensor, None, None]:
            return ctx.transpose(weights), None, None

    return Product.apply
