"""From the user's arguments to a task, and from a candidate back to the user's units."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.data.noise_law import NoiseLaw
from napari_edgerefine.fitting.preparation import Instrument, prepare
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

    `notes` are what the calibration has to say. `region` is False
    where nothing was measured. A levelled task keeps the `instrument` of the image as it came.
    """

    problem: Problem
    task: Task
    levels: Levels
    noise: NoiseLaw | None
    dtype: np.dtype[np.floating]
    notes: tuple[Note, ...] = ()
    region: Array | None = None
    instrument: Instrument | None = None
    _sharpened: list[tuple[Method, Candidate]] = field(default_factory=list)

    def sharpened(self, method: Method) -> Job[Candidate]:
        """The refining stage. Its last result is kept, since calibrating may have run it."""
        if not self._sharpened or self._sharpened[0][0] != method:
            candidate = yield from method.sharpen(self.task)
            self._sharpened[:] = [(method, candidate.within(self.region))]
        return self._sharpened[0][1]

    def array(self, field: torch.Tensor) -> Array:
        if self.task.sketch is not None:
            field = self.task.sketch.shading.applied(field)
        array = self.task.objective.misfit.units.array(field, self.dtype)
        # Rounding on the way back must not cross a bound.
        return (
            array if self.problem.bounds == (None, None) else np.clip(array, *self.problem.bounds)
        )

    def tensor(self, array: Array) -> torch.Tensor:
        """The inverse of `array`."""
        task = self.task
        tensor = task.objective.misfit.units.tensor(array, task.smooth.device)
        return tensor if task.sketch is None else task.sketch.shading.removed(tensor)

    def instrument_at(self, field: torch.Tensor) -> Instrument:
        objective = self.task.objective
        nuisances: Any = objective.misfit.fitted_nuisances(field)
        return Instrument(self.noise, nuisances, objective.tv / objective.misfit.units.scale)

    def calibration(self, candidate: Candidate) -> Calibration:
        units, sketch = self.task.objective.misfit.units, self.task.sketch
        unmoved = (candidate.values == self.task.value_tensor()).tolist()
        values = tuple(
            units.outside(start if same else learned)
            for start, learned, same in zip(
                self.task.values, candidate.values.tolist(), unmoved, strict=True
            )
        )
        return Calibration(
            self.instrument or self.instrument_at(candidate.field),
            self.levels.thresholds,
            self.levels.values,
            values,
            candidate.feature_sizes,
            self.problem.operator.parameters(),
            None if sketch is None else sketch.appearance,
            self.task.varying,
        )


def set_up(
    problem: Problem,
    smooth: Array,
    method: Method,
    levels: LevelsChoice | Levels,
    threshold: ThresholdChoice,
    device: str,
    acceptance: Acceptance,
    known: Calibration | None = None,
    saturated: Array | None = None,
    drawn: Array | None = None,
    law: NoiseLaw | None = None,
) -> Setup:
    """Estimate what the arguments leave open, unless that is `known`."""
    start = smooth
    if known is not None:
        levels = Levels(known.start_values, known.thresholds)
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
        saturated=saturated,
        law=law,
        crisp=all(method.mode(phase) != "free" for phase in range(len(values))),
    )
    inside = objective.misfit.units.inside
    task = Task(
        objective,
        objective.anchor,
        tuple(map(inside, values)),
        tuple(map(inside, phases.thresholds)),
        acceptance.fit_tolerance,
        None if known is None else known.feature_sizes,
        drawn=None if drawn is None else torch.from_numpy(drawn).to(objective.anchor.device),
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
