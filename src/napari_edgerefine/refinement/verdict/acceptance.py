"""The verdict, as a pure function from evidence to checks."""

import math
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import Literal

from napari_edgerefine.options import Options, option
from napari_edgerefine.refinement.verdict.evidence import Evidence, Volumes

#: Standard errors by which held-out data must favour one field to count as a clear win or loss.
CLEAR = 2.0
#: A loss of fit is not noise beyond this many standard deviations of χ, and beyond this share,
#: which is about how well a noise level and a voxelised model are ever known.
FAR, LEAST_EXCESS = 4.0, 0.025
#: An estimated noise level scatters about twice as much as χ itself.
FAR_IF_ESTIMATED = 9.5


@dataclass(frozen=True)
class Acceptance(Options):
    """When a refinement is accepted. `held_out=False` leaves exactly the four basic rules."""

    fit_tolerance: float = option(
        1.1,
        "The factor by which the refined field may fit worse than the reference.",
        label="Fit tolerance",
        minimum=1.0,
        maximum=100.0,
    )
    held_out: bool = option(
        True,
        "When the verdict is in doubt, refit without some measurements and see whether the method "
        "or the control predicts them better.",
        label="Held-out check",
    )
    always_hold_out: bool = option(
        False,
        "Run the held-out check even when the verdict is not in doubt.",
        label="Always run it",
        rare=True,
    )
    reference: Literal["auto", "smooth", "control"] = option(
        "auto",
        "The fit to compare with. Auto takes the smooth field if it is at a given noise level, "
        "and otherwise the better of it and the control.",
        label="Reference",
        rare=True,
    )
    band: float = option(
        0.25,
        "The smooth transition reaches this share of the contrast to either side of the midpoint.",
        label="Band",
        minimum=0.0,
        maximum=0.5,
        rare=True,
    )
    max_volume_change: float = option(
        0.3,
        "How far, relatively, a phase's volume may lie outside the smooth transition band.",
        label="Volume change",
        minimum=0.0,
        maximum=100.0,
        rare=True,
    )

    def unused(self) -> frozenset[str]:
        return frozenset() if self.held_out else frozenset({"always_hold_out"})


class Rule(StrEnum):
    FIT = "Data fit"
    COST = "Cost of sharpening"
    BAND = "Transition band"
    ORDER = "Phase order"
    NOISE = "Misfit beyond noise"
    HELD_OUT = "Held-out data"


@dataclass(frozen=True)
class Check:
    name: str
    value: float
    limit: float
    passed: bool


def run_checks(
    evidence: Evidence, values: tuple[float, ...], acceptance: Acceptance, *, noise_given: bool
) -> tuple[Check, ...]:
    """The four rules, then the two that come with the held-out check."""
    chi, count = evidence.refined.chi, evidence.refined.count
    floor = max(reference_chi(evidence, acceptance, noise_given=noise_given), 1.0)
    cost = math.sqrt(evidence.refined.whitened / max(evidence.unsharpened, count))
    gap = min(high - low for low, high in pairwise(values))
    checks = [
        _at_most(Rule.FIT, chi, acceptance.fit_tolerance * floor),
        _at_most(Rule.COST, cost, acceptance.fit_tolerance),
        _at_most(Rule.BAND, band_deviation(evidence.volumes), acceptance.max_volume_change),
        Check(Rule.ORDER.value, gap, 0.0, gap > 0),
    ]
    if acceptance.held_out:
        excess = noise_excess(count, acceptance, noise_given=noise_given)
        checks.append(_at_most(Rule.NOISE, chi, floor * (1 + excess)))
        if evidence.held_out is not None:
            advantage = evidence.held_out.advantage
            checks.append(Check(Rule.HELD_OUT.value, advantage, -CLEAR, advantage >= -CLEAR))
    return tuple(checks)


def vouched_for(checks: tuple[Check, ...]) -> bool:
    """Whether held-out data clearly favour the refined field."""
    return any(check.name == Rule.HELD_OUT and check.value > CLEAR for check in checks)


def objections(checks: tuple[Check, ...]) -> tuple[Check, ...]:
    """The failed checks that nothing outweighs. A refinement is accepted if there are none."""
    failed = tuple(check for check in checks if not check.passed)
    return tuple(c for c in failed if c.name == Rule.ORDER) if vouched_for(checks) else failed


def in_doubt(checks: tuple[Check, ...], *, suspect: bool) -> bool:
    """Whether held-out data could change the verdict. A pass needs to be `suspect`."""
    failed = {check.name for check in objections(checks)}
    return Rule.ORDER not in failed if failed else suspect


def noise_excess(count: int, acceptance: Acceptance, *, noise_given: bool) -> float:
    """The share by which noise alone can raise χ."""
    excess = max((FAR if noise_given else FAR_IF_ESTIMATED) / math.sqrt(2 * count), LEAST_EXCESS)
    # One who widens the tolerance expects that much model error.
    return excess + max(acceptance.fit_tolerance - Acceptance.fit_tolerance, 0.0)


def reference_chi(evidence: Evidence, acceptance: Acceptance, *, noise_given: bool) -> float:
    smooth, control = evidence.smooth.chi, evidence.control.chi
    if acceptance.reference != "auto":
        return smooth if acceptance.reference == "smooth" else control
    return smooth if noise_given and smooth <= acceptance.fit_tolerance else min(smooth, control)


def bands(volumes: Volumes) -> list[tuple[float, float, float]]:
    """Per interface, the shares of the volume above it: core, refined and outer."""
    total = sum(volumes.refined)
    counts = zip(volumes.cores, volumes.middles, volumes.outers, strict=True)
    return [(core / total, middle / total, outer / total) for core, middle, outer in counts]


def band_deviation(volumes: Volumes) -> float:
    """How far the worst interface lies outside its band, measured on the side with less volume."""
    worst = 0.0 if all(volumes.refined) else 1.0
    least = 1 / sum(volumes.refined)
    for low, refined, high in bands(volumes):
        if low + high > 1:
            low, refined, high = 1 - high, 1 - refined, 1 - low
        worst = max(worst, (low - refined) / max(low, least), (refined - high) / max(high, least))
    return worst


def _at_most(rule: Rule, value: float, limit: float) -> Check:
    return Check(rule.value, value, limit, value <= limit)
