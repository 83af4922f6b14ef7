"""Phase values that change across the field: background, cupping, uneven light, unequal objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from napari_edgerefine.deferred import torch
from napari_edgerefine.imaging.appearance import Appearance
from napari_edgerefine.imaging.filters import local_mean, sample
from napari_edgerefine.imaging.start import FAINTEST, in_voxels

#: In widths of the blur: how far around an edge the background and an unequal object are read.
REACHES = (4.0, 2.0)
#: The drift, over the contrast, that thin parts and misplaced edges feign in even phases.
FEIGNED = 0.15
#: Where less than this share of the neighbourhood is a phase's interior, it has its typical value.
_DOUBT = 0.015
#: An object's value as a whole is read over this many times its reach.
_WHOLE = 2.5


@dataclass(frozen=True)
class Shading:
    """An image is `offset + gain · levelled`, where the levelled phases run from 0 to 1."""

    offset: torch.Tensor
    gain: torch.Tensor

    def removed(self, image: torch.Tensor) -> torch.Tensor:
        return (image - self.offset).div_(self.gain)

    def applied(self, levelled: torch.Tensor) -> torch.Tensor:
        return torch.addcmul(self.offset, levelled, self.gain)

    def refitted(
        self,
        image: torch.Tensor,
        predicted: torch.Tensor,
        shares: Sequence[torch.Tensor | None],
        measured: torch.Tensor | None,
        look: Appearance,
        sides: Sequence[float],
        *,
        learn: bool,
    ) -> tuple[Shading, tuple[float, float]]:
        """From the interiors of the lowest and the highest phase, whose blurred `shares` are given.

        Returns how far the drift of each is trusted too. One without shares does not drift.
        """
        unequal, trust = look.start.unequal, list(look.shading)
        left = self.applied(predicted).neg_().add_(image) if unequal else image - predicted
        drifts = [image.new_zeros(())] * 2
        for end, share in enumerate(shares):
            if share is None:
                continue
            weights = share.clamp(0, 1).square_().square_()
            if measured is not None:
                weights *= measured
            if unequal:
                widths = zip(look.widths, in_voxels(1.0, sides), strict=True)
                reach = [REACHES[end] * max(pair) for pair in widths]
                # A small, faint object is debris, unless the user has marked it.
                doubt = _DOUBT / 10 if end and look.start.marked else _DOUBT
                own = share.clamp(min=0.5).reciprocal_().mul_(left).add_(self.offset)
                if end:
                    own.add_(self.gain).sub_(1)
                # An outline sees little of the interior, and leans on the whole object's value.
                whole = (
                    local_mean(own, weights, [_WHOLE * each for each in reach], doubt)
                    if end
                    else 0.0
                )
                drifts[end] = local_mean(own.sub_(whole), weights, reach, doubt).add_(whole)
                del own, whole
                continue
            drift = local_mean(left, weights, in_voxels(look.broad, sides), _DOUBT)
            if learn:  # James and Stein's shrinkage.
                counted = sample(weights)
                variance = float(counted @ sample(drift).square() / (counted.sum() + 1e-9))
                trust[end] = max(1 - FEIGNED**2 / (variance + 1e-12), 0.0)
            if trust[end]:
                drifts[end] = drift.mul_(trust[end])
        gain = (drifts[1] - drifts[0]).add_(1).clamp_(min=FAINTEST)
        return Shading(drifts[0], gain), (trust[0], trust[1])
