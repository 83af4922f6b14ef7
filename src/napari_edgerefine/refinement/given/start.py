"""The arguments under which a run starts from given labels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_edgerefine.errors import InputError
from napari_edgerefine.problem import Problem
from napari_edgerefine.refinement.given.labels import Drawing
from napari_edgerefine.refinement.methods.base import Method
from napari_edgerefine.refinement.methods.level_set.method import LevelSet
from napari_edgerefine.refinement.phases.levels import Levels, LevelsChoice, given_values


def levels_for(drawing: Drawing, levels: LevelsChoice) -> Levels:
    """The two phases that the labels show, but for the values that the user gave."""
    given = (None, None) if isinstance(levels, str) else given_values(levels)
    if len(given) != 2:
        raise InputError(
            f"Given labels are one phase on a background, and {len(given)} phases were asked for. "
            "Choose 2, or give no labels."
        )
    pairs = zip(drawing.values, given, strict=True)
    low, high = (found if value is None else value for found, value in pairs)
    if low >= high:
        raise InputError(f"The phase values {given} do not suit the labels, at {drawing.values}.")
    return Levels((low, high), (float(np.mean((low, high))),))


def method_for(drawing: Drawing, method: Method, problem: Problem) -> Method:
    """Each object has its own brightness. In an image, the calibration sees to that."""
    phase = 0 if drawing.dark else 1
    if not isinstance(method, LevelSet) or problem.operator.point_spread() is not None:
        return method
    if phase in method.fixed_phases or len(drawing.present) == 2:
        return method
    return replace(method, free_phases=tuple({*method.free_phases, phase}))
