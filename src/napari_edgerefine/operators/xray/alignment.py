"""The rotation axis and the direction of turning, from rays that were measured twice.

The ray at angle `t` and fan angle `γ` is met again, from its other end, at `t + 180° − 2γ` and
`−γ`. Off a cone's middle row the two rays cross instead, which adds scatter and little bias.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.operators.xray.angles import Coverage
from napari_edgerefine.operators.xray.geometry import Geometry
from napari_edgerefine.progress import checkpoint

# Pairs of rays per comparison, in the search along the detector and in the final fit.
_ROUGH, _FINE = 2_000, 30_000
# The ends of a half turn count as opposite if they miss by no more degrees than this.
_NEAR = 2.0
# Opposite rays match if they differ by less than this share of their variance.
_MATCH = 0.3
# A shift of the axis by less than this many bins is not worth reporting or applying.
_NEGLIGIBLE = 0.25
_MOST_ROLL = 10.0


class Pose(NamedTuple):
    centre: float
    roll_deg: float = 0.0
    reverse: bool = False


@dataclass(frozen=True, eq=False)
class Opposites:
    """`views` has no gaps. Its row `i` lies `(i − centre_row) · row_pitch` bins up the axis."""

    views: Array
    geometry: Geometry
    centre_row: float = 0.0
    row_pitch: float = 1.0

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(self.geometry.angles_deg, 360.0)

    @property
    def exist(self) -> bool:
        views, _, bins = self.views.shape
        return views >= 6 and bins >= 16 and self.coverage.arc >= 180 - _NEAR and self._varies

    @property
    def plentiful(self) -> bool:
        """Whether more than the ends of a half turn are opposite."""
        return self.exist and self.coverage.arc > 180 + max(2 * _NEAR, self.coverage.step)

    def search(self, reverse: bool) -> float | None:
        """The centre, to about a bin, if there is one at which opposite rays match."""
        bins = self.geometry.bins
        # A few pairs of views leave too few rays to trust an axis near the detector's end.
        rim = 2.5 if self.plentiful else bins / 4
        centres = np.linspace(rim, bins - 1 - rim, min(bins, 96))
        while True:
            misses = [self.mismatch(Pose(centre, 0.0, reverse), _ROUGH) for centre in centres]
            best, step = float(centres[np.argmin(misses)]), centres[1] - centres[0]
            if step <= 1.05:
                return best if min(misses) < _MATCH else None
            centres = np.linspace(best - step, best + step, 9)

    def polished(self, pose: Pose, *, centre: bool, roll: bool) -> Pose:
        """The best pose nearby. A roll must move the axis visibly, and improve the match."""
        from scipy.optimize import minimize

        lever = self.views.shape[1] * self.row_pitch / 2
        free = np.array([centre, roll and self.views.shape[1] >= 4])

        def moved(steps: Array) -> Pose:
            shift, lean = np.eye(2)[:, free] @ steps
            turn = float(np.clip(np.degrees(lean / lever), -_MOST_ROLL, _MOST_ROLL))
            place = float(np.clip(pose.centre + shift, 0, self.geometry.bins - 1))
            return Pose(place, pose.roll_deg + turn, pose.reverse)

        if not free.any():
            return pose
        start = np.vstack([np.zeros(free.sum()), np.eye(free.sum())])
        best = minimize(
            lambda steps: self.mismatch(moved(steps)),
            start[0],
            method="Nelder-Mead",
            options={"initial_simplex": start, "xatol": 0.02, "fatol": 1.0},
        )
        if not free[1]:
            return moved(best.x)
        level = self.polished(pose, centre=centre, roll=False)
        leans = abs(best.x[-1]) > _NEGLIGIBLE and best.fun < 0.98 * self.mismatch(level)
        return moved(best.x) if leans else level

    def matches(self, pose: Pose) -> bool:
        return self.mismatch(pose) < _MATCH

    def mismatch(self, pose: Pose, pairs: int = _FINE) -> float:
        """The variance of the differences of opposite rays, over that of unrelated ones."""
        from scipy import ndimage

        checkpoint()
        geometry, (_, rows, bins) = self.geometry, self.views.shape
        along, across, up = self._samples[:, :pairs]
        reach = min(pose.centre, bins - 1 - pose.centre)
        u, v = reach * across, (up * (rows - 1) - self.centre_row) * self.row_pitch
        slant = np.degrees(np.arctan(u * geometry.pitch * geometry.divergence))
        slant = -slant if pose.reverse else slant
        # Both rays are interpolated alike, half way from each other.
        angles = [along + slant, along + 180 - slant]
        if self.coverage.limited:
            spare = max(self.coverage.arc - 180, 0.0)
            angles = [(angle - along + along * spare / 360) for angle in angles]
        cos, sin = np.cos(np.radians(pose.roll_deg)), np.sin(np.radians(pose.roll_deg))
        valid, values = np.ones(len(u), bool), []
        for angle, side in zip(angles, (u, -u), strict=True):
            row = self.centre_row + (v * cos - side * sin) / self.row_pitch
            place = pose.centre + side * cos + v * sin
            valid &= (np.abs(row - (rows - 1) / 2) <= rows / 2) & (place >= 0) & (place <= bins - 1)
            if self.coverage.limited:
                valid &= (angle >= -_NEAR) & (angle <= self.coverage.arc + _NEAR)
            else:
                angle = angle % 360
            view = np.interp(angle, self._stack[0], np.arange(len(self._stack[0])))
            where = [view, row, place]
            values.append(ndimage.map_coordinates(self._stack[1], where, order=1, mode="nearest"))
        first, second = values[0][valid], values[1][valid]
        if valid.mean() < 0.02:
            return 1.0
        return float((np.var(first - second) + 1e-9) / (first.var() + second.var() + 1e-9))

    @cached_property
    def _varies(self) -> bool:
        return bool(np.ptp(self.views) > 0)

    @cached_property
    def _samples(self) -> Array:
        uniform = np.random.default_rng(0).random((3, _FINE))
        return np.asarray(uniform * [[360], [2], [1]] - [[0], [1], [0]])

    @cached_property
    def _stack(self) -> tuple[Array, Array]:
        """The views in the order of their angles, which close the circle of a full turn."""
        from scipy import ndimage

        order = np.unique(self.coverage.rank, return_index=True)[1]
        angles = self.coverage.along[order]
        if not self.coverage.limited:
            order, angles = np.append(order, order[0]), np.append(angles, 360.0)
        views = (self.views[order] - self.views.mean()) / self.views.std()
        # Without smoothing, interpolation would lower the noise most between two bins.
        return angles, ndimage.gaussian_filter(views.astype(np.float32), (0, 0.7, 1.2))


def turns_the_other_way(rays: Opposites, centre: float | None) -> bool:
    """Whether opposite rays match clearly better under negated angles. Only a fan can tell."""
    if not (rays.geometry.divergence and rays.plentiful):
        return False
    first = int(np.clip(round(rays.centre_row) - 4, 0, max(rays.views.shape[1] - 9, 0)))
    rays = replace(rays, views=rays.views[:, first : first + 9], centre_row=rays.centre_row - first)
    misses = []
    for reverse in (False, True):
        found = rays.search(reverse) if centre is None else centre
        pose = None if found is None else Pose(found, 0.0, reverse)
        pose = pose and rays.polished(pose, centre=centre is None, roll=False)
        misses.append(rays.mismatch(pose) if pose else 1.0)
    return misses[1] < min(0.8 * misses[0], _MATCH)
