"""The level set on a textured image, which starts from the image's sketch and stays tied to it.

Its prior is a Gaussian process with the spectrum of the sketch's own distance function, so large
round objects get smooth outlines and fine structure keeps its detail. The constants were tuned on
binned micro-CT images, back-projections and nuclei; each can be doubled or halved for a few per
cent of the error.
"""

from __future__ import annotations

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import VOXEL_RAMP, scaled, slope
from napari_edgerefine.fitting.priors import REFRESH
from napari_edgerefine.fitting.solvers.descent import Momentum, descend
from napari_edgerefine.imaging.filters import local_maximum
from napari_edgerefine.imaging.survey import Sketch
from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.methods.base import Candidate, Task
from napari_edgerefine.refinement.methods.level_set.first_functions import feature_sizes
from napari_edgerefine.refinement.methods.level_set.model import Rendering, ramp_scales, render
from napari_edgerefine.refinement.phases.interfaces import (
    confined,
    phase_labels,
    phase_shares,
    voxel_distances,
    without_sheaths,
)

STEPS = 8
#: In voxels. A wide ramp stands for the doubt about where an interface lies.
RAMP = 2.6
#: The cost of moving φ from the sketch by one voxel, per voxel. It stops texture opening holes.
TIE = 0.4
#: The sketch's spectrum still holds the noise on its outlines, the more the larger its features
#: are. So the prior is multiplied by their size over this one, within limits.
PLAIN_SIZE, WEAKEST, LARGEST_SIZE = 4.0, 0.7, 30.0
#: Interfaces that take up less of the field than this are given the spectrum of so many.
RAREST = 0.02
#: In voxels: the priors account for no larger shift of all interfaces than this.
MOST_SHIFT = 0.1
#: The squared slope of the ramp, averaged over the voxels that it moves.
_SQUARED_SLOPE = 24 / 35 * (1.5 / RAMP) ** 2


def sharpen(
    task: Task,
    sketch: Sketch,
    smoothness: float,
    perimeter: float,
    steps: int | None,
    *,
    point: bool,
) -> Job[Candidate]:
    objective = task.objective
    sizes = task.feature_sizes or feature_sizes(
        2 * sketch.functions, objective.scales, LARGEST_SIZE
    )
    solver = ProximalSteps(task, sketch, sizes, smoothness, perimeter)
    yield from descend(solver, objective.misfit, steps or STEPS, "Sharpening")
    functions = solver.functions.value
    del solver
    functions = functions - _shrinkage(task, _drawn(task, functions).field)
    drawn = _drawn(task, functions, point=point)
    if len(functions) > 1:
        functions = voxel_distances(functions, len(objective.shape))
    functions = confined(without_sheaths(functions), objective.support)
    labels, shares = phase_labels(functions), phase_shares(drawn.steps)
    return Candidate(drawn.field, labels, task.value_tensor(), shares, functions, 1.0, sizes)


