"""A scan with its physics, and views that stay on the disk."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.physics import Physics
from napari_edgerefine.operators.xray.checks import angle_count_advice
from napari_edgerefine.operators.xray.form import ParallelPhysics
from napari_edgerefine.settings import Inputs


@dataclass(frozen=True)
class Scan(Inputs):
    """Views with the physics that reads them. The angles, in degrees, are an attachment."""

    physics: Physics = ParallelPhysics()  # noqa: RUF009 (frozen)
    why_missing: str = (
        "they were not finite, or their count or their flat field was not above the dark field"
    )


@dataclass(frozen=True, eq=False)
class ChosenViews:
    """Some views of an array of which regions can be read, in any order."""

    source: Any
    views: Array

    @property
    def shape(self) -> Shape:
        return (len(self.views), *self.source.shape[1:])

    @property
    def dtype(self) -> Any:
        return self.source.dtype

    def __getitem__(self, region: Region) -> Array:
        views, *window = region or (slice(None),) * len(self.shape)
        wanted, order = np.unique(self.views[views], return_inverse=True)
        # Files give a range of views far more quickly than each on its own.
        steps = np.unique(np.diff(wanted))
        if steps.size == 1:
            cuts = [slice(int(wanted[0]), int(wanted[-1]) + 1, int(steps[0]))]
        else:
            runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
            cuts = [slice(int(run[0]), int(run[-1]) + 1) for run in runs]
        parts = [self.source[(cut, *window)] for cut in cuts]
        values: Array = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return values if np.array_equal(order, np.arange(len(values))) else values[order]


def angles_for(values: Array, shape: Shape) -> dict[str, Array]:
    """The attachment, with one angle per view."""
    angles = np.asarray(values, dtype=float).ravel()
    if len(angles) != shape[0]:
        raise InputError(angle_count_advice(len(angles), shape))
    return {"angles": angles}
