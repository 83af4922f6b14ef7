"""Repairing a probability map."""

from __future__ import annotations

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.devices import choose_device
from napari_edgerefine.errors import InputError
from napari_edgerefine.progress import Job, blocking, portion
from napari_edgerefine.topology.clean_masks import is_clean_mask
from napari_edgerefine.topology.doubts import settled
from napari_edgerefine.topology.model import Model
from napari_edgerefine.topology.prediction import predict_steps
from napari_edgerefine.topology.probability import probability_map

# Room for the rounding of classes that were stored in 8 bits.
_SUM_SLACK = 0.03


def repair_steps(
    probability: ArrayLike,
    model: Model | None = None,
    *,
    class_axis: int | None = None,
    keep_clean: bool = True,
    device: str = "auto",
) -> Job[Array]:
    """Close false gaps and drop false fragments. Returns float32 probabilities, to cut at 0.5.

    `probability` is a 2-D or 3-D map of any size, and `model` defaults to the shipped weights.
    Maps stacked along `class_axis` are repaired one by one. If they sum to 1, the first is taken
    for the background, and the result sums to 1 too. With `keep_clean`, a mask of only 0 and 1
    comes back as it is, unless it shows specks, or gaps in a tube or a wall.
    """
    maps = _classes_first(probability_map(probability), class_axis)
    shape = maps.shape
    if maps.ndim == 4 and 1 in shape[1:] and (model is None or model.ndim == 2):
        maps = maps.squeeze(shape.index(1, 1))
    ndim = maps.ndim - 1
    network = (model or Model.default(ndim)).require(ndim).network().requires_grad_(False)
    sample = torch.zeros(1, 1, *(network.stride,) * ndim)
    network.place(choose_device(device, lambda where: network.place(where)(sample.to(where))))
    exclusive = are_exclusive(maps)
    classes = maps[1:] if exclusive else maps
    for number, given in enumerate(classes):
        job = predict_steps(network, given)
        answer = yield from portion(job, number / len(classes), (number + 1) / len(classes))
        if not (keep_clean and is_clean_mask(given, answer)):
            classes[number] = settled(given, answer)
    if exclusive:
        maps[0] = 1 - classes.max(axis=0)
        maps /= maps.sum(axis=0)
    maps = maps.reshape(shape)
    return maps[0] if class_axis is None else np.moveaxis(maps, 0, class_axis)


repair = blocking(repair_steps)


def are_exclusive(maps: Array) -> bool:
    """Whether the maps along the first axis share out every voxel, as a softmax does."""
    return len(maps) > 1 and bool(np.abs(maps.sum(axis=0) - 1).max() < _SUM_SLACK)


def _classes_first(values: Array, class_axis: int | None) -> Array:
    if class_axis is None:
        maps = values[None]
    elif isinstance(class_axis, Integral) and -values.ndim <= class_axis < values.ndim:
        maps = np.moveaxis(values, class_axis, 0)
    else:
        raise InputError(f"The class axis is {class_axis!r}, but the map has {values.ndim} axes.")
    if maps.ndim not in (3, 4):
        raise InputError(
            f"Each class must be a 2-D image or a 3-D volume, not of shape {maps.shape[1:]}. "
            "Pick one frame, and name the class axis if there are several classes."
        )
    return maps
