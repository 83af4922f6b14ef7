"""The verdict, as a pure function from evidence to checks.

The limits of the further checks were set on the cases of `benchmarks.verdicts`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise

from napari_edgerefine.refinement.verdict.acceptance import (
    Acceptance,
    band_deviation,
    noise_excess,
    reference_chi,
)
from napari_edgerefine.refinement.verdict.evidence import Evidence, Outlines

#: Standard errors by which held-out data must favour one field to count as a win or a loss.
CLEAR = 2.0
#: The ratio of the held-out χs in a large win, at least, and in a tie, at most.
LARGE_WIN, TIE = 1.05, 1.15
#: The start's χ over that of a fit that is far better.
FAR_BETTER = 1.5
#: A fit explains the data within this χ, or if it leaves no more than this share of the signal.
PLAUSIBLE_CHI, UNEXPLAINED = 2.0, 0.1
#: Shares of the signal that are too slight to move an edge: in any data, and in an image whose
#: outlines are as prominent as this.
SLIGHT, SLIGHT_IN_IMAGES, OBVIOUS = 0.01, 0.04, 25.0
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
#: Over the contrast: how far the image may lie from a fixed value, and how far two grey levels of
#: one phase from each other.
VALUE_ERROR, MERGED_STEP = 0.1, 0.56
#: How many times the misfit inside one phase may exceed that anywhere else.
UNEVEN = 3.5
#: The share of the pieces that may be lost, and the number of new ones per piece of the start.
LOST, GAINED = 0.08, 3.0
#: Arcs of 50°, which is too short, and of 80°, which explains a failure.
DIRECTIONS, SHORT_ARC = 0.275, 0.44
#: The least Dice coefficient with the truth that a scan must lead one to expect.
OVERLAP = 0.8
#: In voxels: the mean error of an outline, per voxel of the centre's offset and per root of the
#: scatter of a single face. The second is a root as the priors pool the more, the more it scatters.
OFF_CENTRE, POOLED = 0.85, 0.9
#: The share of given labels, by volume, that may find no support in the data.
UNSUPPORTED = 0.25
#: Over their radius: by how much all labels together may lie to one side of their objects.
DISPLACED = 0.15
#: Over the contrast: two values that are closer than this are those of one phase.
DISTINCT = 0.02


class Rule(StrEnum):
    FIT = "Data fit"
    COST = "Cost of sharpening"
    BAND = "Transition band"
    ORDER = "Phase order"
    OBJECT = "Object above noise"
    EMPTY = "Empty phases"
    LOST = "Pieces lost"
    GAINED = "Pieces gained"
    LABELS = "Labels off the edges"
    ALIGNED = "Labels displaced"
    MODEL = "Signal unexplained"
    NOISE = "Misfit beyond noise"
    EVEN = "Misfit inside a phase"
    PLATEAUS = "Grey levels merged"
    EDGES = "Edges above texture"
    RESOLVED = "Size against blur"
    VALUES = "Fixed values"
    DIRECTIONS = "Directions seen"
    OVERLAP = "Expected overlap"
    HELD_OUT = "Held-out data"


class Excuse(StrEnum):
    """Why a failed check does not count."""

    WIN = "outweighed by held-out data"
    TIE = "outweighed by the gain over the start"
    SLIGHT = "too slight to matter"
    UNUSED = "waived, as the smooth field was not the start"
    SPARE = "waived, as the data show one phase fewer"


_OF_FIT = frozenset({Rule.FIT, Rule.COST, Rule.NOISE})
#: What held-out data can make up for.
_EXCUSABLE = _OF_FIT | {Rule.BAND, Rule.GAINED}
_LOWER_LIMITS = frozenset(
    {Rule.OBJECT, Rule.EDGES, Rule.RESOLVED, Rule.DIRECTIONS, Rule.OVERLAP, Rule.HELD_OUT}
)


@dataclass(frozen=True)
class Check:
    name: str
    value: float
    limit: float
    passed: bool
    excuse: str = ""

    @property
    def relation(self) -> str:
        """How a passing value stands to the limit."""
        return ">" if self.name == Rule.ORDER else "≥" if self.name in _LOWER_LIMITS else "≤"


@dataclass(frozen=True)
class Circumstances:
    """What the checks need to know of a run, beside its evidence; see `report.context`.

    `blur` is the mean width in voxels of an image's blur, which was given unless `blur_fitted`.
    The phases of a `textured` image may vary. `jitter` is the deviation, in voxels, by which the
    data alone would misplace one face of an outline.
    """

    values: tuple[float, ...]
    noise_given: bool
    fixed: tuple[int, ...] = ()
    free: tuple[int, ...] = ()
    blur: float = 0.0
    blur_fitted: bool = False
    textured: bool = False
    scanned: bool = False
    directions: float = 1.0
    left_as_drawn: float | None = None
    plateaus: tuple[float, ...] = ()
    displacement: float = 0.0
    jitter: float = 0.0


def run_checks(
    evidence: Evidence, circumstances: Circumstances, acceptance: Acceptance
) -> tuple[Check, ...]:
    """The four basic rules, then the further checks that apply."""
    chi, count, given = evidence.refined.chi, evidence.refined.count, circumstances.noise_given
    floor = max(reference_chi(evidence, acceptance, noise_given=given), 1.0)
    cost = math.sqrt(evidence.refined.whitened / max(evidence.unsharpened, count))
    gap = min(high - low for low, high in pairwise(circumstances.values))
    checks = [
        _check(Rule.FIT, chi, acceptance.fit_tolerance * floor),
        _check(Rule.COST, cost, acceptance.fit_tolerance),
        _check(Rule.BAND, band_deviation(evidence.volumes), acceptance.max_volume_change),
        Check(Rule.ORDER.value, gap, 0.0, gap > 0),
    ]
    if circumstances.left_as_drawn is not None:
        checks.append(_check(Rule.LABELS, circumstances.left_as_drawn, UNSUPPORTED))
        checks.append(_check(Rule.ALIGNED, circumstances.displacement, DISPLACED))
    if not acceptance.held_out:
        return tuple(checks)
    excess = noise_excess(count, acceptance, noise_given=given)
    checks += _object_checks(evidence, circumstances)
    checks.append(_check(Rule.NOISE, chi, floor * (1 + excess)))
    checks += _model_checks(evidence, circumstances)
    if evidence.outlines is not None:
        checks += _image_checks(evidence.outlines, circumstances)
    if circumstances.scanned:
        checks += _scan_checks(evidence, circumstances)
    if evidence.held_out is not None:
        checks.append(_check(Rule.HELD_OUT, evidence.held_out.advantage, -CLEAR))
    excuses = _excuses(evidence, circumstances)
    if _has_spare_phase(evidence, circumstances):
        excuses |= dict.fromkeys([Rule.EMPTY, Rule.BAND], Excuse.SPARE.value)
    return tuple(c if c.passed else replace(c, excuse=excuses.get(c.name, "")) for c in checks)


def objections(checks: tuple[Check, ...]) -> tuple[Check, ...]:
    """The failed checks that nothing outweighs. A refinement is accepted if there are none."""
    return tuple(check for check in checks if not (check.passed or check.excuse))


def in_doubt(checks: tuple[Check, ...], *, suspect: bool) -> bool:
    """Whether held-out data could change the verdict. A pass needs to be `suspect`."""
    if failed := {check.name for check in objections(checks)}:
        return failed <= _EXCUSABLE
    return suspect and all(check.excuse != Excuse.SLIGHT for check in checks)


def _excuses(evidence: Evidence, circumstances: Circumstances) -> dict[str, str]:
    if circumstances.textured:
        return {Rule.BAND: Excuse.UNUSED.value}
    excuses: dict[str, str] = {}
    held, outlines = evidence.held_out, evidence.outlines
    obvious = outlines is not None and outlines.prominence > OBVIOUS
    if evidence.unexplained(1.0) < (SLIGHT_IN_IMAGES if obvious else SLIGHT):
        excuses |= dict.fromkeys(_OF_FIT, Excuse.SLIGHT.value)
    if held is None or evidence.unexplained(PLAUSIBLE_CHI) > UNEXPLAINED:
        return excuses
    if held.advantage > CLEAR and held.control_chi > LARGE_WIN * held.refined_chi:
        return excuses | dict.fromkeys(_EXCUSABLE, Excuse.WIN.value)
    gain = evidence.smooth.chi / max(evidence.refined.chi, 1e-9)
    if held.advantage < -CLEAR or held.refined_chi > TIE * held.control_chi or gain <= 1:
        return excuses
    # A start that fits worse is no witness for where the interfaces lie.
    return excuses | dict.fromkeys(
        _EXCUSABLE if gain > FAR_BETTER else [Rule.BAND], Excuse.TIE.value
    )


def _has_spare_phase(evidence: Evidence, circumstances: Circumstances) -> bool:
    """Whether the start, too, shows just the phases that are not empty, and these fit the data."""
    volumes = evidence.volumes.refined
    return (
        2 <= len(circumstances.plateaus) == len(volumes) - volumes.count(0) < len(volumes)
        and volumes[0] > 0
        and not _splits_background(evidence, circumstances.values)
        and evidence.refined.chi <= Acceptance.fit_tolerance
    )


def _splits_background(evidence: Evidence, values: tuple[float, ...]) -> bool:
    """A second phase of nearly the background's value would make an object of much of it."""
    slivers = evidence.zones is not None and not evidence.zones.voxels[0]
    least = (VALUE_ERROR if slivers else DISTINCT) * (values[-1] - values[0])
    return evidence.volumes.refined[0] > 0 and 0 <= values[1] - values[0] < least


