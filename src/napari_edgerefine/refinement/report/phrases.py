"""The verdict and the account of a run, in words fit for a methods section."""

from dataclasses import fields
from functools import cache
from importlib import metadata

from napari_edgerefine.numerals import listed, number
from napari_edgerefine.refinement.report.context import Context
from napari_edgerefine.refinement.verdict.acceptance import Acceptance
from napari_edgerefine.refinement.verdict.evidence import Evidence
from napari_edgerefine.refinement.verdict.rules import Check, Excuse, Rule, objections

#: The most telling first.
_FAULTS: dict[str, str] = {
    Rule.LABELS: "the labels are in the wrong place, as {value:.0%} of them lie on no edge",
    Rule.ALIGNED: "the labels are in the wrong place, as they lie to one side of their objects",
    Rule.OBJECT: "no object stands out from the noise",
    Rule.EMPTY: "a phase ended up empty",
    Rule.DISTINCT: "the two lowest phases have nearly the same value",
    Rule.ORDER: "the phase values crossed",
    Rule.VALUES: "the image lies {value:.0%} of its contrast from a fixed phase value",
    Rule.DIRECTIONS: "the data see only {value:.0%} of the directions that an edge can have",
    Rule.PLATEAUS: "one phase holds two distinct grey levels",
    Rule.EDGES: "the outlines are only {value:.2g} times as steep as the image's texture",
    Rule.RESOLVED: "the structure is too fine for its size to be measured under this blur",
    Rule.WIDER: "a thinner structure under a wider blur explains the image better",
    Rule.MODEL: "the refined field leaves {value:.0%} of the signal unexplained",
    Rule.LOST: "{value:.0%} of the objects and holes were lost, although the data show them",
    Rule.MISPLACED: "the data leave {value:.0%} of the rarer phase in doubt",
    Rule.HELD_OUT: "a fit without sharpening predicts held-out measurements better",
    Rule.FIT: "the refined field fits the data worse than allowed (χ {value:.3g}, limit "
    "{limit:.3g})",
    Rule.COST: "sharpening raised the misfit {value:.3g} times (limit {limit:.3g})",
    Rule.NOISE: "the refined field misses the data by more than noise explains (χ {value:.3g})",
    Rule.EVEN: "the data contradict the value inside one phase",
    Rule.GAINED: "the refined field broke up into many more pieces than the start has",
    Rule.BAND: "the phase volumes lie outside what the smooth field allows",
}


def verdict(evidence: Evidence, context: Context, checks: tuple[Check, ...]) -> str:
    if failed := {check.name: check for check in objections(checks)}:
        worst = next(failed[rule] for rule in _FAULTS if rule in failed)
        fault = _FAULTS[worst.name].format(value=worst.value, limit=worst.limit)
        sentence = f"Refused: {fault}, so the input is kept as it is"
    else:
        volumes = evidence.volumes.refined
        count, grounds = len(volumes) - volumes.count(0), _grounds(evidence, checks)
        sentence = f"Accepted: {count} phases with crisp edges {grounds}"
        if count < len(volumes):
            sentence += f"; the data hold no more, so phase {volumes.index(0)} is empty"
    unchecked = "" if context.checks_physics else "; no physics was checked, only the image itself"
    return f"{sentence}{unchecked}."


def _grounds(evidence: Evidence, checks: tuple[Check, ...]) -> str:
    chi, held = evidence.refined.chi, evidence.held_out
    excuses = {check.excuse for check in checks}
    if held is not None and Excuse.WIN in excuses:
        return (
            "predict held-out measurements better than a fit without sharpening "
            f"(χ {held.refined_chi:.3g} against {held.control_chi:.3g})"
        )
    if Excuse.TIE in excuses:
        return (
            f"fit the data better than the start (χ {chi:.3g} against "
            f"{evidence.smooth.chi:.3g}), and predict held-out measurements no worse than a fit "
            "without sharpening"
        )
    if Excuse.SLIGHT in excuses:
        return f"explain all but {evidence.unexplained(1.0):.1%} of the signal (χ {chi:.3g})"
    for check in checks:
        if check.name == Rule.EDGES:
            return (
                "explain the image under its fitted shading and texture, and their outlines are "
                f"{check.value:.1f} times as steep as that texture"
            )
    if evidence.control.chi > 2:
        return f"fit the data as well as a smooth field can (χ {chi:.3g}, which is above the noise)"
    return f"explain the data (χ {chi:.3g})"


def blur(context: Context) -> str:
    """A sentence on the blur's widths, or nothing for other physics."""
    if not context.blur:
        return ""
    pairs = zip(context.blur, context.spacing, strict=True)
    widths = listed((width * side for width, side in pairs), 3)
    axes = ", ".join("zyx"[-len(context.spacing) :])
    origin = "fitted to the edges" if context.has_note("parameter") else "as given"
    return f"The blur has σ ({axes}) = {widths} {context.unit or 'px'}, {origin}."


def methods(context: Context, acceptance: Acceptance, checks: tuple[Check, ...]) -> str:
    """What was done, and with which settings."""
    calibration = context.calibration
    phases = ", ".join(
        f"{number(value)} ({role})"
        for value, role in zip(calibration.values, context.roles, strict=True)
    )
    if calibration.appearance is not None:
        noise = "Shading and the spectrum of noise and texture were fitted to the image."
    else:
        noise = next((note.text for note in context.notes if note.topic == "noise"), "")
    options = {name: value for name, value in context.options.items() if value not in (None, [])}
    limits = {
        entry.name: getattr(acceptance, entry.name)
        for entry in fields(acceptance)
        if getattr(acceptance, entry.name) != entry.default
    }
    failed = ", ".join(check.name.lower() for check in objections(checks))
    sentences = (
        f"Edges were refined with napari-edgerefine {_version()} (method: "
        f"{context.method.lower()}; forward model: {context.physics}), starting from "
        f"{_origin(context)}.",
        f"The {len(context.roles)} phases have the values {phases}.",
        blur(context),
        noise,
        f"The method's settings were: {_settings(options)}." if options else "",
        f"The result was judged by {len(checks)} checks, with "
        f"{_settings(limits) or 'their default limits'}, and "
        + (f"refused on: {failed}." if failed else "accepted."),
    )
    return " ".join(filter(None, sentences))


def _origin(context: Context) -> str:
    look, cuts = context.calibration.appearance, listed(context.calibration.thresholds)
    if context.labelled:
        return "given labels"
    if look is None or look.start.marked:
        return f"a threshold at {cuts}"
    return f"a threshold that follows the shading, typically at {cuts}"


def _settings(settings: dict[str, object]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in settings.items())


@cache
def _version() -> str:
    return metadata.version("napari-edgerefine")
