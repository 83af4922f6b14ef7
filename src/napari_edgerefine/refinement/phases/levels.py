"""Phase values and thresholds to start a refinement from."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, finite_array
from napari_edgerefine.errors import InputError
from napari_edgerefine.imaging.thresholds import (
    Histogram,
    mass_matched_fraction,
    multi_otsu,
    sorted_values,
    split_level,
)
from napari_edgerefine.numerals import listed, number

MOST_PHASES = 16
# A softened blob falls short of its true value, so an outer minority starts this far out.
_FAR_QUANTILE = 0.9
# A field that spans less than this share of the given contrast is in other units.
_FAINTEST = 0.02


@dataclass(frozen=True, init=False)
class VolumeFractions:
    """Thresholds that give each phase a known share of the voxels.

    Give one share per phase from the lowest up, or leave out that of the lowest:
    `VolumeFractions(0.3)` and `VolumeFractions(0.7, 0.3)` are the same for two phases.
    """

    fractions: tuple[float, ...]

    def __init__(self, *fractions: float | Sequence[float]) -> None:
        shares = np.hstack([[], *fractions]).astype(float)
        if not (shares.size and (shares > 0).all() and shares.sum() <= 1 + 1e-3):
            raise InputError(
                f"The volume fractions are {fractions}; give positive shares that sum to at most 1."
            )
        object.__setattr__(self, "fractions", tuple(shares.tolist()))

    def shares_below(self, phases: int) -> list[float]:
        """Per threshold, the share of the voxels below it."""
        given, total = len(self.fractions), sum(self.fractions)
        if given != (phases if abs(total - 1) <= 1e-3 else phases - 1):
            raise InputError(
                f"The volume fractions {self.fractions} do not suit {phases} phases. Give "
                f"{phases} that sum to 1, or those of the upper {phases - 1}."
            )
        return [1 - sum(self.fractions[start:]) for start in range(given - phases + 1, given)]


LevelsChoice: TypeAlias = int | Literal["auto"] | Sequence[float | None]
ThresholdChoice: TypeAlias = (
    Literal["auto", "otsu", "midpoint", "mass"] | VolumeFractions | float | Sequence[float]
)


@dataclass(frozen=True)
class Levels:
    """Ascending phase values, and one threshold between each two."""

    values: tuple[float, ...]
    thresholds: tuple[float, ...]


def estimate_levels(
    field: ArrayLike, levels: LevelsChoice = 2, threshold: ThresholdChoice = "auto"
) -> Levels:
    """The phases of a smooth field.

    Parameters
    ----------
    levels
        A number of phases, or their values in ascending order with None for those to estimate.
    threshold
        "otsu"; "midpoint" of neighbouring values; "mass", which keeps the field's mean;
        `VolumeFractions`; or the thresholds themselves. "auto" takes midpoints where all values
        are given and the field reaches them, and Otsu's thresholds otherwise.
    """
    given = given_values(levels)
    values = sorted_values(field)
    _check_bracket(values, given)
    if isinstance(threshold, str):
        thresholds = _by_rule(values, given, threshold)
    elif isinstance(threshold, VolumeFractions):
        thresholds = [split_level(values, share) for share in threshold.shares_below(len(given))]
    else:
        thresholds = _explicit(threshold, len(given))
    phases = _phase_values(values, given, thresholds)
    if not _alternate(phases, thresholds):
        raise InputError(
            f"The phase values {_listed(phases)} do not bracket the thresholds "
            f"{_listed(thresholds)}: the field runs from {_span(values)}. "
            "Correct them, or leave values as None to have them estimated."
        )
    return Levels(tuple(phases), tuple(thresholds))


def given_values(levels: LevelsChoice) -> list[float | None]:
    advice = f"give a number of phases from 2 to {MOST_PHASES}, or one value or None per phase"
    if isinstance(levels, str) and levels == "auto":
        return [None, None]
    if isinstance(levels, numbers.Integral) and 2 <= int(levels) <= MOST_PHASES:
        return [None] * int(levels)
    entries = np.asarray(levels, dtype=object)
    numeric = all(entry is None or isinstance(entry, numbers.Real) for entry in entries.flat)
    if entries.ndim != 1 or not 2 <= entries.size <= MOST_PHASES or not numeric:
        raise InputError(f"The levels are {levels!r}; {advice}.")
    given = [None if entry is None else float(entry) for entry in entries]
    known = [value for value in given if value is not None]
    if not (np.isfinite(known).all() and (np.diff(known) > 0).all()):
        raise InputError(f"The levels are {levels!r}; give finite values in ascending order.")
    return given


def _check_bracket(values: Array, given: list[float | None]) -> None:
    """Refuse values that lie wholly to one side of the field, or are in other units."""
    lowest, highest = given[0], given[-1]
    contrast = 0.0 if lowest is None or highest is None else highest - lowest
    if (
        (lowest is not None and lowest >= values[-1])
        or (highest is not None and highest <= values[0])
        or values[-1] - values[0] < _FAINTEST * contrast
    ):
        raise InputError(
            f"The levels {tuple(given)} do not bracket the field, which runs from "
            f"{_span(values)}. Give them in the field's units, or as None."
        )


def _by_rule(values: Array, given: list[float | None], rule: str) -> list[float]:
    if rule not in ("auto", "otsu", "midpoint", "mass"):
        raise InputError(
            f"The threshold is {rule!r}; choose 'auto', 'otsu', 'midpoint' or 'mass', or give "
            "VolumeFractions or numbers."
        )
    phases = [value for value in given if value is not None]
    if rule in ("auto", "otsu") or None in given:
        cuts = list(multi_otsu(Histogram.of_sorted(values), len(given)))
        if rule == "otsu" or (rule == "auto" and _otsu_serves(values, given, cuts)):
            return cuts
        phases = _phase_values(values, given, cuts)
    if rule == "mass" and (np.diff(phases) > 0).all():
        return [_mass_matched(values, phases, step) for step in range(len(phases) - 1)]
    return _midpoints(phases)


def _otsu_serves(values: Array, given: list[float | None], cuts: list[float]) -> bool:
    """Whether "auto" keeps Otsu's thresholds rather than taking midpoints."""
    phases = _phase_values(values, given, cuts)
    if None in given:
        # With the outer values on the wrong side no threshold helps, and the final check says so.
        return _alternate(phases, cuts) or phases[0] >= cuts[0] or phases[-1] <= cuts[-1]
    shown = _phase_values(values, [None] * len(given), cuts)
    too_faint = not _alternate(shown, _midpoints(phases))
    return too_faint and (_alternate(phases, cuts) or len(given) == 2)


