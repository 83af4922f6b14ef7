"""The level function as a coordinate network, which favours smooth and compact interfaces."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.fidelity import DataFidelity
from napari_edgerefine.fitting.data.noise import Noise
from napari_edgerefine.fitting.network import CoordinateNetwork
from napari_edgerefine.fitting.priors import TotalVariation
from napari_edgerefine.fitting.solvers.adam import Adam, Parameters
from napari_edgerefine.fitting.solvers.descent import descend
from napari_edgerefine.operators.identity import Identity
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement.methods.base import Task
from napari_edgerefine.refinement.methods.level_set.nested import first_function

WARM_STEPS = 200
WARM_RATE = 0.03
RATE = 0.003


def warm_started(task: Task) -> Job[tuple[Callable[[], torch.Tensor], Parameters]]:
    """A network fitted to φ₀, and its parameters."""
    objective, target = task.objective, first_function(task)
    network = CoordinateNetwork(objective.shape, objective.sides, target.device)
    level = target.mean()
    identity, unit_noise = Identity(objective.shape), Noise(target.new_ones(()))
    copying = DataFidelity(identity, objective.misfit.units, target - level, unit_noise)
    model = Adam(
        replace(objective, misfit=copying, l1=0.0),
        network.parameters(WARM_RATE),
        lambda _: network(),
        TotalVariation(0.0, objective.scales, None),
    )
    job = descend(model, copying, WARM_STEPS, "Fitting the network")
    yield from portion(job, 0.0, 1.0, shown=False)
    return lambda: network() + level, network.parameters(RATE)
