"""The measurements that a verdict rests on. All are sums, so the tiles of a volume add up."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class Sums:
    def __add__(self, other: Self) -> Self:
        pairs = ((getattr(self, part.name), getattr(other, part.name)) for part in fields(self))
        return type(self)(*(_add(*pair) for pair in pairs))


def _add(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return tuple(map(_add, first, second)) if isinstance(first, tuple) else first + second


@dataclass(frozen=True)
class Fit(Sums):
    """Sums of squares over the measured entries: residuals, residuals over noise, and data."""

    count: int
    squares: float
    whitened: float
    data_squares: float

    @property
    def rmse(self) -> float:
        return math.sqrt(self.squares / self.count)

    @property
    def relative_rmse(self) -> float:
        return math.sqrt(self.squares / self.data_squares) if self.data_squares else 0.0

    @property
    def chi(self) -> float:
        return math.sqrt(self.whitened / self.count)


@dataclass(frozen=True)
class HeldOut(Sums):
    """Whitened squared errors on entries that the refits did not see.

    `gain` sums, over regions of the data, the logarithm of the control's error over the refined
    field's, and `variance` is that of the sum. Logarithms keep one bad region from deciding.
    """

    count: int
    refined: float
    control: float
    gain: float
    variance: float

    @property
    def refined_chi(self) -> float:
        return math.sqrt(self.refined / self.count)

    @property
    def control_chi(self) -> float:
        return math.sqrt(self.control / self.count)

    @property
    def advantage(self) -> float:
        """By how many standard errors the refined field predicts better than the control.

        Winning most regions is no advantage if the others are lost by more.
        """
        score = self.gain / math.sqrt(self.variance) if self.variance else 0.0
        return score if self.refined <= self.control else min(score, 0.0)


@dataclass(frozen=True)
class Volumes(Sums):
    """Voxel counts per phase, and per interface.

    `cores` and `outers` lie above the two sides of the smooth field's transition, and `middles`
    above its midpoint in the refined field.
    """

    smooth: tuple[int, ...]
    refined: tuple[int, ...]
    cores: tuple[int, ...]
    middles: tuple[int, ...]
    outers: tuple[int, ...]


@dataclass(frozen=True)
class Evidence(Sums):
    """`unsharpened` is the whitened misfit of the method's best fit while it was still soft."""

    smooth: Fit
    control: Fit
    refined: Fit
    unsharpened: float
    volumes: Volumes
    truth: Fit | None = None
    held_out: HeldOut | None = None
