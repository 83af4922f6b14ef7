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
class Pieces(Sums):
    """Counts of objects and of holes, in the thresholded start and in the refined field.

    `lost` ones vanished although the data call for them, and `gained` ones are new. `rim` is the
    number of voxels on either side of their refined outlines.
    """

    start: tuple[int, int]
    refined: tuple[int, int]
    lost: tuple[int, int]
    gained: tuple[int, int]
    rim: int


@dataclass(frozen=True)
class Zones(Sums):
    """The misfit map's squares and voxel counts, by where it lies.

    The zones are each phase's interior, then the band along the edges, then what a support
    excludes, where `excluded` sums the map itself.
    """

    squares: tuple[float, ...]
    voxels: tuple[int, ...]
    excluded: float

    @property
    def levels(self) -> tuple[float, ...]:
        """The map's root mean square in each zone."""
        pairs = zip(self.squares, self.voxels, strict=True)
        return tuple(math.sqrt(squares / max(count, 1)) for squares, count in pairs)


@dataclass(frozen=True)
class Centring(Sums):
    """A rotation centre's offset and its standard error, in voxels and times `weight`."""

    weight: float
    offsets: float
    errors: float

    @property
    def offset(self) -> float:
        return abs(self.offsets) / self.weight

    @property
    def error(self) -> float:
        return self.errors / self.weight


@dataclass(frozen=True)
class Outlines(Sums):
    """How an image looks along the refined outlines, for a contrast of one.

    `steepness` sums the image's squared slope over the `rim` voxels. `clutter` sums, over all
    `voxels`, the squared slope that the drawing leaves unexplained, and `white` the part of it
    that is white noise. `peaks` sums, over the `thin` voxels on the rarer side of the lowest
    interface, the most of its contrast that the blur leaves nearby. `offsets` sum the residual over
    each phase's `interiors`.
    """

    rim: int
    steepness: float
    voxels: int
    clutter: float
    white: float
    thin: int
    peaks: float
    interiors: tuple[int, ...]
    offsets: tuple[float, ...]

    @property
    def prominence(self) -> float:
        """The slope on the outlines over that of texture and shading."""
        # The noise's share is known to about a quarter.
        clutter = max(self.clutter - self.white, self.white / 4, 1e-12) / max(self.voxels, 1)
        edges = self.steepness / max(self.rim, 1) - self.white / max(self.voxels, 1)
        return math.sqrt(max(edges, 0.0) / clutter)

    @property
    def resolved(self) -> float:
        """The share of its contrast that the middle of the thinner phase keeps under the blur."""
        return self.peaks / max(self.thin, 1)

    def offset(self, phase: int) -> float:
        """By how much the image lies above a phase's value."""
        return self.offsets[phase] / max(self.interiors[phase], 1)


@dataclass(frozen=True)
class Rival(Sums):
    """The χ² that a wider blur gains, and the rarer phase's volume before and under it."""

    gain: float
    volume: float
    rival_volume: float

    @property
    def shrinkage(self) -> float:
        return 1 - self.rival_volume / max(self.volume, 1.0)


@dataclass(frozen=True)
class Evidence(Sums):
    """`unsharpened` and `flat` are whitened misfits.

    The first is that of the method's best fit while it was still soft, and the second that of a
    field without any object. Only blurred images have `outlines`, and only scans `centring`.
    """

    smooth: Fit
    control: Fit
    refined: Fit
    unsharpened: float
    volumes: Volumes
    truth: Fit | None = None
    held_out: HeldOut | None = None
    flat: float | None = None
    pieces: Pieces | None = None
    zones: Zones | None = None
    outlines: Outlines | None = None
    centring: Centring | None = None
    rival: Rival | None = None

    @property
    def thickness(self) -> float:
        """In voxels: twice the volume over the surface, on the lowest interface's rarer side."""
        lowest, *others = self.volumes.refined
        rim = 0 if self.pieces is None else self.pieces.rim
        return max(4 * min(lowest, sum(others)), 1) / max(rim, 1)

    @property
    def explained(self) -> float:
        """The misfit that the objects remove, in variances of the noise as the fit shows it."""
        gain = (self.flat or 0.0) - self.refined.whitened
        return max(gain, 0.0) / min(max(self.refined.chi, 1.0), 2.0) ** 2

    def unexplained(self, chi: float) -> float:
        """The refined field's misfit beyond `chi`, as a share of the signal."""
        if self.flat is None:
            return 0.0 if self.refined.chi <= chi else 1.0
        excess = max(self.refined.whitened - self.refined.count * chi**2, 0.0)
        return math.sqrt(excess / max(self.flat, excess, 1e-30))