def _object_checks(evidence: Evidence, circumstances: Circumstances) -> Iterator[Check]:
    split = _splits_background(evidence, circumstances.values)
    yield _check(Rule.EMPTY, evidence.volumes.refined.count(0) + split, 0)
    if (pieces := evidence.pieces) is None:
        return
    # One piece is the surroundings.
    count = max(sum(pieces.refined) - 1, 1)
    # A threshold breaks a crack into holes, so the loss of one is left to the checks of fit.
    lost = pieces.lost[0] + max(pieces.lost[1] - 1, 0)
    yield _check(Rule.OBJECT, math.sqrt(evidence.explained / count), OBJECT_SCORE)
    # Where every phase is free, a piece that leaves the labels stays in the field.
    if len(circumstances.free) == len(circumstances.values):
        return
    yield _check(Rule.LOST, lost / (count + lost), LOST)
    # Only uniform phases draw a grey shade as a halftone.
    if not circumstances.textured:
        yield _check(Rule.GAINED, sum(pieces.gained) / sum(pieces.start), GAINED)


def _model_checks(evidence: Evidence, circumstances: Circumstances) -> Iterator[Check]:
    values = circumstances.values
    if evidence.flat is not None:
        yield _check(Rule.MODEL, evidence.unexplained(PLAUSIBLE_CHI), UNEXPLAINED)
    if evidence.zones is not None:
        levels = evidence.zones.levels
        worst = max(range(len(values)), key=lambda n: levels[n] * (n not in circumstances.free))
        others = max(1.0, *levels[:worst], *levels[worst + 1 :])
        yield _check(Rule.EVEN, levels[worst] / others, UNEVEN)
    if len(circumstances.plateaus) > len(values) and not circumstances.free:
        steps = sorted(high - low for low, high in pairwise(circumstances.plateaus))
        contrast = max(values[-1] - values[0], 1e-30)
        yield _check(Rule.PLATEAUS, steps[-len(values)] / contrast, MERGED_STEP)


