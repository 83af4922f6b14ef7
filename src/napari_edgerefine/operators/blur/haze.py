"""What a widefield stack shows of its surroundings, which its haze reaches."""

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.operators.blur.operator import Boundary

#: The ends of an axis are clear if they hold less than this share of the stack's mean structure.
_CLEAR = 0.25
#: In pixels: detail in focus lies between these widths.
_FINE, _COARSE = 3, 9
_MOST_PLANES = 12


def dark_level(stack: Array) -> float:
    """The camera's offset, at most. A fit that may go lower takes it for faint matter's haze."""
    return max(float(np.quantile(_means(stack, 7), 1e-3)), 0.0)


def boundaries(stack: Array) -> tuple[Boundary, ...]:
    """Mirrors for the axes whose ends cut through objects. They would return the others' haze."""
    if min(stack.shape[1:]) <= 2 * _COARSE or len(stack) < 4:
        return ("reflect",) * 3
    means = _means(stack, _FINE)
    low, high = np.quantile(means, (1e-3, 1 - 1e-3))
    bright = means > (low + high) / 2
    # Above and below an object its haze is as bright as it is, but has no detail. Neighbouring
    # planes share their detail and not their noise.
    focus = (_detail(stack[:-1]) * _detail(stack[1:])).mean((1, 2))
    profiles = focus, bright.mean((0, 2)), bright.mean((0, 1))
    return tuple("zero" if p[[0, -1]].mean() < _CLEAR * p.mean() else "reflect" for p in profiles)


def _detail(stack: Array) -> Array:
    inner = slice(_COARSE // 2, -(_COARSE // 2))
    detail: Array = (_means(stack, _FINE) - _means(stack, _COARSE))[:, inner, inner]
    return detail


def _means(stack: Array, width: int) -> Array:
    """Within some planes, the first and the last among them."""
    from scipy import ndimage

    chosen = np.unique(np.linspace(0, len(stack) - 1, _MOST_PLANES).round().astype(int))
    planes = np.nan_to_num(np.asarray(stack[chosen], np.float32), nan=0, posinf=0, neginf=0)
    means: Array = ndimage.uniform_filter(planes, (1, width, width))
    return means
