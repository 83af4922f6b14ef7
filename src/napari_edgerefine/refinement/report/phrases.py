"""The verdict and the advice, in plain words."""

from napari_edgerefine.refinement.verdict.checks import Check, Rule, objections
from napari_edgerefine.refinement.verdict.evidence import Evidence

#: Beyond this χ of the control, the physics or the noise level is clearly off.
_POOR_FIT = 2.0

_FAULTS: dict[str, str] = {
    Rule.OBJECT: "holds nothing that stands out from the noise",
    Rule.EDGES: "has outlines on which the image is hardly steeper than elsewhere",
    Rule.RESOLVED: "has objects too small for the fitted blur, and so no different from haze",
    Rule.VALUES: "has a fixed phase value that the image contradicts",
    Rule.HELD_OUT: "predicts held-out measurements clearly worse than a fit without sharpening",
    Rule.FIT: "fits the data worse than allowed (χ {value:.3g}, limit {limit:.3g})",
    Rule.COST: "lost too much fit as it sharpened ({value:.3g}×, limit {limit:.3g}×)",
    Rule.NOISE: "misses the data by more than noise explains",
    Rule.BAND: "has phase volumes that the smooth field does not support",
    Rule.ORDER: "has phase values that crossed",
}

_UNEVEN = (
    "The object may not be piecewise constant. Set a phase that varies inside to free, or add a "
    "phase; if its edges are gradual, keep the smooth field."
)
_ADVICE: dict[str, str] = {
    Rule.OBJECT: "Check that this is the right image and channel.",
    Rule.EDGES: _UNEVEN,
    Rule.RESOLVED: "If the objects have edges, give the blur's width as measured on a bead.",
    Rule.VALUES: "Let the phase values be learned.",
    Rule.HELD_OUT: _UNEVEN,
    Rule.FIT: _UNEVEN,
    Rule.COST: _UNEVEN,
    Rule.NOISE: _UNEVEN,
    Rule.BAND: "A phase grew, shrank or vanished. Move the thresholds and values to the "
    "histogram's valleys and peaks, fix values that you know, or use fewer phases.",
    Rule.ORDER: "Use fewer phases, or fix the values that you know.",
}


def verdict(evidence: Evidence, checks: tuple[Check, ...], *, checks_physics: bool) -> str:
    failed = {check.name: check for check in objections(checks)}
    chi = evidence.refined.chi
    if failed:
        worst = next(failed[rule] for rule in _FAULTS if rule in failed)
        fault = _FAULTS[worst.name].format(value=worst.value, limit=worst.limit)
        sentence = f"Refused: the sharpened field {fault}, so the smooth field is kept"
    elif not all(check.passed for check in checks):
        assert evidence.held_out is not None
        only_band = all(check.passed or check.name == Rule.BAND for check in checks)
        rule = "the transition band" if only_band else f"a fit rule (χ {chi:.3g})"
        sentence = (
            f"Accepted: the sharpened field fails {rule}, but it predicts "
            f"held-out measurements clearly better than the control (χ "
            f"{evidence.held_out.refined_chi:.3g} against {evidence.held_out.control_chi:.3g}), "
            "which outweighs that"
        )
    else:
        poor = evidence.control.chi > _POOR_FIT
        fit = (
            "fits as well as one without sharpening"
            if poor
            else "explains the data within tolerance"
        )
        sentence = f"Accepted: the sharpened field {fit} (χ {chi:.3g})"
        if poor:
            sentence += ", but both miss the data by far more than the noise"
    return sentence + (
        "." if checks_physics else "; no physics was checked, only the image itself."
    )


def fixed_value_advice(roles: tuple[str, ...], checks: tuple[Check, ...]) -> tuple[str, ...]:
    if "fixed" not in roles or not objections(checks):
        return ()
    return (f"The fixed value of phase {roles.index('fixed')} may be off. Let it be learned.",)


def advice(
    evidence: Evidence, checks: tuple[Check, ...], *, checks_physics: bool
) -> tuple[str, ...]:
    steps = list(dict.fromkeys(_ADVICE[check.name] for check in objections(checks)))
    if steps and not checks_physics:
        steps.append("If the image is blurred, choose the blur physics and give or fit its width.")
    elif evidence.control.chi > (1.2 if steps else _POOR_FIT):
        steps.append(
            f"Even the control misses the data (χ {evidence.control.chi:.3g}), so the physics "
            "(PSF, boundary, geometry) or the noise level is off. Look at the residual with Check "
            "model."
        )
    elif steps:
        steps.append(
            "A wrong PSF width or rotation centre also spoils a sharp field more than a smooth "
            "one. Look at the residual with Check model, and fit the width or the centre."
        )
    if not steps and not all(evidence.volumes.refined):
        steps.append("One phase ended up empty, so fewer phases describe this object.")
    return tuple(steps)
