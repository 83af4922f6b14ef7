"""The report's sentences on what was given and what was estimated."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from napari_edgerefine.numerals import listed, number
from napari_edgerefine.problem import Problem
from napari_edgerefine.refinement.calibration.record import Calibration

Topic: TypeAlias = Literal[
    "noise",
    "prior",
    "nuisance",
    "parameter",
    "bounds",
    "support",
    "physics",
    "input",
    "tiles",
    "strokes",
    "other",
]


@dataclass(frozen=True)
class Note:
    topic: Topic
    text: str


def notes_on(problem: Problem, calibration: Calibration) -> tuple[Note, ...]:
    instrument, operator = calibration.instrument, problem.operator
    if instrument.noise is not None:
        noise = f"The noise was estimated from the data: {instrument.noise.describe()}."
    elif problem.noise is None:
        noise = "The noise, and the errors that entries share, were estimated from the data."
    elif isinstance(problem.noise, float):
        noise = f"The noise was given: σ = {number(problem.noise, 3)}."
    else:
        noise = "The noise was given per entry."
    notes = [Note("noise", noise)]
    if problem.tv is not None or calibration.appearance is None:
        origin = "derived from the noise" if problem.tv is None else "given"
        notes.append(Note("prior", f"The TV weight was {origin}: {number(instrument.tv, 3)}."))
    least = operator.grid_error() * (calibration.values[-1] - calibration.values[0])
    if isinstance(problem.noise, float) and problem.noise < least:
        text = f"The voxel grid's own error, about {number(least, 2)}, was added to it."
        notes.insert(1, Note("noise", text))
    notes += [Note("nuisance", text) for each in instrument.nuisances if (text := each.describe())]
    if calibration.appearance is not None:
        notes.append(Note("nuisance", calibration.appearance.describe()))
    if sizes := listed(calibration.feature_sizes, 2):
        text = f"Interfaces were smoothed for an estimated feature size of {sizes} voxels."
        notes.append(Note("prior", text))
    if operator.dark_level and problem.bounds[0] == operator.dark_level:
        text = f"The field was kept above {number(operator.dark_level)}, the data's darkest level."
        notes.append(Note("bounds", text))
    if problem.support is not None:
        text = f"A support confined the object to {problem.support.mean():.0%} of the field."
        notes.append(Note("support", text))
    notes += [Note("physics", text) for text in operator.notes]
    return (*notes, *(Note("input", text) for text in problem.notes))