def _alternate(phases: Sequence[float], cuts: Sequence[float]) -> bool:
    return all(low < cut < high for (low, high), cut in zip(pairwise(phases), cuts, strict=True))


def _mass_matched(values: Array, phases: list[float], step: int) -> float:
    """Each step between two phases keeps the mass that the field has between their values."""
    low, high = phases[step : step + 2]
    floor = -np.inf if step == 0 else low
    ceiling = np.inf if step == len(phases) - 2 else high
    fraction = mass_matched_fraction(values.clip(floor, ceiling), low, high)
    return split_level(values, 1 - fraction)


def _midpoints(phases: Sequence[float]) -> list[float]:
    return [(low + high) / 2 for low, high in pairwise(phases)]


def _explicit(threshold: float | Sequence[float], phases: int) -> list[float]:
    cuts = finite_array(threshold, "threshold").astype(float).ravel()
    if cuts.size != phases - 1 or not (np.diff(cuts) > 0).all():
        raise InputError(
            f"The thresholds are {threshold}; {phases} phases need {phases - 1}, ascending."
        )
    return [float(cut) for cut in cuts]


def _phase_values(values: Array, given: list[float | None], thresholds: list[float]) -> list[float]:
    """Given values, and for the rest a robust statistic of their class."""
    classes = np.split(values, np.searchsorted(values, thresholds, side="right"))
    largest = max(members.size for members in classes)
    outward = {0: 1 - _FAR_QUANTILE, len(classes) - 1: _FAR_QUANTILE}
    phases = []
    for phase, (members, value) in enumerate(zip(classes, given, strict=True)):
        if not members.size:
            raise InputError(
                f"Phase {phase} is empty: the thresholds {_listed(thresholds)} leave it no voxel "
                f"of a field that runs from {_span(values)}. Move them, or ask "
                "for fewer phases."
            )
        quantile = 0.5 if members.size == largest else outward.get(phase, 0.5)
        phases.append(
            float(members[round(quantile * (members.size - 1))]) if value is None else value
        )
    return phases


def _span(values: Array) -> str:
    return f"{number(values[0])} to {number(values[-1])}"


def _listed(values: Sequence[float]) -> str:
    return f"({listed(values)})"
