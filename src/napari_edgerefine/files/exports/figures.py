"""Figures as wide as the report's page."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

# In inches, as all lengths here.
_WIDTH, _LEFT, _ABOVE, _BELOW = 10.0, 0.75, 0.35, 0.55


def panels_of(
    columns: int, heights: ArrayLike, *, gap: float = 0.9, right: float = 0.2
) -> tuple[Figure, Any]:
    """A figure and its rows of panels.

    The margins are fixed, since matplotlib's own layout takes longer than refining a small image.
    """
    rows = np.asarray(heights, float)
    height = _ABOVE + float((rows + _BELOW).sum())
    each = (_WIDTH - _LEFT - right - gap * (columns - 1)) / columns
    margins = {
        "left": _LEFT / _WIDTH,
        "right": 1 - right / _WIDTH,
        "top": 1 - _ABOVE / height,
        "bottom": _BELOW / height,
        "wspace": gap / each,
        "hspace": _BELOW / rows.mean(),
    }
    figure = Figure(figsize=(_WIDTH, height))
    grid = figure.subplots(
        len(rows), columns, squeeze=False, height_ratios=rows.tolist(), gridspec_kw=margins
    )
    return figure, grid
