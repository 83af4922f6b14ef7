"""Specks of a two-phase drawing that noise alone could have made."""

from __future__ import annotations

import math

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.fidelity import DataFidelity
from napari_edgerefine.imaging.filters import local_maximum
from napari_edgerefine.imaging.specks import pieces
from napari_edgerefine.refinement.methods.base import Candidate

#: In voxels along each axis: the priors see to all larger pieces.
_SPECK = 3


def remove_unseen(candidate: Candidate, misfit: DataFidelity) -> None:
    """Give each speck to its host, unless its trace in the data is `√(2 ln(places / pieces))`
    noise deviations strong. Chance makes fewer of those than there are real pieces."""
    field, labels, values = candidate.field, candidate.labels, candidate.values
    largest, contrast = _SPECK**field.ndim, float(values[1] - values[0])
    found = [pieces(labels == phase) for phase in (0, 1)]
    needed = 2 * math.log(field.numel() / largest / sum(count for _, count in found))
    for phase, (ids, _) in enumerate(found):
        small = np.bincount(ids.ravel()) <= largest
        small[0] = False
        if not small.any():
            continue
        specks = small[ids]
        response = misfit.gauss_newton(field)(torch.from_numpy(specks).to(field)).cpu().numpy()
        squares = contrast**2 * np.bincount(ids[specks], response[specks], len(small))
        weak = torch.from_numpy((small & (squares < needed))[ids]).to(field.device)
        labels[weak] = host = 1 - phase
        candidate.functions[0][weak] = host - 0.5
        around = local_maximum(weak, (1,) * weak.ndim) & (labels == host)
        field[around] = values[host]
        candidate.shares[host][around], candidate.shares[phase][around] = 1.0, 0.0
