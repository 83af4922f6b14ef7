"""What a widefield stack shows of its surroundings, which its haze reaches."""

import numpy as np

from napari_edgerefine.arrays import Array, read_part

#: The ends of an axis are clear if they hold less than this share of the stack's mean structure.
_CLEAR = 0.25
#: In pixels: detail in focus lies between these widths.
_FINE, _COARSE = 3, 9
_MOST_PLANES = 12


def dark_level(stack: Array) -> float:
    """The camera's offset, at most. A fit that may go lower takes it for faint matter's haze."""
    return max(float(np.quantile(_means(_planes(stack), 7), 1e-3)), 0.0)


def dark_axes(stack: Array) -> str:
    """Those of "zyx" whose ends cut through no object. Mirrors there would return the haze."""
    if min(stack.shape[1:]) <= 2 * _COARSE or stack.shape[0] < 4:
        return ""
    means = _means(_planes(stack), _FINE)
    low, high = np.quantile(means, (1e-3, 1 - 1e-3))
    bright = means > (low + high) / 2
    # Above and below an object its haze is as bright as it is, but has no detail. Neighbouring
    # planes share their detail and not their noise.
    focus = (_detail(_planes(stack, last=-2)) * _detail(_planes(stack, first=1))).mean((1, 2))
    profiles = focus, bright.mean((0, 2)), bright.mean((0, 1))
    named = zip("zyx", profiles, strict=True)
    return "".join(name for name, each in named if each[[0, -1]].mean() < _CLEAR * each.mean())


def _planes(stack: Array, first: int = 0, last: int = -1) -> Array:
    """Some planes, read one by one since the stack may be lazy."""
    chosen = np.unique(np.linspace(0, stack.shape[0] + last - first, _MOST_PLANES).round()) + first
    planes = np.array([read_part(stack, (slice(n, n + 1),))[0] for n in map(int, chosen)], "f")
    planes[~np.isfinite(planes)] = 0
    return planes


def _detail(planes: Array) -> Array:
    inner = slice(_COARSE // 2, -(_COARSE // 2))
    detail: Array = (_means(planes, _FINE) - _means(planes, _COARSE))[:, inner, inner]
    return detail


def _means(planes: Array, width: int) -> Array:
    from scipy import ndimage

    means: Array = ndimage.uniform_filter(planes, (1, width, width))
    return means
