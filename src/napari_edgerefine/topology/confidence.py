"""How likely an edit is to be right: a logistic model of what is known along its core.

`scripts/fit_confidence.py` fits the coefficients on simulated scenes.
"""

import numpy as np
from scipy import special

from napari_edgerefine.arrays import Array
from napari_edgerefine.topology.edits import Edit, Kind

#: By the kind of edit, and whether the answer comes from the image too.
COEFFICIENTS = {
    ("join", False): (0.84, 0.86, -0.43, 0.47, -0.09, 0.0, 1.05),
    ("join", True): (0.25, 0.96, 0.01, -0.2, -0.09, 0.4, 0.21),
    ("other", False): (0.94, 1.3, -0.6, 0.14, -0.53, 0.0, 0.16),
    ("other", True): (0.89, 1.03, -0.24, 0.05, -0.01, -0.04, 0.18),
    ("removal", False): (1.92, 1.14, -0.38, 0.1, -0.79, 0.0, 0.65),
    ("removal", True): (1.86, 0.44, 0.51, -0.34, -0.33, 1.22, 1.21),
}


def confidence(edit: Edit, given: Array, answer: Array, contrast: Array | None) -> float:
    coefficients = COEFFICIENTS[family(edit), contrast is not None]
    return float(special.expit(features(edit, given, answer, contrast) @ coefficients))


def family(edit: Edit) -> str:
    return edit.kind.value if edit.kind in (Kind.JOIN, Kind.REMOVAL) else "other"


def features(edit: Edit, given: Array, answer: Array, contrast: Array | None) -> Array:
    """A constant, the log odds for the edit in the answer and the map, its size, what the
    image shows there, and whether this is a volume.
    """
    volume, answer, given = given.ndim == 3, answer.flat[edit.core], given.flat[edit.core]
    shown = 0.0 if contrast is None else contrast.flat[edit.core].mean() - 0.5
    if not edit.kind.adds:
        answer, given, shown = 1 - answer, 1 - given, -shown
    odds = special.logit(np.clip([answer.mean(), answer.min(), given.mean()], 0.01, 0.99))
    return np.array([1, *odds, np.log(edit.core.size), shown, volume])
