"""The multiphase level set: from unknowns to a field, and a field's gradient back to them.

`render` and `ramp_scales` are differentiable, so they serve both solvers. `LevelSet` has the
formulas.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from napari_edgerefine.buffers import room
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.dct import DCT
from napari_edgerefine.fitting.grids import scaled, slope, smoothstep
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.refinement.methods.base import Candidate
from napari_edgerefine.refinement.methods.level_set.bending import BendingPrior
from napari_edgerefine.refinement.methods.tuning import FLATTEST, KEEP
from napari_edgerefine.refinement.phases.interfaces import (
    confined,
    phase_labels,
    phase_shares,
    voxel_distances,
    without_sheaths,
)

#: The width of `H` in voxels: a little more than the final ramp, so as not to pin interfaces.
RAMP = 1.5


@dataclass
class Rendering:
    """`steps` are the `H_j`, and `bands` a sixth of their slopes.

    `layers[j]` is the field that there would be if no phase below `j` existed.
    """

    phases: Sequence[torch.Tensor]
    steps: torch.Tensor
    bands: torch.Tensor
    layers: list[torch.Tensor]
    support: torch.Tensor | None

    @property
    def field(self) -> torch.Tensor:
        return self.layers[0]

    def presence(self, phase: int) -> torch.Tensor:
        """The share of each voxel that a phase takes up."""
        present = self.steps[:phase].prod(0)
        if phase < len(self.steps):
            present.addcmul_(present, self.steps[phase], value=-1)
        return present

    def pullback(self, gradient: torch.Tensor) -> Iterator[torch.Tensor]:
        """Yields the gradient of each `V_j` per voxel, and uses up `gradient` and the field.

        Afterwards `bands` holds a sixth of the gradient of the ramps.
        """
        del self.layers[0]
        if self.support is not None:
            self.bands[0] *= self.support
        for step, band, above, value in zip(
            self.steps, self.bands, self.layers, self.phases, strict=False
        ):
            band.mul_(above - value).mul_(gradient)
            inner = torch.mul(gradient, step, out=room(step.shape, step))
            yield gradient.sub_(inner)
            gradient = inner
        yield gradient


def render(
    ramps: torch.Tensor, phases: Sequence[torch.Tensor], support: torch.Tensor | None
) -> Rendering:
    """`ramps` are distances to the interfaces over the width of `H`, and are overwritten."""
    steps, bands = smoothstep(ramps)
    if support is not None:
        steps[0] *= support
    layers = [phases[-1]]
    for step, phase in zip(list(steps)[::-1], phases[-2::-1], strict=True):
        layers.insert(0, scaled(step, layers[0] - phase).add_(phase))
    return Rendering(phases, steps, bands, layers, support)


def ramp_scales(functions: torch.Tensor, ramp: float = RAMP) -> tuple[torch.Tensor, torch.Tensor]:
    """The factor from each φ to its ramp, and the mean squared slope of φ at its interface."""
    axes = tuple(range(1, functions.ndim))
    slopes = slope(functions, (1.0,) * len(axes))
    band = torch.div(functions, slopes, out=room(slopes.shape, slopes))
    band = band.abs_().clamp_(max=RAMP).neg_().add_(RAMP)
    squares = torch.square(slopes, out=room(slopes.shape, slopes))
    del slopes
    total = torch.mul(band, squares, out=room(band.shape, band)).sum(axes, keepdim=True)
    # A function that has lost its interface gets a mean of one.
    mean = (total + 1e-3) / (band.sum(axes, keepdim=True) + 1e-3)
    del band
    widths = torch.add(squares, mean, alpha=FLATTEST**2, out=room(squares.shape, squares))
    return widths.mul_(ramp**2 / (1 + FLATTEST**2)).rsqrt_(), mean


@dataclass
class MultiphaseLevelSet:
    """The unknowns, which a solver replaces with better ones, and their priors.

    `modes` are the cosine coefficients of the φ_j, with the energy `½ Σ prior · modes²` at unit
    slope. `free` holds a field for each free phase, and `perimeter` weighs the total variation.
    """

    objective: Objective
    dct: DCT
    modes: torch.Tensor
    prior: torch.Tensor
    values: torch.Tensor
    learned: torch.Tensor
    free: dict[int, torch.Tensor]
    perimeter: float
    #: In voxels: the width of `H` in the drawing, if that is not the fit's.
    width: float | None = None
    #: If set, a free phase has one value for all voxels with the same number here.
    owners: torch.Tensor | None = None

    @classmethod
    def under_bending(
        cls,
        objective: Objective,
        functions: torch.Tensor,
        values: torch.Tensor,
        learned: torch.Tensor,
        free: dict[int, torch.Tensor],
        perimeter: float,
        priors: list[BendingPrior],
    ) -> MultiphaseLevelSet:
        felt = KEEP * objective.noise_gradient**2
        highest = max(prior.wavenumber_costing(felt) for prior in priors)
        dct = DCT(objective.shape, objective.sides, highest, values.device)
        costs = torch.stack([prior.cost(dct.squared_wavenumbers) for prior in priors])
        modes = dct.analyse(functions) / (1 + 0.05 * dct.squared_wavenumbers)
        return cls(objective, dct, modes, costs, values, learned, free, perimeter)

    def phases(self, values: torch.Tensor, free: dict[int, torch.Tensor]) -> list[torch.Tensor]:
        return [free.get(phase, value) for phase, value in enumerate(values)]

    def low_pass(self) -> torch.Tensor:
        """Roughly how the data's curvature falls off with the wavenumber of a change in φ."""
        return 1 / (1 + 1.4 * self.dct.squared_wavenumbers) + 0.06

    def rendering(self) -> Rendering:
        functions = self.dct.synthesise(self.modes)
        if self.width is None:
            ramps = functions.mul_(ramp_scales(functions)[0])
        else:
            ramps = voxel_distances(functions, functions.ndim - 1).div_(self.width)
        return render(ramps, self.phases(self.values, self.free), self.objective.support)

    def candidate(self, best_chi: float, sizes: tuple[float, ...], *, point: bool) -> Candidate:
        """The answer, in which a free phase has its mean as its value."""
        functions = voxel_distances(self.dct.synthesise(self.modes), len(self.objective.shape))
        functions = confined(without_sheaths(functions), self.objective.support)
        labels = phase_labels(functions)
        if point:
            drawn = render(functions.gt(0).float() - 0.5, self.phases(self.values, self.free), None)
        else:
            drawn = self.rendering()
        field, steps, values = drawn.field, drawn.steps, self.values.clone()
        del drawn
        for phase, free in self.free.items():
            members = labels == phase
            mean = (free * members).sum() / members.sum()
            values[phase] = torch.where(members.any(), mean, values[phase])
        return Candidate(field, labels, values, phase_shares(steps), functions, best_chi, sizes)
