"""The held-out check: who predicts measurements that neither fit has seen?"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.fidelity import DataFidelity
from napari_edgerefine.fitting.solvers.fista import smooth_fit
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement.methods.base import Method, Task
from napari_edgerefine.refinement.methods.control import Continue
from napari_edgerefine.refinement.verdict.evidence import HeldOut

#: Larger problems are refitted on a coarser grid.
MOST_VOXELS = 150_000
#: Errors of neighbouring entries go together, so the scatter is taken between this many regions.
REGIONS = 40
STAGE = "Checking on held-out data"


@dataclass(frozen=True)
class Trial:
    """A task without some measurements, and the control's errors on those."""

    task: Task
    test: DataFidelity
    control_errors: torch.Tensor

    def judge(self, method: Method) -> Job[HeldOut]:
        candidate = yield from portion(method.sharpen(self.task), 0, 1, STAGE, shown=False)
        errors = _errors(self.task, self.test, candidate.field)
        pairs = torch.stack([self.control_errors, errors])
        regions = pairs.tensor_split(min(REGIONS, len(errors)), dim=1)
        # Half a noise variance keeps regions that both predict almost exactly from counting.
        control, refined = torch.stack([region.mean(1) + 0.5 for region in regions]).log().T
        gains = control - refined
        totals = float(errors.sum()), float(self.control_errors.sum())
        return HeldOut(len(errors), *totals, float(gains.sum()), float(gains.var()) * len(gains))


def prepare_trial(task: Task, steps: int | None) -> Job[Trial | None]:
    """Hide what suits the physics, and start again from a flat field.

    A start that had seen the hidden entries would hand them to the control, which keeps whatever
    the remaining data leave open. Returns None where too little can be hidden.
    """
    whole = task.objective
    pattern = np.broadcast_to(whole.misfit.operator.held_out(), whole.misfit.data.shape)
    hidden = torch.from_numpy(pattern.copy()).to(task.smooth.device)
    seen, unseen = whole.without(hidden), whole.without(~hidden)
    if min(seen.misfit.count, unseen.misfit.count) < 8:
        return None
    (small, factors), (test, test_factors) = seen.reduced(MOST_VOXELS), unseen.reduced(MOST_VOXELS)
    if factors == test_factors and test.misfit.count >= 8:
        seen, unseen = small, test
    flat = torch.full_like(seen.anchor, float(task.smooth.mean()))
    start = yield from portion(smooth_fit(seen, flat, STAGE), 0.0, 0.5, shown=False)
    sizes = task.feature_sizes and tuple(
        size * max(seen.shape) / max(whole.shape) for size in task.feature_sizes
    )
    blind = replace(task, objective=seen, smooth=start, feature_sizes=sizes)
    job = blind.continued(Continue(steps=steps).budget(blind), STAGE)
    control, _ = yield from portion(job, 0.5, 1.0, shown=False)
    # Going on from the start can overfit, and then the start is the control to beat.
    errors = [_errors(blind, unseen.misfit, field) for field in (control, start)]
    return Trial(blind, unseen.misfit, min(errors, key=lambda each: float(each.sum())))


def _errors(task: Task, test: DataFidelity, field: torch.Tensor) -> torch.Tensor:
    whitened = test.noise.whiten(task.objective.misfit.prediction(field).sub_(test.data))
    return whitened.square_()[test.noise.weight > 0]
