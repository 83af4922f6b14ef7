"""Training a repair network on synthetic errors made from clean labels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.devices import choose_device
from napari_edgerefine.errors import DivergedError, InputError
from napari_edgerefine.metrics.betti import binary_mask
from napari_edgerefine.options import Options, option
from napari_edgerefine.progress import Job, Progress, finish
from napari_edgerefine.topology.examples import Examples
from napari_edgerefine.topology.model import WIDTHS, Model

if TYPE_CHECKING:
    from napari_edgerefine.topology.network import UNet

_BATCH = {2: 8, 3: 4}
_RATE = {2: 0.015, 3: 0.005}
_VALIDATIONS = 20


@dataclass(frozen=True)
class Training(Options):
    """How to train."""

    steps: int = option(1000, "Batches of freshly damaged crops to learn from.", minimum=1)
    start: Literal["shipped", "scratch"] = option(
        "shipped", "Adapt the shipped weights, or start from none.", label="Start from"
    )
    held_out: float = option(
        0.2,
        "The share of the labels kept for validation; of a single label, its last part.",
        minimum=0.01,
        maximum=0.5,
        rare=True,
    )
    learning_rate: float | None = option(
        None,
        "The largest step size. Automatic is smaller when adapting than from scratch.",
        minimum=0,
        maximum=1,
        rare=True,
    )
    seed: int = option(0, "The same seed gives the same training.", minimum=0, rare=True)
    bfloat16: bool = option(
        False, "Quicker on processors that have this type, far slower on others.", rare=True
    )


class Trainer:
    """One training run. `best` and the two curves outlive it, also when it is cancelled.

    `labels` is one clean 2-D or 3-D label, or a list of them; 0 is the background. The curves
    hold (step, loss), and `best` has the lowest loss on the held-out labels so far. `initial`
    weights take the place of those that the settings start from.
    """

    def __init__(
        self,
        labels: Array | Sequence[ArrayLike],
        settings: Training | None = None,
        *,
        initial: Model | None = None,
        device: str = "auto",
    ) -> None:
        self.settings, self.device = settings or Training(), device
        self._labels, self._held_out = _split(_masks(labels), self.settings.held_out)
        self.ndim = self._labels[0].ndim
        self._initial = initial and initial.require(self.ndim)
        self.best: Model | None = None
        self.losses: list[tuple[int, float]] = []
        self.validation: list[tuple[int, float]] = []

    def steps(self) -> Job[Model]:
        from napari_edgerefine.topology.muon import Muon

        yield Progress("Preparing labels", 0)
        settings, batch = self.settings, _BATCH[self.ndim]
        rng = np.random.default_rng(settings.seed)
        examples, held_out = Examples(self._labels), Examples(self._held_out)
        count = min(max(settings.steps // 100, 2), 64)
        checks = [held_out.batch(batch, rng) for _ in range(count)]
        network = self._network(checks[0])
        optimiser = Muon(network)
        self._validate(network, checks, 0)
        for step in range(1, settings.steps + 1):
            network.zero_grad()
            loss = self._loss(network, examples.batch(batch, rng))
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimiser.step(self._rate(step))
            value = loss.item()
            if not math.isfinite(value):
                raise DivergedError("Training diverged. Lower the learning rate.")
            self.losses.append((step, value))
            if step % math.ceil(settings.steps / _VALIDATIONS) == 0 or step == settings.steps:
                self._validate(network, checks, step)
            yield Progress("Training", step / settings.steps, partial(float, value))
        assert self.best is not None
        return self.best

    def _network(self, batch: Array) -> UNet:
        from napari_edgerefine.topology.network import UNet

        if self._initial or self.settings.start == "shipped":
            network = (self._initial or Model.default(self.ndim)).network()
        else:
            network = UNet.blank(self.ndim, WIDTHS[self.ndim])
            network.initialise(torch.Generator().manual_seed(self.settings.seed))

        def trial(device: torch.device) -> torch.Tensor:
            loss = self._loss(network.place(device), batch)
            torch.autograd.backward(loss)
            return loss

        return network.place(choose_device(self.device, trial))

    def _loss(self, network: UNet, batch: Array) -> torch.Tensor:
        """Cross-entropy, weighted towards the voxels that topology hangs on."""
        device = network.head.weight.device
        given, label, weight = torch.from_numpy(batch).to(device)
        with torch.autocast(device.type, torch.bfloat16, enabled=self.settings.bfloat16):
            logits = network(given)
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, label, weight)

    def _rate(self, step: int) -> float:
        """A short warm-up, then a straight line down to zero."""
        peak = self.settings.learning_rate
        if peak is None:
            peak = _RATE[self.ndim] / (4 if self.settings.start == "shipped" else 1)
        return peak * min(step / 30, 1) * (1 - (step - 1) / self.settings.steps)

    def _validate(self, network: UNet, checks: list[Array], step: int) -> None:
        with torch.no_grad():
            loss = float(np.mean([self._loss(network, batch).item() for batch in checks]))
        if all(loss < earlier for _, earlier in self.validation):
            record = {"settings": asdict(self.settings), "step": step, "validation_loss": loss}
            self.best = Model.of(network, record)
        self.validation.append((step, loss))


def train(
    labels: Array | Sequence[ArrayLike], settings: Training | None = None, *, device: str = "auto"
) -> Model:
    """Train on one clean label or a list of them; returns the best model on the held-out part."""
    return finish(Trainer(labels, settings, device=device).steps())


def _masks(labels: Array | Sequence[ArrayLike]) -> list[Array]:
    given: Sequence[Any] = labels if isinstance(labels, list | tuple) else [labels]
    masks = [_ids(label) for label in given]
    if len({mask.ndim for mask in masks}) != 1:
        raise InputError("Give at least one label, and do not mix 2-D with 3-D labels.")
    masks = [mask for mask in masks if mask.any() and not mask.all()]
    if not masks:
        raise InputError(
            "No label has both foreground and background. Give labels in which 0 is background."
        )
    return masks


def _ids(label: ArrayLike) -> Array:
    """A private copy: the mask, or the ids if there are several."""
    mask, ids = binary_mask(label), np.asarray(label)
    return np.array(ids if mask.any() and np.ptp(ids[mask].astype(float)) else mask)


def _split(masks: list[Array], share: float) -> tuple[list[Array], list[Array]]:
    """Hold out the last labels, or of a single one the end that has `share` of its foreground."""
    if len(masks) > 1:
        count = max(1, round(share * len(masks)))
        return masks[:-count], masks[-count:]
    mask = np.moveaxis(masks[0], int(np.argmax(masks[0].shape)), 0)
    cut = int(np.quantile(np.nonzero(mask)[0], 1 - share))
    if not mask[:cut].any():
        raise InputError("The label is too small to hold a part out. Give a larger one, or two.")
    return [mask[:cut]], [mask[cut:]]
