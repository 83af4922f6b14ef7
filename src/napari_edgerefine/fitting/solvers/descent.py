"""The one descent loop, which serves every method, the control and every physics."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from contextlib import nullcontext
from typing import Protocol

import numpy as np

from napari_edgerefine.buffers import Recycler, room
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import DivergedError
from napari_edgerefine.fitting.data.fidelity import DataFidelity
from napari_edgerefine.operators.explicit import ExplicitOperator
from napari_edgerefine.progress import Job, Progress

#: Steps between looks at the result. Only these wait for the device.
STRETCH = 20
#: The descent has settled once a stretch moves the field by less than this share of its spread.
SETTLED = 0.004
#: A gradient that has turned back by this share of the last one shows too long a step.
SWING = 0.5


class Model(Protocol):
    """A way to represent the field, with its own prior and its own kind of step."""

    #: The number of steps over which the prior still changes.
    warm_up: float
    uses_autograd: bool

    def render(self, fraction: float) -> torch.Tensor:
        """The field at which the next gradient is wanted."""

    def update(self, gradient: torch.Tensor) -> None:
        """Step along the misfit's gradient at the rendered field, which may be overwritten."""

    def result(self) -> torch.Tensor:
        """The current answer. Later steps do not change the returned tensor."""


class Weighing(ABC):
    """A model that needs the misfit's value too, to take back a step that did harm."""

    warm_up = 0.0
    uses_autograd = True
    #: Set by a model that can tell when further steps would gain nothing.
    settled = False

    @abstractmethod
    def render(self, fraction: float) -> torch.Tensor: ...

    @abstractmethod
    def weigh(self, energy: torch.Tensor, gradient: torch.Tensor) -> None: ...

    @abstractmethod
    def result(self) -> torch.Tensor: ...


def descend(
    model: Model | Weighing, misfit: DataFidelity, steps: int, stage: str, patience: float = 1.0
) -> Job[float]:
    """Take up to `steps` steps, and return the lowest χ that was seen on the way.

    `patience` divides the change at which the descent counts as settled.
    """
    best = math.inf
    previous: torch.Tensor | None = None
    recycler = Recycler(math.prod(misfit.operator.shape))
    # Without autograd's bookkeeping, steps on small grids are a tenth quicker.
    untracked = isinstance(misfit.operator, ExplicitOperator) and not model.uses_autograd
    bookkeeping = torch.inference_mode if untracked else nullcontext
    for step in range(1, steps + 1):
        with recycler.in_use(), bookkeeping():
            if isinstance(model, Weighing):
                model.weigh(*misfit.energy_and_gradient(model.render(step / steps)))
            else:
                model.update(misfit.gradient(model.render(step / steps)))
        yield Progress(
            stage,
            step / steps,
            lambda: misfit.chi(model.result()),
            lambda: misfit.units.array(model.result(), np.dtype(np.float32)),
        )
        settled = isinstance(model, Weighing) and model.settled
        if step % STRETCH and step < steps and not settled:
            continue
        with recycler.in_use():
            current = model.result()
            chi = misfit.chi(current)
        if not math.isfinite(chi):
            raise DivergedError(
                f"The fit diverged at step {step} ({stage.lower()}): the operator returned NaN or "
                "infinity. Give bounds that keep the field where the operator is valid."
            )
        best = min(best, chi)
        if settled:
            break
        if previous is not None and step >= model.warm_up + STRETCH:
            moved = torch.dist(current, previous) / math.sqrt(current.numel())
            if moved * patience < SETTLED * current.std():
                break
        previous = current
    return best


class Momentum:
    """Nesterov's extrapolation: `value` is the iterate, `ahead` is where to take the gradient."""

    def __init__(self, value: torch.Tensor, limit: float = 1.0) -> None:
        self.value = self.ahead = value
        self._limit = limit
        self._steps = 0

    def advance(self, target: torch.Tensor) -> None:
        self._steps += 1
        inertia = min(self._steps / (self._steps + 3), self._limit)
        self.ahead = torch.lerp(target, self.value, -inertia, out=room(target.shape, target))
        self.value = target


class Damper:
    """Shortens the steps for good whenever the gradient turns back, as after too long a step.

    Step sizes come from the curvature at the start, and that grows where new interfaces open. The
    first axis counts unknowns that are damped on their own.
    """

    def __init__(self) -> None:
        self._share: torch.Tensor | float = 1.0
        self._last: tuple[torch.Tensor, torch.Tensor] | None = None

    def step(self, gradient: torch.Tensor, sizes: torch.Tensor) -> torch.Tensor:
        move, axes = gradient * sizes, tuple(range(1, gradient.ndim))
        if self._last is not None:
            last_gradient, last_size = self._last
            swung = (move * last_gradient).sum(axes, keepdim=True) < -SWING * last_size
            self._share = (torch.where(swung, 0.8, 1.0) * self._share).clamp_(min=0.02)
        self._last = gradient, (move * gradient).sum(axes, keepdim=True)
        return move.mul_(self._share)
