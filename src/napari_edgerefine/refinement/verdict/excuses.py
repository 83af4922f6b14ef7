"""What outweighs a failed check."""

from napari_edgerefine.refinement.verdict.evidence import Evidence, HeldOut
from napari_edgerefine.refinement.verdict.rules import (
    Check,
    Circumstances,
    Excuse,
    Rule,
    objections,
)

#: Standard errors by which held-out data must favour one field to count as a win or a loss.
CLEAR = 2.0
#: The ratio of the held-out χs in a large win or a large loss, at least, and in a tie, at most.
LARGE_WIN, LARGE_LOSS, TIE = 1.05, 1.03, 1.15
#: The start's χ over that of a fit that is far better.
FAR_BETTER = 1.5
#: A fit explains the data within this χ, or if it leaves no more than this share of the signal.
PLAUSIBLE_CHI, UNEXPLAINED = 2.0, 0.1
#: Shares of the signal that are too slight to move an edge: in any data, and in data that show the
#: edges plainly. Those are images of this prominence, and scans that see this share of directions.
SLIGHT, SLIGHT_IF_PLAIN, OBVIOUS, DENSE = 0.01, 0.04, 25.0, 0.97
#: Only a model that fits within this χ can vouch for what the data do not show directly.
EXACT_CHI = 1.1

_OF_FIT = frozenset({Rule.FIT, Rule.COST, Rule.NOISE})
#: What held-out data can make up for.
_EXCUSABLE = _OF_FIT | {Rule.BAND, Rule.GAINED}


def in_doubt(evidence: Evidence, checks: tuple[Check, ...], *, suspect: bool) -> bool:
    """Whether held-out data could change the verdict. A pass needs to be `suspect`."""
    if failed := {check.name for check in objections(checks)}:
        return failed <= _winnable(evidence)
    return suspect and all(check.excuse != Excuse.SLIGHT for check in checks)


def excuses_for(evidence: Evidence, circumstances: Circumstances) -> dict[str, str]:
    """By the name of each check that may fail, the reason."""
    excuses: dict[str, str] = {}
    if circumstances.textured:
        excuses[Rule.BAND] = Excuse.UNUSED.value
    else:
        if _is_slight(evidence, circumstances):
            excuses |= dict.fromkeys(_OF_FIT, Excuse.SLIGHT.value)
        excuses |= _by_held_out_data(evidence)
    if _has_spare_phase(evidence, circumstances):
        excuses |= dict.fromkeys([Rule.EMPTY, Rule.BAND], Excuse.SPARE.value)
    return excuses


def least_advantage(evidence: Evidence, held: HeldOut) -> float:
    """A large loss on held-out data need not be significant, unless the start is far worse."""
    large = held.refined_chi > LARGE_LOSS * held.control_chi
    return 0.0 if large and _gain(evidence) <= FAR_BETTER else -CLEAR


def _winnable(evidence: Evidence) -> frozenset[Rule]:
    """A short arc's hidden views are those at its ends, so predicting them tests the guess."""
    return _EXCUSABLE | {Rule.DIRECTIONS} if evidence.refined.chi <= EXACT_CHI else _EXCUSABLE


def _gain(evidence: Evidence) -> float:
    return evidence.smooth.chi / max(evidence.refined.chi, 1e-9)


def _is_slight(evidence: Evidence, circumstances: Circumstances) -> bool:
    obvious = evidence.outlines is not None and evidence.outlines.prominence > OBVIOUS
    dense = circumstances.scanned and circumstances.directions > DENSE
    return evidence.unexplained(1.0) < (SLIGHT_IF_PLAIN if obvious or dense else SLIGHT)


def _by_held_out_data(evidence: Evidence) -> dict[str, str]:
    held, gain = evidence.held_out, _gain(evidence)
    if held is None or evidence.unexplained(PLAUSIBLE_CHI) > UNEXPLAINED:
        return {}
    if held.advantage > CLEAR and held.control_chi > LARGE_WIN * held.refined_chi:
        return dict.fromkeys(_winnable(evidence), Excuse.WIN.value)
    if held.advantage < -CLEAR or held.refined_chi > TIE * held.control_chi or gain <= 1:
        return {}
    # A start that fits worse is no witness for where the interfaces lie.
    return dict.fromkeys(_EXCUSABLE if gain > FAR_BETTER else [Rule.BAND], Excuse.TIE.value)


def _has_spare_phase(evidence: Evidence, circumstances: Circumstances) -> bool:
    """Whether the start, too, shows just the phases that are not empty, and these fit the data."""
    volumes = evidence.volumes.refined
    return (
        2 <= len(circumstances.plateaus) == len(volumes) - volumes.count(0) < len(volumes)
        and volumes[0] > 0
        and evidence.refined.chi <= EXACT_CHI
    )
