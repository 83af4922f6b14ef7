"""The regular level set: smooth functions whose zero sets are the interfaces.

With `H_j` the share of each voxel on the positive side of `φ_j`, and `V_j` a value or a free field,

    x = V₀ + H₁ · (V₁ − V₀ + H₂ · (V₂ − V₁ + …)),

so any two phases can meet. Each `φ_j` has the prior of a Gaussian process and a slope of one per
voxel at its interface, which makes that prior a cost of bending rather than of area.
"""

from __future__ import annotations

import math

from napari_edgerefine.buffers import room
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.dct import DCT
from napari_edgerefine.fitting.grids import scaled, slope, smoothstep
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.priors import REFRESH, TotalVariation
from napari_edgerefine.fitting.solvers.descent import Damper, Momentum
from napari_edgerefine.operators.base import Pullback
from napari_edgerefine.refinement.methods.level_set.bending import BendingPrior
from napari_edgerefine.refinement.methods.level_set.functions import (
    FINAL_RAMP,
    phase_labels,
    voxel_distances,
)

#: A little wider than the final ramp, so as not to pin interfaces to the grid.
RAMP = 1.5
#: Where φ is flatter than this it is not steepened further, so new regions can still open there.
FLATTEST = 0.62
INERTIA = 0.91
#: Step sizes, as shares of the inverse curvature.
STEP, VALUE_STEP, FREE_STEP = 0.7, 0.23, 0.7
POWER_ITERATIONS = 6
#: Modes are left out once they cost this share of the data's curvature at a single voxel.
KEEP = 0.4
#: Total variation within a free phase, over that of the whole field. It makes an interface the
#: cheaper place for a jump.
INTERIOR = 0.3


