"""The calibration stage: noise, nuisances, phases, and the parameters of the operator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress, portion
from napari_edgerefine.refinement.calibration import psf_width
from napari_edgerefine.refinement.calibration.record import Calibration
from napari_edgerefine.refinement.calibration.setup import Setup, set_up
from napari_edgerefine.refinement.methods.base import Method
from napari_edgerefine.refinement.phases.levels import Levels, LevelsChoice, ThresholdChoice
from napari_edgerefine.refinement.report.notes import Note
from napari_edgerefine.refinement.verdict.acceptance import Acceptance, noise_excess

#: Under a far too narrow blur, ripples mimic edges; under a wider one, haze passes for them.
MOST_GROWTH = 1.5


@dataclass(frozen=True)
class Fitter:
    """`fit` takes the problem and the number of phases, and returns None to keep what is given."""

    fit: Callable[[Problem, int], Job[tuple[float, ...] | None]]
    describe: Callable[[Problem, tuple[float, ...]], str]


#: By the name that an operator gives the parameter.
FITTERS = {"sigma": Fitter(psf_width.refitted_sigma, psf_width.describe_sigma)}


def calibrate_steps(
    problem: Problem,
    smooth: ArrayLike,
    method: Method,
    levels: LevelsChoice | Levels,
    threshold: ThresholdChoice,
    acceptance: Acceptance,
    device: str,
    known: Calibration | None = None,
) -> Job[Setup]:
    """Estimate what the arguments leave open, unless it is `known` from another tile.

    A free grid makes up for a wrong parameter and a sharp field cannot. So parameters are fitted
    where a first refinement misses the data. The setup keeps that refinement for the next stage.
    """
    yield Progress("Preparing", 0.0)
    setup = set_up(problem, smooth, method, levels, threshold, device, acceptance, known)
    for name, given in problem.operator.parameters().items() if known is None else ():
        if name not in FITTERS:
            continue
        chi, excess = yield from portion(_first_fit(setup, method), 0.0, 0.8)
        if excess <= noise_excess(setup.task.objective.misfit.count, acceptance, noise_given=True):
            break
        fitter = FITTERS[name]
        found = yield from portion(fitter.fit(setup.problem, len(setup.levels.values)), 0.8, 0.9)
        if found is None:
            continue
        call = f"The edges call for {fitter.describe(problem, found)}, not the one given"
        changed = setup.problem.replace(
            operator=setup.problem.operator.with_parameters({name: found})
        )
        other = set_up(changed, smooth, method, setup.levels, threshold, device, acceptance)
        other_chi, _ = yield from portion(_first_fit(other, method), 0.9, 1.0, shown=False)
        if other_chi >= chi:
            continue
        if np.divide(found, given).max() < MOST_GROWTH:
            note = Note("parameter", f"{call}, and that was used.")
            setup = replace(other, notes=(*setup.notes, note))
        else:
            setup = replace(setup, hints=(*setup.hints, f"{call}. Run again with it."))
    return setup


def _first_fit(setup: Setup, method: Method) -> Job[tuple[float, float]]:
    """The candidate's χ, and by what share that exceeds the noise and the method's soft fit."""
    candidate = yield from setup.sharpened(method)
    chi = setup.task.objective.misfit.chi(candidate.field)
    return chi, chi / max(candidate.best_chi, 1.0) - 1
