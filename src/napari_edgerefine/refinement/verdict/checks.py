"""The verdict, as a pure function from evidence to checks.

The limits of the further checks were set on the cases of `benchmarks.verdicts`.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from napari_edgerefine.refinement.verdict.acceptance import (
    Acceptance,
    band_deviation,
    noise_excess,
    reference_chi,
)
from napari_edgerefine.refinement.verdict.evidence import Evidence, Outlines
from napari_edgerefine.refinement.verdict.excuses import (
    PLAUSIBLE_CHI,
    UNEXPLAINED,
    excuses_for,
    least_advantage,
)
from napari_edgerefine.refinement.verdict.rules import Check, Circumstances, Rule, checked

#: Standard deviations by which the typical piece must stand out. Noise alone reaches five.
OBJECT_SCORE = 6.0
#: How many times as steep as its texture an image must be on the outlines. Random fields without
#: edges reach 2.9, and the hardest micro-CT images tried have 3.9.
PROMINENCE = 3.2
#: In voxels. A blur that is wider can pass a smooth field off as edges more easily.
WIDE_BLUR, WIDE_PROMINENCE = 2.5, 4.5
#: The middle of a wall keeps this much of its contrast if it is 1.7 and 2.4 widths of the blur
#: thick. An error in the width changes its thickness by 12 (width / thickness)² times as much: by
#: 20 % for the 5 % to which a given blur is known, and for the 10 % of a fitted one.
RESOLVED, WELL_RESOLVED = 0.61, 0.77
#: A wider blur matters if it shrinks the rarer phase by this share, and lowers χ² by this much.
SHRINKAGE, WIDER_GAIN = 0.025, 16.0
#: Over the contrast: how far the image may lie from a fixed value, and how far two grey levels of
#: one phase from each other.
VALUE_ERROR, MERGED_STEP = 0.1, 0.56
#: Free phases fit as well as the control under any physics, so they may leave less of the signal.
UNEXPLAINED_IF_FREE = 0.05
#: How many times the misfit inside one phase may exceed that anywhere else.
UNEVEN = 4.2
#: The share of the pieces that may be lost, and the number of new ones per piece of the start.
LOST, GAINED = 0.08, 3.0
#: Arcs of 50°, which is too short, and of 80°, which explains a failure.
DIRECTIONS, SHORT_ARC = 0.275, 0.44
#: The share of the rarer phase that a scan may leave in doubt.
MISPLACED = 0.2
#: In voxels: the error of an outline, per voxel of the centre's offset and per root of the jitter.
#: It is a root since the priors pool the more faces, the more those scatter, and most on a surface.
OFF_CENTRE, POOLED = 1.0, {2: 1.7, 3: 1.2}
#: The share of given labels, by volume, that may find no support in the data.
UNSUPPORTED = 0.25
#: Over their radius: by how much all labels together may lie to one side of their objects.
DISPLACED = 0.15
#: Over the contrast: two values that are closer than this are those of one phase.
DISTINCT = 0.02


def run_checks(
    evidence: Evidence, circumstances: Circumstances, acceptance: Acceptance
) -> tuple[Check, ...]:
    """The four basic rules, then the further checks that apply."""
    chi, count, given = evidence.refined.chi, evidence.refined.count, circumstances.noise_given
    floor = max(reference_chi(evidence, acceptance, noise_given=given), 1.0)
    cost = math.sqrt(evidence.refined.whitened / max(evidence.unsharpened, count))
    gap = min(high - low for low, high in pairwise(circumstances.values))
    checks = [
        checked(Rule.FIT, chi, acceptance.fit_tolerance * floor),
        checked(Rule.COST, cost, acceptance.fit_tolerance),
        checked(Rule.BAND, band_deviation(evidence.volumes), acceptance.max_volume_change),
        Check(Rule.ORDER.value, gap, 0.0, gap > 0),
    ]
    if circumstances.left_as_drawn is not None:
        checks.append(checked(Rule.LABELS, circumstances.left_as_drawn, UNSUPPORTED))
        checks.append(checked(Rule.ALIGNED, circumstances.displacement, DISPLACED))
    if not acceptance.held_out:
        return tuple(checks)
    checks += _object_checks(evidence, circumstances)
    if not circumstances.textured:  # Texture is fitted near the edges, and differs elsewhere.
        excess = noise_excess(count, acceptance, noise_given=given)
        checks.append(checked(Rule.NOISE, chi, floor * (1 + excess)))
    checks += _model_checks(evidence, circumstances)
    if evidence.outlines is not None:
        checks += _image_checks(evidence.outlines, circumstances)
    if (rival := evidence.rival) is not None and rival.shrinkage > SHRINKAGE:
        checks.append(checked(Rule.WIDER, rival.gain, WIDER_GAIN))
    if circumstances.scanned:
        checks += _scan_checks(evidence, circumstances)
    if (held := evidence.held_out) is not None:
        checks.append(checked(Rule.HELD_OUT, held.advantage, least_advantage(evidence, held)))
    excuses = excuses_for(evidence, circumstances)
    return tuple(c if c.passed else replace(c, excuse=excuses.get(c.name, "")) for c in checks)


def _background_gap(evidence: Evidence, values: tuple[float, ...]) -> Check:
    """A second phase of nearly the background's value would make an object of much of it."""
    slivers = evidence.zones is not None and not evidence.zones.voxels[0]
    gap = abs(values[1] - values[0]) / max(abs(values[-1] - values[0]), 1e-30)
    return checked(Rule.DISTINCT, gap, VALUE_ERROR if slivers else DISTINCT)


