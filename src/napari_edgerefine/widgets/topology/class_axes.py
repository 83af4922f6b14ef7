"""Layers that hold one map per class: finding that axis, and placing arrays with or without it."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from napari_edgerefine.topology.segmentations import MOST_CLASSES, softmax_axis
from napari_edgerefine.widgets.model.layers.placement import Placement

_PROBE = 24


def probed_softmax_axis(layer: Any) -> int | None:
    """From a thin sample of a layer that is in memory; the repair itself checks every voxel."""
    values = layer.data
    if not isinstance(values, np.ndarray) or isinstance(values, np.memmap) or layer.rgb:
        return None
    steps = [1 if size <= MOST_CLASSES else -(-size // _PROBE) for size in values.shape]
    sample = values[tuple(slice(None, None, step) for step in steps)]
    axis = softmax_axis(sample / (np.iinfo(sample.dtype).max if sample.dtype.kind == "u" else 1))
    return axis if axis is not None and steps[axis] == 1 else None


def behind_a_class_axis(place: Placement) -> Placement:
    """The placement of a stack of fields."""
    ndim, keywords = len(place.steps), {}
    firsts = {"scale": 1.0, "translate": 0.0, "units": "pixel", "axis_labels": "class"}
    for name, value in place.keywords.items():
        if np.ndim(value) == 2:
            keywords[name] = block_diag(1, value)
        else:
            keywords[name] = (*(0.0,) * ndim, *value) if name == "shear" else (firsts[name], *value)
    return Placement(keywords, (0, *(axis + 1 for axis in place.kept)), block_diag(1, place.steps))


def without_axis(placement: Placement, axis: int) -> Placement:
    """napari aligns layers by their last axes, so only a first axis can be left out."""
    kept = tuple(one for one in placement.kept if one != axis)
    if axis != 0:
        return replace(placement, kept=kept)
    keywords = {}
    for name, value in placement.keywords.items():
        if np.ndim(value) == 2:
            keywords[name] = np.asarray(value)[1:, 1:]
        else:
            keywords[name] = value[len(placement.steps) - 1 if name == "shear" else 1 :]
    return Placement(keywords, tuple(one - 1 for one in kept), placement.steps[1:, 1:])
