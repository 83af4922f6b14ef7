"""What the choice of phases comes to on a sample of the smooth field. No Qt."""

import math

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.refinement.phases.levels import VolumeFractions, estimate_levels
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot

SAMPLE_SIZE = 2**18
#: Each plane of a lazy volume may cost a read from disk or from the network.
LAZY_PLANES = 8


def between_neighbours(positions: tuple[float, ...], index: int, position: float) -> float:
    """A dragged position, stopped just short of its neighbours so that their order holds."""
    padded = (-math.inf, *positions, math.inf)
    gap = 1e-3 * (positions[-1] - positions[0])
    return min(max(position, padded[index] + gap), padded[index + 2] - gap)


def thresholds_for_volumes(
    sample: Array, percents: tuple[float, ...], count: int
) -> tuple[float, ...]:
    """The thresholds that give phases 1 and up these shares of the volume."""
    if len(percents) != count - 1 or min(percents) <= 0 or sum(percents) >= 100:
        raise InputError(
            f"Type {count - 1} percentage(s), one for each phase above 0, that add up to under 100."
        )
    shares = VolumeFractions([percent / 100 for percent in (100 - sum(percents), *percents)])
    return estimate_levels(sample, count, shares).thresholds


def sample_steps(smooth: Snapshot) -> Job[Array]:
    """Evenly spread values of a field, few enough for estimates to follow a drag."""
    field = smooth.view()
    strides = [math.ceil((field.size / SAMPLE_SIZE) ** (1 / field.ndim))] * field.ndim
    if smooth.in_memory or field.ndim < 3:
        planes = [field[:: strides[0]]]
    else:
        step = math.ceil(len(field) / LAZY_PLANES)
        planes = [field[index : index + 1] for index in range(step // 2, len(field), step)]
    parts = []
    for done, plane in enumerate(planes):
        yield Progress("reading the histogram", done / len(planes))
        parts.append(np.asarray(plane[(..., *(slice(None, None, s) for s in strides[1:]))]).ravel())
    sample = np.concatenate(parts).astype(float)
    if not np.isfinite(sample).all():
        raise InputError(
            f"The smooth layer {smooth.name!r} holds NaN or infinite values. Replace them."
        )
    return sample