def _object_checks(evidence: Evidence, circumstances: Circumstances) -> Iterator[Check]:
    volumes = evidence.volumes.refined
    yield checked(Rule.EMPTY, volumes.count(0), 0)
    if len(volumes) > 2 and volumes[1] and 1 not in circumstances.fixed:
        yield _background_gap(evidence, circumstances.values)
    if (pieces := evidence.pieces) is None:
        return
    # One piece is the surroundings.
    count = max(sum(pieces.refined) - 1, 1)
    # A threshold breaks a crack into holes, so the loss of one is left to the checks of fit.
    lost = pieces.lost[0] + max(pieces.lost[1] - 1, 0)
    yield checked(Rule.OBJECT, math.sqrt(evidence.explained / count), OBJECT_SCORE)
    # Where every phase is free, a piece that leaves the labels stays in the field.
    if len(circumstances.free) == len(circumstances.values):
        return
    yield checked(Rule.LOST, lost / (count + lost), LOST)
    # Only uniform phases draw a grey shade as a halftone.
    if not circumstances.textured:
        yield checked(Rule.GAINED, sum(pieces.gained) / sum(pieces.start), GAINED)


def _model_checks(evidence: Evidence, circumstances: Circumstances) -> Iterator[Check]:
    values = circumstances.values
    if evidence.flat is not None:
        most = UNEXPLAINED_IF_FREE if len(circumstances.free) == len(values) else UNEXPLAINED
        yield checked(Rule.MODEL, evidence.unexplained(PLAUSIBLE_CHI), most)
    if evidence.zones is not None:
        levels = evidence.zones.levels
        worst = max(range(len(values)), key=lambda n: levels[n] * (n not in circumstances.free))
        others = max(1.0, *levels[:worst], *levels[worst + 1 :])
        yield checked(Rule.EVEN, levels[worst] / others, UNEVEN)
    if len(circumstances.plateaus) > len(values) and not circumstances.free:
        steps = sorted(high - low for low, high in pairwise(circumstances.plateaus))
        contrast = max(values[-1] - values[0], 1e-30)
        yield checked(Rule.PLATEAUS, steps[-len(values)] / contrast, MERGED_STEP)


def _image_checks(outlines: Outlines, circumstances: Circumstances) -> Iterator[Check]:
    wide = circumstances.blur > WIDE_BLUR
    if circumstances.textured:
        yield checked(Rule.EDGES, outlines.prominence, WIDE_PROMINENCE if wide else PROMINENCE)
        if circumstances.fixed:
            error = max(abs(outlines.offset(phase)) for phase in circumstances.fixed)
            yield checked(Rule.VALUES, error, VALUE_ERROR)
    if circumstances.blur_fitted:
        yield checked(Rule.RESOLVED, outlines.resolved, WELL_RESOLVED)
    elif not circumstances.free:  # A free phase's field holds even where its outline does not.
        yield checked(Rule.RESOLVED, outlines.resolved, RESOLVED)


def _scan_checks(evidence: Evidence, circumstances: Circumstances) -> Iterator[Check]:
    yield checked(Rule.DIRECTIONS, circumstances.directions, DIRECTIONS)
    centring = evidence.centring
    offset = 0.0 if centring is None else max(centring.offset - centring.error / 2, 0.0)
    noise = POOLED[circumstances.ndim] * math.sqrt(circumstances.jitter)
    error = math.hypot(noise, OFF_CENTRE * offset)
    yield checked(Rule.MISPLACED, min(error / evidence.thickness, 1.0), MISPLACED)
