"""Whether a scan's rotation centre is where the geometry has it.

Over half a turn or less, each stretch of an outline is seen from one direction only, so a wrong
centre displaces the outlines and leaves hardly any misfit. The views' centroids still show it:
those of any object follow a sinusoid about the true centre (the first Helgason-Ludwig condition).
"""

from __future__ import annotations

import math

import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.fidelity import DataFidelity
from napari_edgerefine.refinement.verdict.evidence import Centring

#: Over the detector's width: uneven gains move a real view's centroid by about this much.
SYSTEMATIC = 4e-4


def measure_centring(misfit: DataFidelity, field: torch.Tensor, entries: Region) -> Centring | None:
    """Regress the residual's first moments on those of a shifted centre and a shifted object."""
    bins = misfit.data.shape[-1]
    if not misfit.operator.has_views or min(bins, *field.shape[-2:]) < 3:
        return None
    levers = (misfit.noise.weight > 0) * torch.linspace(-1, 1, bins, device=field.device)

    def moments(views: torch.Tensor) -> Array:
        return views.mul_(levers)[entries].sum(-1).flatten().cpu().numpy().astype(float)

    predicted = misfit.prediction(field)
    sideways = moments(torch.gradient(predicted, dim=-1)[0])
    left = moments(predicted.neg_().add_(misfit.data))
    moves = np.stack(
        [moments(misfit.ideal(torch.gradient(field, dim=axis)[0])) for axis in (-2, -1)], 1
    )
    # Only the part of a shifted centre that no move of the object mimics can be seen.
    parts = np.stack([sideways, left], 1)
    seen, left = (parts - moves @ np.linalg.lstsq(moves, parts, rcond=None)[0]).T
    whole, information = float(sideways @ sideways), float(seen @ seen)
    if len(seen) < 6 or information <= 1e-6 * whole or not moves.any():
        return None
    offset = float(seen @ left) / information
    scatter = float(np.square(left - offset * seen).sum()) / (len(seen) - 3)
    variance = (scatter + (SYSTEMATIC * bins) ** 2 * whole) / information
    voxels_per_bin = math.sqrt(whole) / float(np.linalg.norm(moves))
    scale = information * voxels_per_bin
    return Centring(information, scale * offset, scale * math.sqrt(variance))
