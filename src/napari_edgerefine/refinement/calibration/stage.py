"""The calibration stage: noise, nuisances, phases, and the parameters of the operator."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.imaging.counting import count_phases
from napari_edgerefine.memory import estimate_bytes, require_memory
from napari_edgerefine.operators.factored import FactoredOperator
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.refinement.calibration import sides, uniformity
from napari_edgerefine.refinement.calibration.arguments import Arguments
from napari_edgerefine.refinement.calibration.hazy import hazy_setup
from napari_edgerefine.refinement.calibration.image import image_setup_steps
from napari_edgerefine.refinement.calibration.inspection import inspect
from napari_edgerefine.refinement.calibration.record import Calibration
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.methods.base import Method, require_method
from napari_edgerefine.refinement.phases.levels import (
    Levels,
    LevelsChoice,
    ThresholdChoice,
    VolumeFractions,
    given_values,
)
from napari_edgerefine.refinement.report.notes import Note
from napari_edgerefine.refinement.verdict.acceptance import Acceptance


def calibrate_steps(
    problem: Problem,
    smooth: ArrayLike,
    method: Method,
    levels: LevelsChoice | Levels,
    threshold: ThresholdChoice,
    acceptance: Acceptance,
    device: str,
    known: Calibration | None = None,
    drawn: Array | None = None,
) -> Job[Setup]:
    """Estimate what the arguments leave open, unless it is `known` from another tile."""
    yield Progress("Preparing", 0.0)
    require_method(method)
    require_memory(estimate_bytes(problem.operator))
    start = problem.checked_field(smooth, "smooth field")
    if known is not None:
        problem = known.applied_to(problem)
    elif not isinstance(levels, Levels):
        given_values(levels)
        if isinstance(levels, str) and not isinstance(threshold, str):
            levels = _phases_of(threshold)
    given = Arguments(problem, start, method, levels, threshold, device, acceptance, known)
    given = replace(given, drawn=drawn)
    flaws: tuple[Note, ...] = ()
    if (spread := problem.operator.point_spread()) is not None:
        found = inspect(problem)
        flaws = tuple(Note("input", text) for text in found.flaws.describe())
        given = replace(
            given, problem=found.problem, saturated=found.flaws.saturated, region=found.region
        )
    if spread is not None and spread.hazy:
        setup = hazy_setup(given)
    elif spread is not None and (known is None or known.appearance is not None):
        setup = yield from image_setup_steps(given)
    elif given.counts_phases and isinstance(problem.operator, FactoredOperator):
        setup = replace(given, levels=(yield from sides.levels_steps(given))).set_up()
    elif problem.operator.has_views:
        setup = yield from uniformity.setup_steps(given)
    else:
        if given.counts_phases:
            given = replace(given, levels=count_phases(start, problem.spacing))
        setup = given.set_up()
    return replace(setup, notes=(*setup.notes, *flaws))


def _phases_of(threshold: ThresholdChoice) -> int:
    if isinstance(threshold, VolumeFractions):
        return len(threshold.fractions) + (sum(threshold.fractions) < 1 - 1e-3)
    return int(np.size(np.asarray(threshold))) + 1
