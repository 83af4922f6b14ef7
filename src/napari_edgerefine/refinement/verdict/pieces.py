"""Objects and holes that a refinement lost or gained against its thresholded start."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.deferred import torch
from napari_edgerefine.imaging.specks import pieces
from napari_edgerefine.refinement.methods.base import Candidate
from napari_edgerefine.refinement.verdict.evidence import Pieces
from napari_edgerefine.refinement.verdict.misfit_map import MisfitMap, borders

#: A piece is missed where the misfit map reaches this many standard deviations, and the data call
#: for more than this share of its contrast, so that putting it back would lower the misfit.
SIGNIFICANT, WANTED = 5.0, 0.5
#: A phase with less than this share of the contrast or of the objects' volume is no guide to that.
MINOR = 0.1


@dataclass(frozen=True)
class _Unmatched:
    """Of a mask's `count` pieces, those that another mask does not touch.

    `voxels` are their flat indices, and `members` numbers the piece of each from zero.
    """

    count: int
    voxels: Array
    members: Array

    @classmethod
    def of(cls, mask: torch.Tensor, other: torch.Tensor) -> _Unmatched:
        ids, count = pieces(mask)
        touched = np.zeros(count + 1, bool)
        touched[ids[other.cpu().numpy()]] = True
        changed = np.flatnonzero((mask & ~other).cpu().numpy())
        voxels = changed[~touched[ids.ravel()[changed]]]
        return cls(count, voxels, np.unique(ids.ravel()[voxels], return_inverse=True)[1])

    @property
    def number(self) -> int:
        return int(self.members.max(initial=-1)) + 1

    def sums(self, field: torch.Tensor) -> Array:
        return np.bincount(self.members, field.cpu().numpy().ravel()[self.voxels], self.number)

    def only(self, kept: Array) -> _Unmatched:
        chosen = kept[self.members]
        members = np.unique(self.members[chosen], return_inverse=True)[1]
        return _Unmatched(self.count, self.voxels[chosen], members)


def count_pieces(
    start: torch.Tensor, candidate: Candidate, misfit: MisfitMap, voxels: Region
) -> Pieces:
    """Objects are the pieces above the lowest phase, and holes those of the lowest."""
    before, after = start[voxels] > 0, candidate.labels[voxels] > 0
    sides = ((before, after), (~before, ~after))
    gone = [_Unmatched.of(old, new) for old, new in sides]
    objects, holes = (_Unmatched.of(new, old) for old, new in sides)
    return Pieces(
        (gone[0].count, gone[1].count),
        (objects.count, holes.count),
        _missed(gone, _faintest_step(candidate), misfit, voxels),
        (objects.number, holes.number),
        int(borders(after).count_nonzero()),
    )


def _faintest_step(candidate: Candidate) -> float:
    """From the lowest phase to the next that is more than a phase too many."""
    steps = (candidate.values[1:] - candidate.values[0]).tolist()
    volumes = candidate.shares[1:].flatten(1).sum(1).tolist()
    pairs = zip(steps, volumes, strict=True)
    least_step, least_size = MINOR * steps[-1], MINOR * sum(volumes)
    real = (step for step, size in pairs if step > least_step and size > least_size)
    return float(next(real, steps[-1]))


def _missed(
    gone: list[_Unmatched], step: float, misfit: MisfitMap, voxels: Region
) -> tuple[int, int]:
    """How many of the vanished objects and holes the data call for. The others were noise."""
    scores, signs, suspects = misfit.scores[voxels], (1, -1), []
    for each, sign in zip(gone, signs, strict=True):
        peaks = sign * scores.cpu().numpy().ravel()[each.voxels] > SIGNIFICANT
        suspects.append(each.only(np.bincount(each.members, peaks, each.number) > 0))
    if not any(each.number for each in suspects):
        return 0, 0
    change = np.zeros(scores.shape, np.float32)
    for each, sign in zip(suspects, signs, strict=True):
        change.ravel()[each.voxels] = sign * step
    restored = torch.zeros_like(misfit.scores)
    restored[voxels] = torch.from_numpy(change).to(scores.device)
    del change
    response = misfit.response(restored)[voxels]
    objects, holes = (
        int(np.count_nonzero(sign * each.sums(scores) > WANTED * np.abs(each.sums(response))))
        for each, sign in zip(suspects, signs, strict=True)
    )
    return objects, holes
