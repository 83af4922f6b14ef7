"""The grid on which the network sees a map: about isotropic, with structures a few voxels wide."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.transform import resize

from napari_edgerefine.arrays import Array, Shape

# The network was trained on thin parts up to this wide; wider ones are shown to it at `_WIDTH`.
_WIDEST, _WIDTH = 8, 5
# It has seen one axis up to twice as coarse as the others; coarser ones are shown at `_SQUASH`.
_COARSEST, _SQUASH = 2, 1.5
_MOST_ZOOM = 4
_SMALLEST_SIDE = 24


@dataclass(frozen=True)
class Scale:
    """`width` is that of the thinner structures, in the unit of the spacing.

    `zoom` holds, per axis, the network's voxels per voxel of the map.
    """

    shape: Shape
    width: float
    zoom: tuple[float, ...]

    @classmethod
    def of(cls, mask: Array, spacing: tuple[float, ...]) -> "Scale":
        width, finest = structure_width(mask, spacing), min(spacing)
        voxel = width / _WIDTH if width > _WIDEST * finest else finest
        zoom = []
        for step, size in zip(spacing, mask.shape, strict=True):
            if step >= _COARSEST * voxel:
                zoom.append(min(step / voxel / _SQUASH, _MOST_ZOOM))
            else:
                zoom.append(min(max(step / voxel, _SMALLEST_SIDE / size), 1))
        return cls(mask.shape, width, tuple(zoom))

    @property
    def volume(self) -> float:
        """The map's voxels per voxel of the network."""
        return 1 / math.prod(self.zoom)

    def shown(self, values: Array) -> Array:
        sizes = zip(self.shape, self.zoom, strict=True)
        return _resized(values, tuple(round(size * zoom) for size, zoom in sizes))

    def restored(self, values: Array) -> Array:
        return _resized(values, self.shape)


def structure_width(mask: Array, spacing: tuple[float, ...]) -> float:
    """The lower quartile of the widths along the middle of the structures; 0 without any edge."""
    if mask.all() or not mask.any():
        return 0.0
    depth = ndimage.distance_transform_edt(mask, spacing).astype(np.float32)
    widths = 2 * depth[mask & (depth == ndimage.maximum_filter(depth, 3))] - min(spacing)
    # The deepest points of a wide structure lie further apart, so each stands for more of it.
    return float(np.quantile(widths, 0.25, weights=widths, method="inverted_cdf"))


def _resized(values: Array, shape: Shape) -> Array:
    if values.shape == shape:
        return values
    resized: Array = resize(values, shape, order=1, mode="edge", anti_aliasing=True)
    return resized
