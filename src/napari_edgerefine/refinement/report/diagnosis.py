"""The one likely cause of a refusal, and the setting that would mend it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from napari_edgerefine.refinement.report.context import Context
from napari_edgerefine.refinement.verdict.checks import SHORT_ARC, WELL_RESOLVED
from napari_edgerefine.refinement.verdict.evidence import Evidence, Zones
from napari_edgerefine.refinement.verdict.rules import Rule

#: A zone of the misfit map stands out at this many standard deviations.
_STANDS_OUT = 1.5
#: The rotation centre is off beyond this many standard errors, and this many voxels.
_OFF_CENTRE, _LEAST_OFFSET = 2.0, 0.25
#: Beyond these χ of the control, a given noise level is off, and the physics.
_NOISE_OFF, _PHYSICS_OFF = 1.2, 2.0


@dataclass(frozen=True)
class Remedy:
    """`changes` are for `Settings.changed`, and `without` names an input to leave out."""

    label: str
    changes: dict[str, Any] = field(default_factory=dict)
    without: str | None = None

    @property
    def command_line(self) -> str:
        """What to do to the command that gave the refusal."""
        words = [f"--set {name}={_typed(value)}" for name, value in self.changes.items()]
        steps = [f"add {' '.join(words)}"] if words else []
        return " and ".join(steps + ([f"leave out --{self.without}"] if self.without else []))


def _typed(value: object) -> str:
    """In double quotes where a shell would take brackets for a pattern."""
    text = value if isinstance(value, str) else json.dumps(value)
    return f'"{text}"' if "[" in text else text


@dataclass(frozen=True)
class Diagnosis:
    advice: str
    remedy: Remedy | None = None


def diagnose(evidence: Evidence, context: Context, failed: frozenset[str]) -> Diagnosis:
    """A wrong input explains any failure, and wrong phases most, so those are looked for first."""
    for causes in (_wrong_inputs, _wrong_phases, _wrong_model, _weak_data, _wrong_prior):
        for found in causes(evidence, context, failed):
            return found
    return Diagnosis(
        "The data prefer gradual transitions to crisp ones, so this object may have no edges. "
        "Keep the smooth field."
    )


def remark(evidence: Evidence, context: Context) -> Diagnosis | None:
    """What could still be improved in an accepted run."""
    count, empty = len(context.roles), evidence.volumes.refined.count(0)
    if empty:
        return _other_count(f"The data do not hold {count} distinct phases", count - empty, context)
    if found := _wrong_centre(evidence):
        return found
    if evidence.outlines is not None and evidence.outlines.resolved < WELL_RESOLVED:
        return Diagnosis(
            "The structure is hardly thicker than the blur, so its size holds only for this exact "
            "PSF: an error in its width changes the size at least twice as much. Check the PSF on "
            "a small bead."
        )
    if evidence.zones is not None and 0 in evidence.zones.voxels[1 : count - 1]:
        phase = evidence.zones.voxels.index(0, 1)
        finding = f"Phase {phase} is nowhere thicker than an edge, and may only be a sheath"
        return _other_count(finding, count - 1, context)
    return None


def _wrong_inputs(
    evidence: Evidence, context: Context, failed: frozenset[str]
) -> Iterator[Diagnosis]:
    if evidence.zones is not None and _wanted_outside(evidence.zones):
        yield Diagnosis(
            "The support is in the wrong place: the data show objects outside it. Check its "
            "position and orientation against the image.",
            Remedy("Leave out the support", {"air_support": False}, "support"),
        )
    if context.labelled and failed & {Rule.LABELS, Rule.ALIGNED, Rule.OBJECT, Rule.BAND}:
        yield Diagnosis(
            "The labels do not lie on the image's objects. Check that they belong to this image, "
            "and are neither shifted nor flipped.",
            Remedy("Leave out the labels", without="labels"),
        )
    if Rule.OBJECT in failed:
        what = "scan" if context.scanned else "image and channel"
        yield Diagnosis(f"The data hold only noise. Check that this is the right {what}.")
    if (fixed := context.circumstances.fixed) and Rule.DIRECTIONS not in failed:
        if (outlines := evidence.outlines) is not None:
            fixed = (max(fixed, key=lambda phase: abs(outlines.offset(phase))),)
        yield Diagnosis(
            f"The fixed value of phase {fixed[0]} is likely off. Let it be learned.",
            Remedy("Learn all values", {"method.fixed_phases": []}),
        )


def _wanted_outside(zones: Zones) -> bool:
    """Whether the misfit is worse outside the support than in any phase, or calls for more."""
    *inside, _, outside = zones.levels
    mean = zones.excluded / max(zones.voxels[-1], 1)
    return outside > max(1.0, *inside) or mean > max(1.0, outside / 4)


def _wrong_phases(
    evidence: Evidence, context: Context, failed: frozenset[str]
) -> Iterator[Diagnosis]:
    count, shown = len(context.roles), len(context.plateaus)
    if shown > count and not context.labelled:
        yield _other_count(f"The start shows {shown} distinct grey levels", shown, context)
    if count > 2 and failed & {Rule.EMPTY, Rule.DISTINCT, Rule.ORDER}:
        yield _other_count(f"The data do not hold {count} distinct phases", count - 1, context)
    if 0 < shown < count and failed & {Rule.BAND, Rule.RESOLVED}:
        yield _other_count(f"The start shows only {shown} distinct grey levels", shown, context)


def _other_count(finding: str, count: int, context: Context) -> Diagnosis:
    named = (name for name in ("free_phases", "fixed_phases") if context.options.get(name))
    modes: dict[str, Any] = {f"method.{name}": [] for name in named}
    return Diagnosis(
        f"{finding}. Use {count} phases.",
        Remedy(f"Use {count} phases", {"levels": count, "threshold": "auto", **modes}),
    )


def _weak_data(evidence: Evidence, context: Context, failed: frozenset[str]) -> Iterator[Diagnosis]:
    if context.directions < SHORT_ARC:
        yield Diagnosis(
            f"The views span only {180 * context.directions:.0f}°, so edges that face the other "
            "directions are the prior's guess. Scan a wider arc."
        )
    if Rule.MISPLACED in failed:
        yield Diagnosis(
            "The scan is too noisy for structure this fine. Take more views or a longer exposure."
        )
    if Rule.EDGES in failed:
        yield Diagnosis(
            "The image varies gradually, or its texture is as strong as its edges. Keep the "
            + ("labels as drawn." if context.labelled else "image, or the threshold.")
        )
    if Rule.WIDER in failed:
        yield Diagnosis(
            "The blur is wider than was assumed, so this structure is drawn too thick. Give a PSF "
            "measured on a small bead."
        )
    if Rule.RESOLVED in failed:
        fitted = context.circumstances.blur_fitted
        yield Diagnosis(
            "The structure is hardly thicker than the blur, so a thinner, brighter one gives the "
            "same image. "
            + ("Give a PSF measured on a small bead, or " if fitted else "To measure it, ")
            + "image it at a higher resolution."
        )


def _wrong_centre(evidence: Evidence) -> Diagnosis | None:
    centring = evidence.centring
    if centring is None or centring.offset < max(_OFF_CENTRE * centring.error, _LEAST_OFFSET):
        return None
    return Diagnosis(
        "The views lie to one side of their prediction, so the rotation centre is off, by about "
        f"{centring.offset:.1f} voxels.",
        Remedy("Estimate the rotation centre", {"physics.centre": None}),
    )


def _wrong_model(
    evidence: Evidence, context: Context, failed: frozenset[str]
) -> Iterator[Diagnosis]:
    zones, fit, options = evidence.zones, evidence.refined, context.options
    if zones is None:
        return
    if found := _wrong_centre(evidence):
        yield found
    imaged, given = evidence.outlines is not None, context.circumstances.noise_given
    if given and fit.chi > _NOISE_OFF and (imaged or evidence.control.chi > _NOISE_OFF):
        yield Diagnosis(
            f"The data scatter {fit.chi:.2g} times as much as the noise level that was given. "
            "Have the noise estimated.",
            Remedy("Estimate the noise", {"noise": None}),
        )
    if not context.checks_physics and failed & {Rule.FIT, Rule.COST, Rule.NOISE}:
        yield Diagnosis(
            "Crisp edges alone miss the image, as no blur was allowed for. Choose the blur.",
            Remedy("Fit a blur", {"physics.kind": "blur"}),
        )
    if imaged and options.get("free_phases"):
        yield Diagnosis(
            "A free phase takes the place of the model of an image's texture and shading, which "
            "suits it better. Let every phase be learned.",
            Remedy("Learn all phases", {"method.free_phases": []}),
        )
    if evidence.control.chi > _PHYSICS_OFF:
        scan = "the angles, the direction of rotation and the distances"
        parts = scan if context.scanned else "the PSF's shape" if imaged else "its parameters"
        yield Diagnosis(
            "The physics does not describe these data: even a fit without sharpening has χ "
            f"{evidence.control.chi:.3g}. Check {parts}."
        )


def _wrong_prior(
    evidence: Evidence, context: Context, failed: frozenset[str]
) -> Iterator[Diagnosis]:
    if evidence.zones is None or evidence.pieces is None:
        return
    options, interiors = context.options, evidence.zones.levels[: len(context.roles)]
    phase = interiors.index(max(interiors))
    # A lost object leaves its misfit in the lowest phase, and a lost hole in another.
    if Rule.LOST in failed and evidence.pieces.lost[phase > 0] and options.get("smoothness"):
        less: dict[str, Any] = {"method.smoothness": float(f"{options['smoothness'] / 5:.2g}")}
        if options.get("perimeter", "auto") != "auto":
            less = {"method.perimeter": "auto"}
        yield Diagnosis(
            "Small objects or holes were smoothed away. Smooth the outlines less.",
            Remedy("Smooth less", less),
        )
    if interiors[phase] > _STANDS_OUT and "free_phases" in options and not options["free_phases"]:
        yield Diagnosis(
            f"The misfit lies inside phase {phase}, so its value varies. Set it to free.",
            Remedy(f"Free phase {phase}", {"method.free_phases": [phase]}),
        )
    if failed & {Rule.EMPTY, Rule.ORDER} or failed <= {Rule.BAND, Rule.LOST, Rule.GAINED}:
        yield Diagnosis(
            "The result strayed from the thresholded start, so the start divides the phases "
            "badly. Move the thresholds to the histogram's valleys."
        )
