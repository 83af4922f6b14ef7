"""From the network's answer for one map to its edits, each with a confidence."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_edgerefine.arrays import Array
from napari_edgerefine.measures.extent import grown
from napari_edgerefine.metrics.betti import parts_holding
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.topology.confidence import confidence
from napari_edgerefine.topology.doubts import SURE_OBJECT, settled
from napari_edgerefine.topology.edges import moved_edges
from napari_edgerefine.topology.edits import Edit, Kind, cores, deformed, find_edits, owners
from napari_edgerefine.topology.labels import Labels
from napari_edgerefine.topology.lost_slices import fill_lost_slices
from napari_edgerefine.topology.pieces import Pieces
from napari_edgerefine.topology.probability import SURE
from napari_edgerefine.topology.scale import Scale
from napari_edgerefine.topology.trust import Trust

#: An edit that is only offered keeps this share of its confidence.
OFFERED = 0.25
# Links are offered where the answer is above the first, and a damaged map regrows above the second.
_BOLD, _REGROWN = 0.15, 0.8
# Flipped voxels lie at least this far beyond 0.5.
_MARGIN = 0.05
_STAGE = "Finding the changes"


@dataclass(frozen=True, eq=False)
class Draft:
    """`base` has the given topology and the new edges. Edit `n` sets `voxels[n]` to `values[n]`."""

    base: Array
    edits: list[Edit]
    voxels: list[Array]
    values: list[Array]
    confidences: list[float]
    #: How many of the edits, the first, the network asks for. The others it doubts.
    asked: int


def draft_steps(
    given: Array,
    answer: Array,
    scale: Scale,
    contrast: Array | None,
    labels: Labels | None,
    keep_clean: bool,
) -> Job[Draft]:
    yield Progress(_STAGE, 0)
    voxel = max(scale.volume, 1)
    pieces = Pieces(given, speck=2**given.ndim * voxel)
    before, filled = pieces.mask, fill_lost_slices(pieces.mask, pieces.whole[pieces.numbers])
    if filled is not None:
        answer = np.fmax(answer, filled)
    after = _without_inventions(settled(given, answer, voxel), pieces, contrast is not None)
    yield Progress(_STAGE, 0.3)
    core = cores(before, after, answer)
    edits = find_edits(before, core)
    trust = Trust(given, answer, after, pieces, edits, filled is not None, contrast, labels)
    shares = [1 if not keep_clean or trust.allows(edit) else OFFERED for edit in edits]
    yield Progress(_STAGE, 0.6)
    goal, rim = moved_edges(given, answer, before & after), grown(before) & (given > SURE)
    if not keep_clean or trust.damaged:
        goal |= after & (answer > _REGROWN) & ~rim
    if filled is not None:
        goal |= after & np.isfinite(filled)
    # What grows towards a core is left to that edit's body, so that refusing it leaves no stub.
    reserved = grown(core) | ndimage.maximum_filter(core, 7) & ~grown(before)
    base = deformed(before, np.where(reserved, before, goal))
    owner = owners(edits, base, np.where(rim & (after | ~before), goal, after), scale.zoom)
    yield Progress(_STAGE, 0.8)
    for offer in _offers(base, owner > 0, answer):
        edits, shares = [*edits, offer], [*shares, OFFERED]
        owner.flat[offer.core] = len(edits)
    places = ndimage.value_indices(owner.ravel(), ignore_value=0)
    voxels = [places[number][0] for number in range(1, len(edits) + 1)]
    flipped = np.where(before, answer.clip(max=0.5 - _MARGIN), answer.clip(min=0.5 + _MARGIN))
    kept = base == before
    values = [np.where(kept.flat[at], flipped.flat[at], given.flat[at]) for at in voxels]
    chances = np.array([confidence(edit, given, answer, contrast) for edit in edits])
    if contrast is None:
        # With nothing to weigh against the network, what it may do is done, and only ranked.
        chances = chances.clip(min=0.5 + _MARGIN)
    confidences = (chances * shares).tolist()
    return Draft(
        np.where(kept, given, flipped), edits, voxels, values, confidences, len(trust.edits)
    )


def _without_inventions(after: Array, pieces: Pieces, has_image: bool) -> Array:
    """Only an image vouches for an object or a hole that the map lacks, and not for a pinhole."""
    fewest = int(2.5 * pieces.speck) if has_image else after.size + 1
    after = parts_holding(after, pieces.mask, "full") | parts_holding(after, after, "full", fewest)
    ground = parts_holding(~after, ~pieces.mask, "face")
    return ~(ground | parts_holding(~after, ~after, "face", fewest))


def _offers(base: Array, flipped: Array, answer: Array) -> list[Edit]:
    """Thin links and removals that the network doubts, clear of the other edits."""
    mask, taken = base ^ flipped, grown(flipped)
    bold = parts_holding(mask | (answer > _BOLD) & ~taken, mask, "full")
    links = cores(mask, bold, answer)
    sure = (answer > SURE_OBJECT) | taken | grown(links)
    edits = find_edits(base, links | mask & ~parts_holding(mask, sure, "full"))
    return [edit for edit in edits if edit.kind in (Kind.JOIN, Kind.REMOVAL)]
