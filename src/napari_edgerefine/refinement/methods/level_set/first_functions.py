"""Level functions from a nearly piecewise-constant field."""

from __future__ import annotations

import math
from itertools import pairwise

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import slope, smoothed
from napari_edgerefine.refinement.methods.tuning import FAINTEST, LARGEST_SIZE


def level_functions(
    field: torch.Tensor, values: torch.Tensor, cuts: list[torch.Tensor]
) -> torch.Tensor:
    """One function per interface. Function `j` is positive on the phases above `j`.

    It matters only where function `j − 1` is positive, and is continued beyond that region so
    that a higher phase can meet a lower one directly.
    """
    functions = []
    for phase, cut in enumerate(cuts):
        reach = torch.minimum(cut - values[phase], values[phase + 1] - cut).clamp(min=1e-3)
        function = ((field - cut) / reach).clamp_(-1, 1)
        if phase:
            function = continued(function, field > cuts[phase - 1], -1.0)
        functions.append(function)
    return torch.stack(functions)


def as_drawn(functions: torch.Tensor, drawn: torch.Tensor) -> torch.Tensor:
    """The user's drawing, with the field's own outlines wherever it has one nearby."""
    soft = smoothed(drawn.float() * 2 - 1, 2)
    seen = smoothed((functions[0] > 0).float(), 8)
    return torch.where((seen > 0.05) & (seen < 0.95), (2 * functions + soft) / 3, soft)


def first_cuts(
    field: torch.Tensor, values: torch.Tensor, free_phases: tuple[int, ...]
) -> list[torch.Tensor]:
    """The value at which each interface starts: halfway, unless only one side is free.

    A free phase may be bright here and faint there, so its cut follows the local contrast.
    """
    cuts = []
    for lower, (low, high) in enumerate(pairwise(values)):
        if (lower in free_phases) == (lower + 1 in free_phases):
            cuts.append((low + high) / 2)
            continue
        plain, free = (high, low) if lower in free_phases else (low, high)
        contrast = ((field - plain) / (free - plain))[None, None]
        pool = getattr(torch.nn.functional, f"max_pool{field.ndim}d")
        nearby = pool(contrast, 3, stride=1, padding=1)[0, 0]
        cuts.append(plain + (free - plain) * (nearby / 2).clamp_(FAINTEST, 0.5))
    return cuts


def interior(
    field: torch.Tensor, functions: torch.Tensor, phase: int, far: torch.Tensor
) -> torch.Tensor:
    """The field within one phase, continued beyond it."""
    within = (functions[:phase] > 0).all(0) & (functions[phase : phase + 1] <= 0).all(0)
    return continued(field, within, far)


def continued(values: torch.Tensor, known: torch.Tensor, far: torch.Tensor | float) -> torch.Tensor:
    """`values` where known, their local mean nearby, and `far` elsewhere."""
    total, weight = smoothed(values * known, 5), smoothed(known.float(), 5)
    return torch.where(known, values, (total + 1e-3 * far) / (weight + 1e-3))


def feature_sizes(
    functions: torch.Tensor, scales: tuple[float, ...], largest: float = LARGEST_SIZE
) -> tuple[float, ...]:
    """Per interface, the length scale of its prior."""
    found = (max(feature_size(function, scales), 1.0) for function in functions)
    return tuple(1 / math.hypot(1 / size, 1 / largest) for size in found)


def feature_size(function: torch.Tensor, scales: tuple[float, ...]) -> float:
    """Volume over surface, scaled to give the radius of scattered discs or balls."""
    inside = (function * 2).clamp_(-1, 1).add_(1).div_(2)
    share = float(inside.mean())
    surface = float(slope(inside, scales).mean())
    return function.ndim * share * (1 - share) / surface if surface else 1.0
