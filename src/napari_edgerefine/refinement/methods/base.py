"""What every method is given, and what it returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.solvers.fista import continue_fit, step_budget
from napari_edgerefine.imaging.survey import Sketch
from napari_edgerefine.options import Options, option
from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.phases.choice import Mode
from napari_edgerefine.refinement.phases.interfaces import confined, phase_labels, phase_shares


@dataclass(frozen=True)
class Task:
    """A smooth field and its phases in working units, in which the phases span a length of one."""

    objective: Objective
    smooth: torch.Tensor
    values: tuple[float, ...]
    thresholds: tuple[float, ...]
    fit_tolerance: float
    #: Set where the phase values and feature sizes were learned elsewhere and must be kept.
    feature_sizes: tuple[float, ...] | None = None
    #: Set for an image whose phases are not uniform. The objective is then on its levelled form.
    sketch: Sketch | None = None
    #: From the user's labels: positive in the upper phase, and in size each voxel's nearest object.
    drawn: torch.Tensor | None = None
    #: True for a scan whose views show that its phases are not uniform.
    varying: bool = False

    @property
    def freed(self) -> tuple[int, ...]:
        """The phases that vary if any does. Behind an image's objects there is no light to vary."""
        first = self.objective.misfit.operator.point_spread() is not None
        return tuple(range(first, len(self.values)))

    def value_tensor(self) -> torch.Tensor:
        return self.smooth.new_tensor(self.values)

    def continued(self, steps: int, stage: str) -> Job[tuple[torch.Tensor, float]]:
        """The control and its best χ. It is fitted once, as a level set may start from it too."""
        if self.sketch is not None:  # The best linear fit, which knows nothing of edges.
            return self.sketch.estimate, self.objective.misfit.chi(self.sketch.estimate)
        if steps not in self._continued:
            model, best = yield from continue_fit(self.objective, self.smooth, steps, stage)
            self._continued[steps] = model.result(), best
        return self._continued[steps]

    @cached_property
    def _continued(self) -> dict[int, tuple[torch.Tensor, float]]:
        return {}

    def penalty_budget(self) -> float:
        """The energy that an added penalty may have at the smooth field.

        A descent from a converged fit can raise the misfit by no more than this, which is what
        the fit rule tolerates. A fit that stopped early counts as if it were at the noise floor.
        """
        misfit = self.objective.misfit
        floor = min(misfit.chi(self.smooth), 1.0) ** 2 * misfit.count / 2
        return (self.fit_tolerance**2 - 1) * floor


@dataclass(frozen=True)
class Candidate:
    """A method's answer in working units.

    `shares` and `functions` stack a field per phase and per interface; see `phases.interfaces`.
    `best_chi` is the method's best fit while it was still soft.
    """

    field: torch.Tensor
    labels: torch.Tensor
    values: torch.Tensor
    shares: torch.Tensor
    functions: torch.Tensor
    best_chi: float
    #: The level set's length scale per interface, in units of the smallest voxel side.
    feature_sizes: tuple[float, ...] = ()

    def within(self, region: Array | None) -> Candidate:
        """With the lowest phase outside `region`. The field stays, as nearby data need it."""
        if region is None:
            return self
        inside = torch.from_numpy(region).to(self.field.device)
        self.shares.mul_(inside)[0].add_(~inside)
        return replace(
            self, labels=self.labels * inside, functions=confined(self.functions, inside)
        )


def nearest_phases(field: torch.Tensor, values: torch.Tensor, best_chi: float) -> Candidate:
    """A continuous field, in which a value between those of two phases is a mix of them."""
    pairs = pairwise(values)
    steps = torch.stack([(field - low) / (high - low).clamp(min=1e-6) for low, high in pairs])
    functions = steps.clamp_(0, 1) - 0.5
    return Candidate(
        field, phase_labels(functions), values, phase_shares(steps), functions, best_chi
    )


@dataclass(frozen=True, kw_only=True)
class Method(Options, ABC):
    key: ClassVar[str]
    title: ClassVar[str]

    steps: int | None = option(
        None,
        "The most steps per stage. Left automatic, it follows from how ill-posed the problem is.",
        label="Steps",
        minimum=1,
        maximum=100_000,
        rare=True,
    )

    @abstractmethod
    def sharpen(self, task: Task) -> Job[Candidate]: ...

    @property
    def hides_false_prior(self) -> bool:
        """Whether the field can leave a white residual even for an object without edges."""
        return True

    @property
    def takes_sketch(self) -> bool:
        """Whether the method leaves it to the calibration to model phases that are not uniform."""
        return False

    def chosen(self) -> dict[str, Any]:
        """The settings that take effect, as plain JSON types."""
        names = (entry.name for entry in fields(self) if entry.name not in self.unused())
        return {name: np.asarray(getattr(self, name)).tolist() for name in names}

    def pilot(self) -> Method:
        """What to try a model with. A prior that the user has stiffened would fault any model."""
        return self

    def budget(self, task: Task) -> int:
        return self.steps or step_budget(task.objective)

    def check_phases(self, count: int) -> None:
        """Refuse settings that name a phase which does not exist."""

    def mode(self, phase: int) -> Mode:
        """How this method treats a phase's value."""
        return "fixed"


@dataclass(frozen=True, kw_only=True)
class PhaseMethod(Method):
    """A method that learns the phase values, apart from those in `fixed_phases`."""

    fixed_phases: tuple[int, ...] = ()

    def check_phases(self, count: int) -> None:
        check_indices("fixed_phases", self.fixed_phases, count)

    def mode(self, phase: int) -> Mode:
        return "fixed" if phase in self.fixed_phases else "learned"

    def learned(self, task: Task) -> torch.Tensor:
        """One for each phase whose value is learned, zero for the others."""
        phases = range(len(task.values))
        fixed = self.fixed_phases if task.feature_sizes is None else phases
        return task.smooth.new_tensor([phase not in fixed for phase in phases])


def check_indices(name: str, phases: tuple[int, ...], count: int) -> None:
    if not isinstance(phases, tuple | list) or any(phase not in range(count) for phase in phases):
        raise InputError(
            f"{name} is {phases!r}; give a tuple of phase numbers from 0 to {count - 1}."
        )


def require_method(method: object) -> None:
    if not isinstance(method, Method):
        raise InputError(f"The method is {method!r}; give a settings object such as LevelSet().")
