"""The verdict, as a pure function from evidence to checks."""

import math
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
#: Standard deviations by which the typical piece must stand out. Noise alone reaches five.
OBJECT_SCORE = 6.0
#: How many times as steep as its texture an image must be on the outlines. Random fields without
#: edges reach 2.8, and the hardest micro-CT images tried have 3.9.
PROMINENCE = 3.2
#: In voxels. A fitted blur that is wider can pass a smooth field off as edges more easily.
WIDE_BLUR, WIDE_PROMINENCE = 2.5, 4.5
#: A phase that keeps less of its contrast under a fitted blur has a size that trades against it.
#: A Gaussian haze passes for an object that keeps half.
RESOLVED, WIDE_RESOLVED = 0.4, 0.56
#: Over the contrast: how far the image may lie from a value that the user fixed.
VALUE_ERROR = 0.1


class Rule(StrEnum):
    FIT = "Data fit"
    COST = "Cost of sharpening"
    BAND = "Transition band"
    ORDER = "Phase order"
    OBJECT = "Object above noise"
    EDGES = "Edges above texture"
    RESOLVED = "Size against blur"
    VALUES = "Fixed values"
    NOISE = "Misfit beyond noise"
    HELD_OUT = "Held-out data"


#: What a better prediction of held-out data can make up for.
_EXCUSABLE = frozenset({Rule.FIT, Rule.COST, Rule.BAND, Rule.NOISE})
_LOWER_LIMITS = frozenset({Rule.OBJECT, Rule.EDGES, Rule.RESOLVED, Rule.HELD_OUT})


@dataclass(frozen=True)
class Check:
    """One that is `excused` has failed, and held-out data outweigh that."""

    name: str
    value: float
    limit: float
    passed: bool
    excused: bool = False

    @property
    def relation(self) -> str:
        """How a passing value stands to the limit."""
        return ">" if self.name == Rule.ORDER else "≥" if self.name in _LOWER_LIMITS else "≤"


@dataclass(frozen=True)
class Circumstances:
    """What the checks need to know of a run, beside its evidence.

    `fitted_blur` is the mean width in voxels of a blur that was fitted, and else None. The phases
    of a `textured` image may vary. `directions` is the share of edge directions that the data see.
    """

    values: tuple[float, ...]
    noise_given: bool
    fixed: tuple[int, ...] = ()
    fitted_blur: float | None = None
    textured: bool = False
    directions: float = 1.0


def run_checks(
    evidence: Evidence, circumstances: Circumstances, acceptance: Acceptance
) -> tuple[Check, ...]:
    """The four basic rules, then the further checks."""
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
    if not acceptance.held_out:
        return tuple(checks)
    if evidence.flat is not None and evidence.pieces is not None:
        pieces = max(sum(evidence.pieces.refined) - 1, 1)
        explained = max(evidence.flat - evidence.refined.whitened, 0.0) / max(chi, 1.0) ** 2
        checks.append(_check(Rule.OBJECT, math.sqrt(explained / pieces), OBJECT_SCORE))
    if evidence.outlines is not None:
        checks += _image_checks(evidence.outlines, circumstances)
    excess = noise_excess(count, acceptance, noise_given=given)
    checks.append(_check(Rule.NOISE, chi, floor * (1 + excess)))
    if evidence.held_out is not None:
        checks.append(_check(Rule.HELD_OUT, evidence.held_out.advantage, -CLEAR))
        if evidence.held_out.advantage > CLEAR:
            checks = [replace(c, excused=not c.passed and c.name in _EXCUSABLE) for c in checks]
    return tuple(checks)


def objections(checks: tuple[Check, ...]) -> tuple[Check, ...]:
    """The failed checks that nothing outweighs. A refinement is accepted if there are none."""
    return tuple(check for check in checks if not (check.passed or check.excused))


def in_doubt(checks: tuple[Check, ...], *, suspect: bool) -> bool:
    """Whether held-out data could change the verdict. A pass needs to be `suspect`."""
    failed = {check.name for check in objections(checks)}
    return failed <= _EXCUSABLE if failed else suspect


def _image_checks(outlines: Outlines, circumstances: Circumstances) -> list[Check]:
    checks, blur = [], circumstances.fitted_blur
    wide = blur is not None and blur > WIDE_BLUR
    if circumstances.textured:
        limit = WIDE_PROMINENCE if wide else PROMINENCE
        checks.append(_check(Rule.EDGES, outlines.prominence, limit))
        if circumstances.fixed:
            error = max(abs(outlines.offset(phase)) for phase in circumstances.fixed)
            checks.append(_check(Rule.VALUES, error, VALUE_ERROR))
    if blur is not None:
        checks.append(_check(Rule.RESOLVED, outlines.resolved, WIDE_RESOLVED if wide else RESOLVED))
    return checks


def _check(rule: Rule, value: float, limit: float) -> Check:
    return Check(
        rule.value, value, limit, value >= limit if rule in _LOWER_LIMITS else value <= limit
    )
