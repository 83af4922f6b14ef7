"""The report's sentences on what was given and what was estimated."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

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
        noise = f"The noise was given: σ = {problem.noise:.3g}."
    else:
        noise = "The noise was given per entry."
    origin = "derived from the noise" if problem.tv is None else "given"
    notes = [
        Note("noise", noise),
        Note("prior", f"The TV weight was {origin}: {instrument.tv:.3g}."),
    ]
    least = operator.grid_error() * (calibration.values[-1] - calibration.values[0])
    if isinstance(problem.noise, float) and problem.noise < least:
        text = f"The voxel grid's own error, about {least:.2g}, is larger and was added to it."
        notes.insert(1, Note("noise", text))
    notes += [Note("nuisance", text) for each in instrument.nuisances if (text := each.describe())]
    if calibration.appearance is not None:
        notes.append(Note("nuisance", calibration.appearance.describe()))
    if sizes := ", ".join(f"{size:.2g}" for size in calibration.feature_sizes):
        text = f"Interfaces were smoothed for an estimated feature size of {sizes} voxels."
        notes.append(Note("prior", text))
    if operator.dark_level and problem.bounds[0] == operator.dark_level:
        text = f"The field was kept above {operator.dark_level:.4g}, the data's darkest level."
        notes.append(Note("bounds", text))
    if problem.support is not None:
        text = f"A support confined the object to {problem.support.mean():.0%} of the field."
        notes.append(Note("support", text))
    notes += [Note("physics", text) for text in operator.notes]
    return (*notes, *(Note("input", text) for text in problem.notes))
