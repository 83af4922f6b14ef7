"""The names of the checks, and what they know of a run."""

from dataclasses import dataclass
from enum import StrEnum


class Rule(StrEnum):
    FIT = "Data fit"
    COST = "Cost of sharpening"
    BAND = "Transition band"
    ORDER = "Phase order"
    OBJECT = "Object above noise"
    EMPTY = "Empty phases"
    DISTINCT = "Contrast of phase 1"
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
    WIDER = "Gain by a wider blur"
    VALUES = "Fixed values"
    DIRECTIONS = "Directions seen"
    MISPLACED = "Volume in doubt"
    HELD_OUT = "Held-out data"


class Excuse(StrEnum):
    """Why a failed check does not count."""

    WIN = "outweighed by held-out data"
    TIE = "outweighed by the gain over the start"
    SLIGHT = "too slight to matter"
    UNUSED = "waived, as the smooth field was not the start"
    SPARE = "waived, as the data show one phase fewer"


_LOWER_LIMITS = frozenset(
    {Rule.OBJECT, Rule.DISTINCT, Rule.EDGES, Rule.RESOLVED, Rule.DIRECTIONS, Rule.HELD_OUT}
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
    ndim: int = 2


def objections(checks: tuple[Check, ...]) -> tuple[Check, ...]:
    """The failed checks that nothing outweighs. A refinement is accepted if there are none."""
    return tuple(check for check in checks if not (check.passed or check.excuse))


def checked(rule: Rule, value: float, limit: float) -> Check:
    passed = value >= limit if rule in _LOWER_LIMITS else value <= limit
    return Check(rule.value, float(value), float(limit), passed)
