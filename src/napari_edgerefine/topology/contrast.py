"""An image in the units of a map: 0 on the background nearby, and 1 on the structures on average.

This takes out the image's scale, its offset, uneven light, and whether structures are bright or
dark.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_edgerefine.arrays import Array, Shape, finite_array
from napari_edgerefine.errors import InputError

# The widths over which the background is averaged: near, and far for the inside of large objects.
_NEAR, _FAR = 13, 49
_MOST_CHANNELS = 4
# Structures that differ from the background by less than this share of its scatter do not show.
_FAINTEST = 0.25
_RANGE = (-3, 5)


def image_channels(image: ArrayLike, shape: Shape) -> Array:
    """A user's image as float32 (channels, *shape), each centred and of unit spread."""
    values = finite_array(image, "image")
    if values.shape[:-1] == shape and values.shape[-1] <= _MOST_CHANNELS:
        values = np.moveaxis(values, -1, 0)
    elif values.size == np.prod(shape) and values.squeeze().shape == _long_axes(shape):
        values = values.reshape(1, *shape)
    else:
        raise InputError(
            f"The image has shape {values.shape} and the map {shape}. Give the image that was "
            "segmented, on the same grid, grey or with its colours last."
        )
    centred = [channel - channel.mean(dtype=np.float64) for channel in values]
    return np.array([channel / (channel.std() or 1) for channel in centred], np.float32)


def contrast_map(channels: Array, probability: Array) -> Array | None:
    """None if the image does not tell the map's structures from their background.

    Colours are mixed by Fisher's discriminant.
    """
    inside, ground = probability > 0.5, ndimage.maximum_filter(probability, 3) < 0.3
    if ground.sum() < 0.02 * ground.size:
        ground = ~inside
    if not (inside.any() and ground.any()):
        return None
    excess = np.array([channel - _background(channel, ground) for channel in channels])
    contrast = excess[:, inside].mean(axis=1, dtype=np.float64)
    clutter = excess[:, ground].astype(np.float64)
    scatter = clutter @ clutter.T / clutter.shape[1] + 1e-6 * np.eye(len(channels))
    mix = np.linalg.solve(scatter, contrast)
    if mix @ contrast < _FAINTEST**2:
        return None
    relative: Array = np.tensordot((mix / (mix @ contrast)).astype(np.float32), excess, 1)
    return relative.clip(*_RANGE)


def _background(channel: Array, ground: Array) -> Array:
    """The mean of the open ground nearby; where there is next to none, of that further off."""
    level: Array = channel[ground].mean()
    for width in (_FAR, _NEAR):
        total, area = (
            ndimage.uniform_filter(ndimage.uniform_filter(part, width), width)
            for part in (channel * ground, ground.astype(np.float32))
        )
        level = (total + 0.02 * level) / (area + 0.02)
    return level


def _long_axes(shape: Shape) -> Shape:
    return tuple(size for size in shape if size > 1)