class MultiphaseLevelSet:
    warm_up = 0.0
    uses_autograd = False

    def __init__(
        self,
        objective: Objective,
        functions: torch.Tensor,
        values: torch.Tensor,
        learned: torch.Tensor,
        free: dict[int, torch.Tensor],
        variation: TotalVariation,
        priors: list[BendingPrior],
        blur: float,
    ) -> None:
        self._objective, self._variation, self._blur = objective, variation, blur
        self._learned = learned
        self.values = Momentum(values, INERTIA)
        self._free = {phase: Momentum(field, 0.95) for phase, field in free.items()}
        self._interiors = {
            phase: objective.variation(INTERIOR * variation.weight) for phase in free
        }
        self._unit = (1.0,) * len(objective.shape)
        felt = KEEP * objective.noise_gradient**2
        highest = max(prior.wavenumber_costing(felt) for prior in priors)
        self._dct = DCT(objective.shape, objective.sides, highest, values.device)
        squared = self._dct.squared_wavenumbers
        self._prior = torch.stack([prior.cost(squared) for prior in priors])
        first = self._dct.analyse(functions) / (1 + 0.05 * squared)
        self._modes = Momentum(first, INERTIA)
        self._calls = 0
        self._mode_damper, self._value_damper = Damper(), Damper()

    def render(self, fraction: float) -> torch.Tensor:
        functions = self._dct.synthesise(self._modes.ahead)
        if self._calls % REFRESH == 0:
            self._normalise(functions)
        self._calls += 1
        self._shares, self._bands = smoothstep(functions.mul_(self._steepness))
        self._phases = self._phase_values(ahead=True)
        self._layers = self._compose(self._shares, self._phases)
        return self._layers[0]

    def update(self, gradient: torch.Tensor) -> None:
        self._variation.add_gradient(self._layers[0], gradient)
        self._objective.add_penalty_gradient(self._layers[0], gradient)
        del self._layers[0]
        pulls = []
        for phase, (share, band) in enumerate(zip(self._shares, self._bands, strict=True)):
            band.mul_(self._layers[phase] - self._phases[phase]).mul_(gradient)
            inner = torch.mul(gradient, share, out=room(share.shape, share))
            pulls.append(self._pull(phase, gradient.sub_(inner)))
            gradient = inner
        pulls.append(self._pull(len(self._shares), gradient))
        moves = self._value_damper.step(torch.stack(pulls)[None], self._value_steps)[0]
        moved = self.values.ahead - moves.clamp_(-0.02, 0.02)
        self.values.advance(moved.clamp_(*self._objective.misfit.bounds))
        force = self._dct.analyse(self._bands).mul_(6 / RAMP)
        force.addcmul_(self._prior, self._modes.ahead)
        self._modes.advance(self._modes.ahead - self._mode_damper.step(force, self._steps))
        del self._shares, self._bands, self._layers

    def scale_priors(self, factor: float) -> None:
        """Multiply the priors on the interfaces."""
        self._prior *= factor
        self._steps = 1 / (self._data_curvature + self._prior)
        self._variation = self._objective.variation(self._variation.weight * factor)

    def result(self) -> torch.Tensor:
        functions = self._dct.synthesise(self._modes.value)
        if self._free:  # A free field has adapted to the descent's own ramp.
            functions *= self._steepness
        else:
            functions = voxel_distances(functions, len(self._unit)).div_(FINAL_RAMP * self._blur)
        return self._compose(smoothstep(functions)[0], self._phase_values(ahead=False))[0]

    def drawing(self, *, point: bool) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The field, its labels and the phase values, with a free phase's mean as its value."""
        distances = voxel_distances(self._dct.synthesise(self._modes.value), len(self._unit))
        labels = self._objective.confine(phase_labels(distances), 0)
        del distances
        if point:
            shares = torch.stack([labels > phase for phase in range(len(self._prior))]).float()
            field = self._compose(shares, self._phase_values(ahead=False))[0]
        else:
            field = self.result()
        values = self.values.value.clone()
        for phase, free in self._free.items():
            members = labels == phase
            mean = (free.value * members).sum() / members.sum()
            values[phase] = torch.where(members.any(), mean, values[phase])
        return field, labels, values

    def _phase_values(self, *, ahead: bool) -> list[torch.Tensor]:
        values = list(self.values.ahead if ahead else self.values.value)
        for phase, free in self._free.items():
            values[phase] = free.ahead if ahead else free.value
        return values

    def _compose(self, shares: torch.Tensor, phases: list[torch.Tensor]) -> list[torch.Tensor]:
        """For each phase, the field that there would be if no lower phase existed."""
        if self._objective.support is not None:
            shares[0] *= self._objective.support
        layers = [phases[-1]]
        for share, phase in zip(list(shares)[::-1], phases[-2::-1], strict=True):
            layers.insert(0, scaled(share, layers[0] - phase, phase))
        return layers

    def _pull(self, phase: int, gradient: torch.Tensor) -> torch.Tensor:
        """The gradient of a phase's value. A free phase takes its own step instead."""
        if phase not in self._free:
            return gradient.sum()
        free, values = self._free[phase], self.values.value
        self._interiors[phase].add_gradient(free.ahead, gradient)
        # Outside its phase a free field only has to follow its neighbours, and can do so quickly.
        present = self._presence(phase)
        lipschitz = self._objective.lipschitz + self._variation.lipschitz()
        lipschitz = present.clamp_(min=0.2).mul_(lipschitz).add_(self._interiors[phase].lipschitz())
        moved = torch.addcdiv(free.ahead, gradient, lipschitz, value=-FREE_STEP)
        if phase:
            moved.clamp_(min=values[phase - 1])
        if phase < len(values) - 1:
            moved.clamp_(max=values[phase + 1])
        free.advance(moved.clamp_(*self._objective.misfit.bounds))
        return gradient.new_zeros(())

    def _normalise(self, functions: torch.Tensor) -> None:
        """Scale each function to unit slope at its interface, and set the ramp to that slope."""
        self._steepness = functions  # Frees the old one's memory first.
        slopes = slope(functions, self._unit).add_(1e-12)
        band = torch.div(functions, slopes, out=room(slopes.shape, slopes))
        band.abs_().clamp_(max=1.5).sub_(1.5)
        axes = tuple(range(1, functions.ndim))
        size = band.sum(axes, keepdim=True)
        squares = slopes.square_()
        mean = band.mul_(squares).sum(axes, keepdim=True) / size
        mean = torch.where(size < -0.75, mean, 1.0)  # A function may have lost its interface.
        scale = mean.rsqrt()
        functions *= scale
        self._modes.value, self._modes.ahead = self._modes.value * scale, self._modes.ahead * scale
        widths = squares.div_(mean).add_(FLATTEST**2)
        self._steepness = widths.rsqrt_().mul_(math.sqrt(1 + FLATTEST**2) / RAMP)

    def choose_steps(self) -> None:
        """Take step sizes from the curvature of the objective. Call this before the descent."""
        field = self.render(0.0)
        self._variation.refresh(field)
        curvature = self._objective.misfit.gauss_newton(field)
        del field, self._layers[0]
        self._choose_value_steps(curvature)
        for phase, band in enumerate(self._bands):
            # A free phase may have next to no contrast at its rim, and gain it later.
            least = self.values.value.diff()[phase] / 2
            contrast = (self._layers[phase] - self._phases[phase]).abs().clamp(min=least)
            band.mul_(contrast * (6 / RAMP))
            for outer in self._shares[:phase]:
                band.mul_(outer)
        del self._shares, self._layers

        def bend(modes: torch.Tensor) -> torch.Tensor:
            change = self._dct.synthesise(modes).mul_(self._bands).mul_(self._steepness).sum(0)
            response = curvature(change)
            self._variation.add_curvature(change, response)
            del change
            return self._dct.analyse(self._bands * response).mul_(RAMP)

        # Power iteration for the multiple of a generic low-pass that bounds the data's curvature.
        shape = low_pass(self._dct.squared_wavenumbers)
        axes = tuple(range(1, self._prior.ndim))
        least = 1e-4 * self._objective.lipschitz.mean()
        bound = 0.2 * self._objective.lipschitz.mean()
        # Unlike a random start, this one flips with the field.
        probe = self._dct.analyse(self._bands) * (bound * shape + self._prior).rsqrt() / shape
        for done in range(POWER_ITERATIONS):
            root = (bound * shape + self._prior).rsqrt()
            probe = probe / torch.linalg.vector_norm(probe, dim=axes, keepdim=True).clamp(min=1e-30)
            probe = root * bend(root * probe)
            if done > 1:
                gain = torch.linalg.vector_norm(probe, dim=axes, keepdim=True)
                bound = (bound * gain / STEP).clamp(min=least)
        self._data_curvature = bound * shape
        self._steps = 1 / (self._data_curvature + self._prior)
        self._calls = 0
        del self._bands

    def _choose_value_steps(self, curvature: Pullback) -> None:
        masses = []
        for phase in range(len(self._shares) + 1):
            present = self._presence(phase)
            masses.append(curvature(present).mul_(present).sum())
        mass = torch.stack(masses)
        self._value_steps = VALUE_STEP * self._learned / mass.clamp(min=1e-6 * mass.max())

    def _presence(self, phase: int) -> torch.Tensor:
        """The share of each voxel that a phase takes up."""
        present = self._shares[:phase].prod(0)
        if phase < len(self._shares):
            present.addcmul_(present, self._shares[phase], value=-1)
        return present


def low_pass(squared_wavenumbers: torch.Tensor) -> torch.Tensor:
    """Roughly how the data's curvature falls off with the wavenumber of a change in φ."""
    return 1 / (1 + 1.4 * squared_wavenumbers) + 0.06