def _image_checks(outlines: Outlines, circumstances: Circumstances) -> Iterator[Check]:
    wide = circumstances.blur > WIDE_BLUR
    if circumstances.textured:
        yield _check(Rule.EDGES, outlines.prominence, WIDE_PROMINENCE if wide else PROMINENCE)
        if circumstances.fixed:
            error = max(abs(outlines.offset(phase)) for phase in circumstances.fixed)
            yield _check(Rule.VALUES, error, VALUE_ERROR)
    if circumstances.blur_fitted:
        yield _check(Rule.RESOLVED, outlines.resolved, WELL_RESOLVED)
    elif not circumstances.free:  # A free phase's field holds even where its outline does not.
        yield _check(Rule.RESOLVED, outlines.resolved, RESOLVED)


def _scan_checks(evidence: Evidence, circumstances: Circumstances) -> Iterator[Check]:
    yield _check(Rule.DIRECTIONS, circumstances.directions, DIRECTIONS)
    error = math.hypot(*outline_errors(evidence, circumstances))
    yield _check(Rule.OVERLAP, max(1 - error / evidence.thickness, 0.0), OVERLAP)


def outline_errors(evidence: Evidence, circumstances: Circumstances) -> tuple[float, float]:
    """In voxels: how far noise misplaces a scan's outlines, and how far a wrong centre does."""
    centring = evidence.centring
    offset = 0.0 if centring is None else max(centring.offset - centring.error, 0.0)
    return POOLED * math.sqrt(circumstances.jitter), OFF_CENTRE * offset


def _check(rule: Rule, value: float, limit: float) -> Check:
    passed = value >= limit if rule in _LOWER_LIMITS else value <= limit
    return Check(rule.value, float(value), float(limit), passed)
