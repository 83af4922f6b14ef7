"""From the user's arguments to a task, and from a candidate back to the user's units."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.data.noise_law import NoiseLaw
from napari_edgerefine.fitting.preparation import Instrument, prepare
from napari_edgerefine.memory import estimate_bytes, require_memory
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.calibration.record import Calibration
from napari_edgerefine.refinement.methods.base import Candidate, Method, Task
from napari_edgerefine.refinement.phases.levels import (
    Levels,
    LevelsChoice,
    ThresholdChoice,
    estimate_levels,
)
from napari_edgerefine.refinement.report.notes import Note
from napari_edgerefine.refinement.verdict.acceptance import Acceptance


@dataclass(frozen=True)
class Setup:
    """A task with what is needed to report on it. `noise` is None where it was given.

    `notes` and `hints` are what the calibration has to say, and to advise.
    """

    problem: Problem
    task: Task
    levels: Levels
    noise: NoiseLaw | None
    dtype: np.dtype[np.floating]
    notes: tuple[Note, ...] = ()
    hints: tuple[str, ...] = ()
    _sharpened: list[tuple[Method, Candidate]] = field(default_factory=list)

    def sharpened(self, method: Method) -> Job[Candidate]:
        """The refining stage. Its last result is kept, since calibrating may have run it."""
        if not self._sharpened or self._sharpened[0][0] != method:
            self._sharpened[:] = [(method, (yield from method.sharpen(self.task)))]
        return self._sharpened[0][1]

    def array(self, field: torch.Tensor) -> Array:
        array = self.task.objective.misfit.units.array(field, self.dtype)
        # Rounding on the way back must not cross a bound.
        return (
            array if self.problem.bounds == (None, None) else np.clip(array, *self.problem.bounds)
        )

    def calibration(self, candidate: Candidate) -> Calibration:
        objective = self.task.objective
        units = objective.misfit.units
        nuisances: Any = objective.misfit.fitted_nuisances(candidate.field)
        unmoved = (candidate.values == self.task.value_tensor()).tolist()
        values = tuple(
            units.outside(start if same else learned)
            for start, learned, same in zip(
                self.task.values, candidate.values.tolist(), unmoved, strict=True
            )
        )
        return Calibration(
            Instrument(self.noise, nuisances, objective.tv / units.scale),
            self.levels.thresholds,
            self.levels.values,
            values,
            candidate.feature_sizes,
            self.problem.operator.parameters(),
        )


def set_up(
    problem: Problem,
    smooth: ArrayLike,
    method: Method,
    levels: LevelsChoice | Levels,
    threshold: ThresholdChoice,
    device: str,
    acceptance: Acceptance,
    known: Calibration | None = None,
) -> Setup:
    """Check the arguments and estimate what they leave open, unless that is `known`."""
    if not isinstance(method, Method):
        raise InputError(f"The method is {method!r}; give a settings object such as LevelSet().")
    require_memory(estimate_bytes(problem.operator))
    start = problem.checked_field(smooth, "smooth field")
    if known is not None:
        problem, levels = known.applied_to(problem), Levels(known.start_values, known.thresholds)
    elif not isinstance(levels, Levels):
        levels = estimate_levels(start, levels, threshold)
    if problem.assumes_light:
        problem = _in_units_of(start, levels, problem)
    phases = _within(levels, problem)
    method.check_phases(len(phases.values))
    values = phases.values if known is None else known.values
    objective, noise = prepare(
        problem,
        start,
        (values[0], values[-1]),
        device,
        known=None if known is None else known.instrument,
    )
    inside = objective.misfit.units.inside
    task = Task(
        objective,
        objective.anchor,
        tuple(map(inside, values)),
        tuple(map(inside, phases.thresholds)),
        acceptance.fit_tolerance,
        None if known is None else known.feature_sizes,
    )
    return Setup(problem, task, phases, noise, start.dtype)


def _in_units_of(smooth: Array, levels: Levels, problem: Problem) -> Problem:
    """A smooth field or a given value below the bound assumed from the data overrules it."""
    contrast, dark = levels.values[-1] - levels.values[0], problem.operator.dark_level
    if levels.values[0] < -0.1 * contrast:
        return problem.replace(bounds=(None, None))
    if dark and min(smooth.min(), levels.values[0]) < dark - 1e-3 * min(contrast, dark):
        return problem.replace(bounds=(0.0, None))
    return problem


def _within(levels: Levels, problem: Problem) -> Levels:
    if problem.bounds == (None, None):
        return levels
    values = np.clip(levels.values, *problem.bounds)
    if (np.diff(values) <= 0).any():
        raise InputError(
            f"The phase values {levels.values} lie outside the bounds {problem.bounds}. Widen the "
            "bounds, or give a smooth field in the same units."
        )
    return Levels(tuple(values.tolist()), levels.thresholds)
