"""A user's own physics, as a differentiable torch function."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array, field_shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.base import Operator, Response
from napari_edgerefine.operators.explicit import PerDevice

TensorFunction: TypeAlias = Callable[["torch.Tensor"], "torch.Tensor"]

_USE_TORCH = (
    "Write it with torch operations only: no NumPy, detach(), item() or comparisons as the result."
)


class Function(Operator):
    """Any differentiable function from a field tensor to a data tensor.

    It is called once here, to find the data's shape and to check that gradients pass. It gets
    float32, or float64 if it works only with that. A `torch.nn.Module` is copied and run in
    evaluation mode, so the original is never trained or changed.

    `background` is a typical uniform field, for physics that are undefined at zero. `response` is
    the richest detector response to try.
    """

    def __init__(
        self,
        shape: Sequence[int],
        fn: TensorFunction,
        *,
        name: str = "custom physics",
        background: float = 0.0,
        response: Response = "none",
    ) -> None:
        if not callable(fn):
            raise InputError(f"The physics is a {type(fn).__name__}; give a function of a tensor.")
        self.shape = field_shape(shape)
        self.name, self.background, self.response = name, background, response
        self._fn = fn
        self._placed = PerDevice(self._place)
        self._dtype, self._home, result = self._first_working_call()
        self.data_shape = tuple(result.shape) or (1,)

    def forward(self, field: torch.Tensor) -> torch.Tensor:
        device = self._home or field.device
        # The function may change its argument, or return a buffer that it reuses.
        result = self._placed.on(device)(field.to(device, self._dtype, copy=True))
        return result.to(field.device, field.dtype, copy=True).reshape(self.data_shape)

    def held_out(self) -> Array:
        """Every fourth view, source or frame, unless the data lie on the field's grid."""
        count, *others = self.data_shape
        if self.data_shape == self.shape or not others or count < 4:
            return super().held_out()
        return np.reshape(np.arange(count) % 4 == 3, (-1, *[1] * len(others)))

    def _place(self, device: torch.device) -> TensorFunction:
        if isinstance(self._fn, torch.nn.Module):
            return copy.deepcopy(self._fn).to(device).eval().requires_grad_(False)
        return self._fn

    def _first_working_call(self) -> tuple[torch.dtype, torch.device | None, torch.Tensor]:
        """The type and, if it is not the CPU, the device that the function needs."""
        values = np.random.default_rng(0).uniform(0.9, 1.1, self.shape) * (self.background or 0.5)
        homes = [None, torch.device("cuda")] if torch.cuda.is_available() else [None]
        faults = []
        for home, dtype in itertools.product(homes, (torch.float32, torch.float64)):
            field = torch.tensor(values, dtype=dtype, device=home, requires_grad=True)
            try:
                with torch.enable_grad():
                    result = self._placed.on(field.device)(field.clone())
                    _check_result(result, field)
            except InputError:
                raise
            except (RuntimeError, TypeError, ValueError, IndexError, AttributeError) as fault:
                faults.append(fault)
            else:
                return dtype, home, result
        raise InputError(
            f"The function, or its gradient, failed on a tensor of shape {self.shape}: "
            f"{faults[0]} {_USE_TORCH}"
        ) from faults[0]


def _check_result(result: object, field: torch.Tensor) -> None:
    if not isinstance(result, torch.Tensor):
        raise InputError(f"The function returned a {type(result).__name__}. {_USE_TORCH}")
    if result.is_complex():
        raise InputError("The function returned complex values. Return torch.view_as_real of them.")
    gradient = None
    if result.requires_grad:
        weights = torch.from_numpy(np.random.default_rng(1).uniform(size=(*result.shape, 1)))
        weights = weights[..., 0].to(result)
        (gradient,) = torch.autograd.grad(result, field, weights, allow_unused=True)
    if gradient is None or not gradient.any():
        raise InputError(
            f"The function is not differentiable: no gradient reaches the field. {_USE_TORCH}"
        )
