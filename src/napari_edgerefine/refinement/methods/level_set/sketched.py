"""The level set on a textured image, which starts from the image's sketch and stays tied to it.

Its prior is a Gaussian process with the spectrum of the sketch's own distance function, so large
round objects get smooth outlines and fine structure keeps its detail. The constants were tuned on
binned micro-CT images, back-projections and nuclei; each can be doubled or halved for a few per
cent of the error.
"""

from __future__ import annotations

import math

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.fitting.solvers.descent import descend
from napari_edgerefine.imaging.filters import local_maximum
from napari_edgerefine.imaging.survey import Sketch
from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.methods.base import Task
from napari_edgerefine.refinement.methods.level_set.first_functions import feature_size
from napari_edgerefine.refinement.methods.level_set.linear import MomentumSteps
from napari_edgerefine.refinement.methods.level_set.model import MultiphaseLevelSet
from napari_edgerefine.refinement.phases.interfaces import FINAL_RAMP

STEPS = 14
#: In voxels. A wide ramp stands for the doubt about where an interface lies.
RAMP = 2.3
#: The cost of moving φ from the sketch by one voxel, per voxel. It stops texture opening holes.
TIE = 0.4
#: The sketch's spectrum still holds the noise on its outlines, the more the larger its features
#: are. So the prior is multiplied by their size over this one, within limits.
PLAIN_SIZE, WEAKEST, LARGEST_SIZE = 5.0, 0.7, 30.0
#: Interfaces that take up less of the field than this are given the spectrum of so many.
RAREST = 0.02
#: In voxels: the priors account for no larger shift of all interfaces than this.
MOST_SHIFT = 0.1


def model_of(
    task: Task, sketch: Sketch, smoothness: float, perimeter: float
) -> tuple[MultiphaseLevelSet, tuple[float, ...]]:
    """The model, and the feature size of each interface."""
    objective, spectra = task.objective, sketch.spectra
    found = (max(feature_size(each * 2, objective.scales), 1.0) for each in sketch.functions)
    sizes = task.feature_sizes or tuple(1 / math.hypot(1 / n, 1 / LARGEST_SIZE) for n in found)
    modes, priors = [], []
    for function, size in zip(sketch.functions, sizes, strict=True):
        distances = _distances(function, objective.sides).div_(size).tanh_().mul_(size)
        modes.append(spectra.analyse(distances))
        rarity = min(float((distances.abs_() < 1).float().mean()) / RAREST, 1.0)
        strength = smoothness * rarity * max(size / PLAIN_SIZE, WEAKEST) + 1e-9
        priors.append(spectra.spread(strength / spectra.power(modes[-1])))
        priors[-1].view(-1)[0] = 0.0
    start, prior, values = torch.stack(modes), torch.stack(priors).add_(TIE), task.value_tensor()
    centre = start * TIE / prior
    model = MultiphaseLevelSet(
        objective, spectra.dct, start, prior, values, 0 * values, {}, perimeter, centre, RAMP
    )
    model.width = FINAL_RAMP
    return model, sizes


def fit_steps(model: MultiphaseLevelSet, steps: int | None, stage: str) -> Job[float]:
    best = yield from descend(MomentumSteps(model), model.objective.misfit, steps or STEPS, stage)
    _unshrink(model)
    return best


def _unshrink(model: MultiphaseLevelSet) -> None:
    """The priors wear the rarer phase away. One Newton step on the data alone, for a shift of all
    interfaces together, gives its volume back."""
    field, misfit = model.rendering().field, model.objective.misfit
    moved = slope(field, (1.0,) * field.ndim)
    curvature = (misfit.gauss_newton(field)(moved.clone()) * moved).sum().clamp(min=1e-12)
    shift = (misfit.gradient(field) * moved).sum().div(curvature).clamp(-MOST_SHIFT, MOST_SHIFT)
    model.modes = model.modes - shift * model.dct.analyse(torch.ones_like(field)[None])


def _distances(function: torch.Tensor, sides: tuple[float, ...]) -> torch.Tensor:
    """About the signed distance to the zero set, which stays exactly where it is."""
    from scipy import ndimage

    inside, around = function > 0, (1,) * function.ndim
    rim = local_maximum(inside, around) & local_maximum(~inside, around)
    if not rim.any():
        return function.sign() * 1e3
    steepness = slope(function, tuple(1 / side for side in sides))[rim].square().mean().sqrt()
    beyond = ndimage.distance_transform_edt(~rim.cpu().numpy(), sides).astype(np.float32)
    return torch.from_numpy(beyond).to(function).copysign_(function).add_(function / steepness)
