"""Level functions, and the labels and shares that follow from them.

There is one function per interface, stacked along the first axis. A point is in phase `j` if the
first `j` functions are positive there and the next one is not.
"""

from __future__ import annotations

import math
import numbers
from itertools import pairwise

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.memory import require_memory

#: A layer of one phase that is thinner than this many voxels is a direct contact of its neighbours.
THINNEST_LAYER = 1.2
#: Distances are kept up to this many voxels, which is as far as an interpolation feels them.
FARTHEST = 3.0


def voxel_distances(functions: torch.Tensor, ndim: int) -> torch.Tensor:
    """The signed distance to the zero set, in voxels and valid near it. Overwrites `functions`."""
    return functions.div_(slope(functions, (1.0,) * ndim).clamp_(min=0.02))


def without_sheaths(distances: torch.Tensor) -> torch.Tensor:
    """Two interfaces around too thin a layer become one, halfway between. Works in place."""
    for outer, inner in pairwise(distances):
        thin = (outer > inner) & (outer - inner < THINNEST_LAYER)
        outer.copy_(torch.where(thin, (outer + inner) / 2, outer))
        inner.copy_(torch.where(thin, inner.clamp(min=THINNEST_LAYER), inner))
    return distances.clamp_(-FARTHEST, FARTHEST)


def confined(functions: torch.Tensor, support: torch.Tensor | None) -> torch.Tensor:
    """With the lowest phase outside the `support`. Works in place."""
    if support is not None:
        functions[0].clamp_(max=torch.where(support, FARTHEST, -0.5))
    return functions


def phase_labels(functions: torch.Tensor) -> torch.Tensor:
    labels = (functions[0] > 0).to(torch.uint8)
    for phase in range(1, len(functions)):
        labels += (functions[phase] > 0) & (labels == phase)
    return labels


def phase_shares(steps: torch.Tensor) -> torch.Tensor:
    """Each phase's share, from the part of what is left that lies beyond each interface."""
    shares = steps.new_ones(len(steps) + 1, *steps.shape[1:])
    for phase, step in enumerate(steps):
        torch.mul(shares[phase], step, out=shares[phase + 1])
        shares[phase] -= shares[phase + 1]
    return shares


def enlarged_labels(functions: Array, zoom: int) -> Array:
    """The labels on a grid `zoom` times as fine, from cubic splines through the functions."""
    from scipy.interpolate import make_interp_spline

    if not isinstance(zoom, numbers.Real) or not 1 <= zoom < math.inf or zoom % 1:
        raise InputError(f"The zoom is {zoom!r}; give a whole number, at least 1.")
    zoom, shape = int(zoom), functions.shape[1:]
    require_memory(20 * math.prod(shape) * zoom ** len(shape))
    labels = np.zeros([size * zoom for size in shape], np.uint8)
    for phase, function in enumerate(functions):
        for axis, size in enumerate(shape if zoom > 1 else ()):
            places = ((np.arange(size * zoom) + 0.5) / zoom - 0.5).clip(0, size - 1)
            degree = min(3, size - 1)
            function = make_interp_spline(np.arange(size), function, degree, axis=axis)(places)
        labels += (function > 0) & (labels == phase)
    return labels
