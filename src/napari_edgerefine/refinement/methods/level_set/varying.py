"""The level set on a scan whose phases are not uniform.

Uniform phases would draw every grey shade as a halftone. Here each phase is a free field, which
starts as the control and keeps its texture. Each outline starts halfway between the values that the
two phases have nearby. The constants were set on four measured scans.
"""

from __future__ import annotations

import math
from itertools import pairwise

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.solvers.descent import descend
from napari_edgerefine.imaging import plateaus
from napari_edgerefine.imaging.edges import edge_widths
from napari_edgerefine.imaging.filters import centre_and_scatter, local_mean, sample, softened
from napari_edgerefine.imaging.specks import touching
from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.methods.base import Task
from napari_edgerefine.refinement.methods.level_set import first_functions
from napari_edgerefine.refinement.methods.level_set.bending import BendingPrior
from napari_edgerefine.refinement.methods.level_set.linear import MomentumSteps
from napari_edgerefine.refinement.methods.level_set.model import MultiphaseLevelSet
from napari_edgerefine.refinement.phases.interfaces import phase_labels

STEPS, ROUNDS = 20, 3
#: In voxels: the smoothing under which the control is cut.
SMOOTHING = 0.8
#: In widths of an edge: how far a phase's value is averaged.
REACH = 3.0
#: Where a phase has a smaller share of interior than this nearby, it has its overall value.
SCARCE = 0.12
#: A phase is quiet if it scatters by this share of the way to its outline. It is smoothed over
#: these widths, in voxels, until it is.
QUIET, GRAIN_WIDTHS = 0.2, (1.0, 1.5, 2.5, 4.0, 6.0)


def model_of(
    task: Task, control: torch.Tensor, smoothness: float, perimeter: float
) -> tuple[MultiphaseLevelSet, tuple[float, ...]]:
    """The model, and the feature size of each interface."""
    objective, values = task.objective, task.value_tensor()
    functions = _local_cut(control, task)
    sizes = task.feature_sizes or first_functions.feature_sizes(functions, objective.scales)
    free = {
        phase: first_functions.interior(control, functions, phase, value)
        for phase, value in enumerate(values)
    }
    priors = [BendingPrior(size, smoothness, objective.sides) for size in sizes]
    model = MultiphaseLevelSet.under_bending(
        objective, functions, values, 0 * values, free, perimeter, priors
    )
    return model, sizes


def fit_steps(model: MultiphaseLevelSet, steps: int | None, stage: str) -> Job[float]:
    """The control's total variation holds within the phases, and a step between them is free."""
    solver = MomentumSteps(model, interior=model.objective.tv)
    return descend(solver, model.objective.misfit, steps or STEPS, stage)


def _local_cut(field: torch.Tensor, task: Task) -> torch.Tensor:
    """Level functions between −1 and 1, from the task's thresholds on."""
    values, sides = task.values, task.objective.sides
    soft = softened(field, [SMOOTHING / side for side in sides])
    edges = edge_widths(soft, SMOOTHING, sides).tolist()
    halves = [(high - low) / 2 for low, high in pairwise(values)]
    cuts = [(low + high) / 2 for low, high in pairwise(values)]
    functions = torch.stack([soft - threshold for threshold in task.thresholds])
    for done in range(ROUNDS + 1):
        if done:
            levelled = _levelled(soft, phase_labels(functions), values, edges)
            functions = plateaus.level_functions(levelled, values, cuts, edges)
        for function, half in zip(functions, halves, strict=True):
            _drop_grains(function.div_(half), sides)
    return functions.clamp_(-1, 1)


def _drop_grains(function: torch.Tensor, sides: tuple[float, ...]) -> None:
    """Remove the pieces that vanish when the phase around them is smoothed until it is quiet."""
    for sign in (1, -1):
        smooth, pieces = function * sign, function * sign > 0
        for width in GRAIN_WIDTHS:
            host = sample(smooth, ~pieces)
            if not len(host) or centre_and_scatter(host)[1] < QUIET:
                break
            smooth = softened(function * sign, [width / side for side in sides])
        function.masked_fill_(pieces & ~touching(pieces, smooth > 0), -sign / 2)


def _levelled(
    soft: torch.Tensor, labels: torch.Tensor, values: tuple[float, ...], edges: list[float]
) -> torch.Tensor:
    """The field with each phase's local value mapped to its overall one."""
    reach, nearby = [REACH * edge for edge in edges], []
    for phase, value in enumerate(values):
        interior = softened((labels == phase).float(), edges).square_().square_()
        nearby.append(local_mean(soft - value, interior, reach, SCARCE).add_(value))
    levelled = torch.full_like(soft, values[0])
    for step, (low, high) in enumerate(pairwise(nearby)):
        rise = values[step + 1] - values[step]
        share = (soft - low).div_((high - low).clamp_(min=rise / 4))
        # Beyond the outer phases it keeps its scatter, by which grains are judged.
        least, most = 0 if step else -math.inf, 1 if step < len(values) - 2 else math.inf
        levelled.add_(share.clamp_(least, most), alpha=rise)
    return levelled