class ProximalSteps:
    """FISTA on φ: a step along the data's gradient, then the priors solved exactly in the DCT."""

    warm_up = 0.0
    uses_autograd = False

    def __init__(
        self,
        task: Task,
        sketch: Sketch,
        sizes: tuple[float, ...],
        smoothness: float,
        perimeter: float,
    ) -> None:
        self._task, self._dct, objective = task, sketch.spectra.dct, task.objective
        self._variation, self._calls = objective.variation(perimeter), 0
        values = task.value_tensor()
        jumps = (values[-1] - values[:-1]).view(-1, *(1,) * len(objective.shape))
        self._lipschitz = _SQUARED_SLOPE * jumps**2 * objective.lipschitz
        self._lipschitz += _SQUARED_SLOPE * self._variation.lipschitz()
        starts, priors = [], []
        for function, size in zip(sketch.functions, sizes, strict=True):
            starts.append(_distances(function, objective.sides).div_(size).tanh_().mul_(size))
            rarity = min(float((starts[-1].abs() < 1).float().mean()) / RAREST, 1.0)
            strength = smoothness * rarity * max(size / PLAIN_SIZE, WEAKEST) + 1e-9
            power = sketch.spectra.power(sketch.spectra.analyse(starts[-1]))
            priors.append(sketch.spectra.spread(strength / power))
            priors[-1].view(-1)[0] = 0.0
        self._filters = torch.stack(priors).add_(self._lipschitz + TIE).reciprocal_()
        self._start = torch.stack(starts)
        self.functions = Momentum(self._start)

    def render(self, fraction: float) -> torch.Tensor:
        functions = self.functions
        if self._calls % REFRESH == 0:  # Back to unit slope at the interfaces.
            self._scales = functions.ahead  # Frees the old one's memory first.
            self._scales, mean = ramp_scales(functions.ahead, RAMP)
            factor = mean.rsqrt()
            functions.value = scaled(functions.value, factor)
            functions.ahead = scaled(functions.ahead, factor)
            self._scales /= factor
        self._calls += 1
        ramps, support = scaled(functions.ahead, self._scales), self._task.objective.support
        self._drawn = render(ramps, list(self._task.value_tensor()), support)
        return self._drawn.field

    def update(self, gradient: torch.Tensor) -> None:
        drawn = self._drawn
        del self._drawn
        self._variation.add_gradient(drawn.field, gradient)
        self._task.objective.add_penalty_gradient(drawn.field, gradient)
        for _ in drawn.pullback(gradient):
            pass
        target = drawn.bands.mul_(-6 / RAMP).addcmul_(self.functions.ahead, self._lipschitz)
        del drawn
        self.functions.advance(
            self._dct.filtered(target.add_(self._start, alpha=TIE), self._filters)
        )

    def result(self) -> torch.Tensor:
        return _drawn(self._task, self.functions.value).field


def _drawn(task: Task, functions: torch.Tensor, *, point: bool = False) -> Rendering:
    if point:
        ramps = functions.gt(0).float().sub_(0.5)
    else:
        ramps = slope(functions, (VOXEL_RAMP,) * (functions.ndim - 1)).clamp_(min=0.02)
        torch.div(functions, ramps, out=ramps)
    return render(ramps, list(task.value_tensor()), task.objective.support)


def _shrinkage(task: Task, field: torch.Tensor) -> torch.Tensor:
    """The priors wear the rarer phase away. One Newton step on the data alone, for a shift of all
    interfaces together, gives its volume back."""
    misfit = task.objective.misfit
    moved = misfit.noise.whiten(misfit.ideal(slope(field, (1.0,) * field.ndim)))
    shift = misfit.whitened(field).mul_(moved).sum() / moved.square_().sum().clamp(min=1e-12)
    return shift.clamp(-MOST_SHIFT, MOST_SHIFT)


def _distances(function: torch.Tensor, sides: tuple[float, ...]) -> torch.Tensor:
    """About the signed distance to the zero set, which stays exactly where it is."""
    from scipy import ndimage

    inside, around = function > 0, (1,) * function.ndim
    rim = local_maximum(inside, around) & local_maximum(~inside, around)
    if not rim.any():
        return function.sign() * 1e3
    steepness = slope(function, tuple(1 / side for side in sides))[rim].square().mean().sqrt()
    # SciPy's own distances would take sixty bytes per voxel.
    nearest = ndimage.distance_transform_edt(~rim.cpu().numpy(), sides, False, True)
    squares = torch.zeros(function.shape, device="cpu")
    for axis, (places, side) in enumerate(zip(torch.from_numpy(nearest), sides, strict=True)):
        own = torch.arange(places.shape[axis], dtype=places.dtype, device="cpu")
        places.movedim(axis, -1).sub_(own)
        squares.add_(places.float().square_(), alpha=side**2)
    beyond = squares.sqrt_().to(function.device)
    return beyond.copysign_(function).addcdiv_(function, steepness)
