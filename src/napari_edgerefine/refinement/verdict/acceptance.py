"""The limits of the verdict, and the figures of its four basic rules."""

import math
from dataclasses import dataclass
from typing import Literal

from napari_edgerefine.options import Options, option
from napari_edgerefine.refinement.verdict.evidence import Evidence, Volumes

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
        "Go beyond the four basic rules: check the objects and their edges, and when in doubt, "
        "see whether the method or the control better predicts measurements hidden from both.",
        label="Further checks",
    )
    always_hold_out: bool = option(
        False,
        "Run the held-out check even when the verdict is not in doubt.",
        label="Always hold out",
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
