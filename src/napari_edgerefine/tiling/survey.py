"""One look at every tile: checksums of the inputs, and the best tiles to calibrate on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.saved.manifest import checksums
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.tiling.layout import Tile
from napari_edgerefine.tiling.volume import Volume, measured

#: Values kept of the whole volume.
SAMPLES = 2**21
_BINS = 24
_MOST_TRIED = 3
#: A tile that scores below this share of the best may lack a phase.
_NEARLY = 0.8


@dataclass(frozen=True)
class Glance:
    """`values` are a sample of the smooth field if there is one, and else of the data."""

    checksums: dict[str, str]
    values: Array
    masked: int


def glance_steps(volume: Volume, tile: Tile, samples: int) -> Job[Glance]:
    yield Progress("Reading", 0)
    arrays = volume.read(tile.core, own=True)
    valid = measured(arrays)
    values = arrays["data"][valid]
    if "smooth" in arrays:
        if not np.isfinite(arrays["smooth"]).all():
            raise InputError(
                f"The smooth field holds NaN or infinite values in the tile at {tile.corner}. "
                "Replace them with finite values."
            )
        values = arrays["smooth"].ravel() if values.size else values
    if is_void(arrays):
        values = values[:0]
    kept = values[:: values.size // samples | 1].astype(float)
    masked = arrays["data"].size - np.count_nonzero(np.isfinite(arrays["data"]))
    return Glance(checksums(arrays), kept, int(masked))


def is_void(arrays: dict[str, Array]) -> bool:
    """True where nothing was measured, or no object may be."""
    bounds = (arrays[name] for name in ("support", "region") if name in arrays)
    return not measured(arrays).any() or not all(bound.any() for bound in bounds)


def richest(glances: Sequence[Glance]) -> list[int]:
    """The few tiles whose values spread best over those of the volume, so over its phases."""
    values = np.concatenate([glance.values for glance in glances])
    if not values.size:
        raise InputError("No entry of the data is both measured and finite.")
    low, high = np.quantile(values, (1e-5, 1 - 1e-5))
    if low == high:
        low, high = values.min(), values.max()
    counts = [np.histogram(glance.values, _BINS, (low, high))[0] for glance in glances]
    # The root lets rare values count, and a small tile at the border scores less than a full one.
    scores = np.sqrt(counts).sum(axis=1)
    best = np.argsort(-scores, kind="stable")[:_MOST_TRIED]
    return [int(number) for number in best if scores[number] >= _NEARLY * scores.max()]


def volume_checksums(glances: Sequence[Glance]) -> dict[str, str]:
    """For each input, SHA-256 of the checksums of its tiles, in their order."""
    return {
        name: hashlib.sha256("".join(g.checksums[name] for g in glances).encode()).hexdigest()
        for name in glances[0].checksums
    }
