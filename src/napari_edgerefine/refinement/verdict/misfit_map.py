"""Where in the field the data disagree with a candidate."""

from __future__ import annotations

import math

from napari_edgerefine.arrays import Region
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import neighbours, smoothed, white_noise
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.imaging.filters import local_maximum
from napari_edgerefine.operators.factored import FactoredOperator
from napari_edgerefine.refinement.verdict.evidence import Zones

#: In voxels: a misfit this near an edge is put down to the edge.
EDGE_REACH = 2
#: A ramp filter leaves mostly fine noise, which this much smoothing removes.
_PASSES = 2
_DRAWS = 16


def borders(labels: torch.Tensor) -> torch.Tensor:
    """True on the voxels that share a face with another phase."""
    rim = torch.zeros_like(labels, dtype=torch.bool)
    for axis in range(labels.ndim):
        differ = torch.ne(*neighbours(labels, axis))
        for side in neighbours(rim, axis):
            side |= differ
    return rim


class MisfitMap:
    """The residual, taken back to the field's grid by the adjoint.

    `scores` are in standard deviations of what noise alone would give, and positive where the data
    call for a higher value.
    """

    def __init__(self, objective: Objective, field: torch.Tensor, whitened: torch.Tensor) -> None:
        misfit = self._misfit = objective.misfit.preconditioned()
        self._field, self._support = field, objective.support
        linear = getattr(misfit.operator, "adjoint", None)
        pullback = linear or misfit.linearise(field)[1]

        def back(entries: torch.Tensor) -> torch.Tensor:
            if misfit.preconditioner is None:
                return pullback(misfit.noise.whiten_adjoint(entries.clone()))
            filtered = misfit.noise.whiten_adjoint(misfit.preconditioner(entries))
            return smoothed(pullback(filtered), _PASSES)

        self._deviation: torch.Tensor | float = objective.noise_gradient or 1.0
        if misfit.preconditioner is not None:
            noise = back(white_noise(whitened.shape, whitened.device))
            self._deviation = math.sqrt(float(noise.square_().mean())) or 1.0
        elif isinstance(misfit.operator, FactoredOperator):
            # Voxels at its sensors are seen hundreds of times as well as the others.
            draws = white_noise((_DRAWS, *whitened.shape), whitened.device)
            variances = torch.stack([back(draw) for draw in draws]).square_().mean(dim=0)
            self._deviation = variances.sqrt_().clamp_(min=self._deviation)
        self.scores = back(whitened).div_(self._deviation)

    def response(self, change: torch.Tensor) -> torch.Tensor:
        """By how much the scores fall when `change` is added to the field."""
        product = self._misfit.gauss_newton(self._field)(change)
        if self._misfit.preconditioner is not None:
            product = smoothed(product, _PASSES)
        return product.div_(self._deviation)

    def zones(self, labels: torch.Tensor, rim: torch.Tensor, phases: int, voxels: Region) -> Zones:
        zone = labels.masked_fill(local_maximum(rim, (EDGE_REACH - 1,) * rim.ndim), phases)
        excluded = 0.0
        if self._support is not None:
            excluded = float((self.scores * ~self._support)[voxels].sum())
            zone.masked_fill_(~self._support, phases + 1)
        zone, squares = zone[voxels].flatten(), self.scores[voxels].square().flatten()
        sums = torch.bincount(zone.cpu(), squares.cpu(), phases + 2)
        counts = torch.bincount(zone.cpu(), minlength=phases + 2)
        return Zones(tuple(sums.tolist()), tuple(counts.tolist()), excluded)
