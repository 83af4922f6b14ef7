"""The part of a layer that a topology job reads."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from napari_edgerefine.errors import InputError
from napari_edgerefine.memory import available_bytes
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot, take_snapshot


def chosen_part(
    source: LayerChoice, missing: str, bytes_per_voxel: int, whole_axis: int | None = None
) -> Snapshot:
    """The choice's snapshot, with all of `whole_axis`. With no layer, it says `missing`."""
    selection = source.selection
    if selection is None:
        raise InputError(missing)
    if whole_axis is not None:
        cuts = (slice(None) if a == whole_axis else cut for a, cut in enumerate(selection.index))
        selection = replace(selection, index=tuple(cuts))
    return affordable(take_snapshot(source.layer, selection), bytes_per_voxel)


def affordable(part: Snapshot, bytes_per_voxel: int) -> Snapshot:
    """The part, frozen, if a job on it fits in memory."""
    needed, free = math.prod(part.shape) * bytes_per_voxel, available_bytes()
    if needed > free:
        raise InputError(
            f"{part.name} needs about {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free. "
            "Choose a region or a coarser level with ✂."
        )
    return part.frozen()


def whole_numbers(layer: Any) -> bool:
    """Whether a layer could hold labels."""
    return layer is not None and np.dtype(layer.dtype).kind in "ui"


def is_map(layer: Any) -> bool:
    """Whether an image's values are probabilities, as far as napari has looked at them."""
    low, high = layer.contrast_limits_range
    return bool(low >= 0 and high <= 1)
