"""The angles of a scan: checks, coverage, and which views to hold out."""

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, finite_array
from napari_edgerefine.errors import InputError

# Views closer than this, in degrees, look in the same direction.
_SAME = 1e-3
# A run of hidden views spans about this many degrees, so that its neighbours do not give it away.
_HIDDEN_RUN = 5.0


def checked_angles(angles_deg: ArrayLike) -> Array:
    """One angle in degrees per view, in any order and with any spacing."""
    angles = np.atleast_1d(finite_array(angles_deg, "list of angles").astype(float).squeeze())
    if angles.ndim != 1:
        raise InputError(f"The angles have shape {angles.shape}; give one angle per view.")
    if angles.size > 2 and 0 < np.ptp(angles) <= 2.02 * np.pi:
        raise InputError(
            f"The angles span only {np.ptp(angles):.3g}, which looks like radians. "
            "Give them in degrees (numpy.rad2deg converts them)."
        )
    return angles


class Coverage:
    """The distinct directions of a scan, which repeat after `period` degrees."""

    def __init__(self, angles_deg: Array, period: float = 180.0) -> None:
        folded = np.sort(angles_deg % period)
        gaps = np.diff(folded, append=folded[0] + period)
        self.start = float(folded[(gaps.argmax() + 1) % folded.size])
        #: Per view, the degrees from the start of the arc, which follows the widest gap.
        self.along = (angles_deg - self.start + _SAME) % period - _SAME
        self.arc = float(self.along.max())
        ordered = np.sort(self.along)
        self.directions = ordered[np.diff(ordered, prepend=-np.inf) > _SAME]
        #: Per view, the number of its direction.
        self.rank = np.searchsorted(self.directions, self.along, side="right") - 1
        steps = np.diff(self.directions)
        self.step = float(steps.mean()) if steps.size else period
        self._gap = period - self.arc
        #: Whether a wedge is missing that is far wider than the gaps between views.
        self.limited = bool(self._gap > max(2.5 * steps.max(initial=0), 12.0) and steps.size)

    def shares(self) -> Array:
        """Per view, the degrees that it stands for. A missing wedge is nobody's share."""
        outer = self.step if self.limited else self._gap
        gaps = np.concatenate([[outer], np.diff(self.directions), [outer]])
        shares: Array = ((gaps[:-1] + gaps[1:]) / 2 / np.bincount(self.rank))[self.rank]
        return shares

    def held_out(self) -> Array:
        """True on the ends of a limited arc, or else on an eighth of the directions."""
        count = self.directions.size
        if count == 1:
            return np.asarray(np.arange(self.rank.size) % 8 == 1)
        if self.limited and count >= 6:
            ends: Array = np.minimum(self.along, self.arc - self.along) <= 0.05 * self.arc
            return ends
        run = int(np.clip(round(_HIDDEN_RUN / self.step), 1, max(count // 16, 1)))
        runs = max(round(count / (8 * run)), 1)
        firsts = ((np.arange(runs) + 0.5) * count / runs - run / 2).astype(int)
        return np.isin(self.rank, np.add.outer(firsts, np.arange(run)))
