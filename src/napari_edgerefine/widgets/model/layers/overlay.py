"""Phase labels computed only for the slice on screen, so that they follow a drag at any size."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot

#: The 3-D view shows a pyramid's last level, which is kept below this many voxels.
VOLUME_VOXELS = 2**21


class LazyPhases:
    """A read-only array of phase indices. It sees changes to the list of `thresholds`."""

    dtype = np.dtype(np.uint8)

    def __init__(self, field: Any, thresholds: list[float]) -> None:
        self._field, self._thresholds = field, thresholds
        self.shape, self.ndim, self.size = field.shape, field.ndim, field.size

    def __getitem__(self, key: Any) -> "LazyPhases":
        return LazyPhases(self._field[key], self._thresholds)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        values = np.asarray(self._field)
        labels = np.zeros(values.shape, self.dtype)
        for threshold in self._thresholds:
            labels += values > np.float64(threshold)
        return labels if dtype is None else labels.astype(dtype)


class PhaseOverlay:
    """The data of a Labels layer that shows a smooth field's phases."""

    def __init__(self, smooth: Snapshot, thresholds: Sequence[float]) -> None:
        self._smooth = smooth
        self.thresholds = list(thresholds)
        field, kept = smooth.view(), smooth.placement.kept
        axes = range(len(smooth.placement.steps))
        stride = math.ceil((field.size / VOLUME_VOXELS) ** (1 / field.ndim))
        self.levels = [
            LazyPhases(
                field[tuple(slice(None, None, step) if axis in kept else None for axis in axes)],
                self.thresholds,
            )
            for step in sorted({1, stride})
        ]

    def shows(self, smooth: Snapshot | None) -> bool:
        """Whether this is still the overlay of that part of that layer, in that place."""
        own = self._smooth
        return (
            smooth is not None
            and smooth.source is own.source
            and smooth.index == own.index
            and smooth.placement.to_dict() == own.placement.to_dict()
        )
