"""What users bring to repair, as one probability map per structure, and the way back."""

from dataclasses import dataclass
from enum import Enum
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.topology.labels import Labels, are_labels
from napari_edgerefine.topology.probability import is_binary, probability_map

# Room for the rounding of classes that were stored in 8 bits.
_SUM_SLACK = 0.03
MOST_CLASSES, _FEW_CLASSES = 64, 8


class Form(Enum):
    MAP = "one probability map"
    LABELS = "labels"
    SOFTMAX = "classes that share out each voxel"
    OVERLAPPING = "classes that may overlap"


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`maps` is (structures, ...): the foreground of a map or of labels, or each class.

    A class of a softmax is given against its strongest rival, so it is above 0.5 where it wins.
    """

    form: Form
    maps: Array
    class_axis: int | None = None
    labels: Labels | None = None
    softmax: Array | None = None

    @classmethod
    def read(
        cls, values: ArrayLike, class_axis: int | None = None, background: int | None = None
    ) -> "Segmentation":
        if class_axis is None and (background is not None or are_labels(values)):
            labels = Labels.read(values, background)
            return cls(Form.LABELS, labels.mask[None].astype(np.float32), labels=labels)
        given = probability_map(values)
        if class_axis is None:
            class_axis = softmax_axis(given)
        maps = _classes_first(given, class_axis)
        if class_axis is None:
            return cls(Form.MAP, maps)
        if not are_exclusive(maps):
            return cls(Form.OVERLAPPING, maps, class_axis % given.ndim)
        second, first = np.partition(maps, -2, axis=0)[-2:]
        rivals = np.where(maps[1:] == first, second, first)
        shares = maps[1:] / (maps[1:] + rivals)
        return cls(Form.SOFTMAX, shares, class_axis % given.ndim, softmax=maps / maps.sum(axis=0))

    @property
    def shape(self) -> Shape:
        """The shape of the field, without the classes."""
        return self.maps.shape[1:]

    def class_of(self, structure: int) -> int | None:
        """Where a structure lies along the class axis."""
        return None if self.class_axis is None else structure + (self.form is Form.SOFTMAX)

    def probabilities(self, maps: Array) -> Array:
        """Repaired `maps`, with the axes of the input."""
        if self.class_axis is None:
            return np.asarray(maps[0])
        if self.softmax is not None:
            changed = (maps != self.maps).any(axis=0)
            shares, maps = maps[:, changed], self.softmax.copy()
            # A class never takes a voxel that another one held and keeps.
            kept = (shares > 0.5) & (self.maps[:, changed] > 0.5)
            shares = np.where(kept.any(axis=0) & ~kept, np.minimum(shares, 0.5), shares)
            shares = np.concatenate([1 - shares.max(axis=0, keepdims=True), shares])
            maps[:, changed] = shares / shares.sum(axis=0)
        return np.moveaxis(maps, 0, self.class_axis)

    def label_image(self, maps: Array) -> Array:
        """Repaired `maps` as integers: the given ids, the classes of a softmax, or 0 and 1."""
        if self.labels is not None:
            return self.labels.on(maps[0] > 0.5)
        if self.form is Form.SOFTMAX:
            classes = np.asarray(self.probabilities(maps).argmax(axis=self.class_axis))
            return classes.astype(np.min_scalar_type(len(maps)))
        return (self.probabilities(maps) > 0.5).astype(np.uint8)


def are_exclusive(maps: Array) -> bool:
    """Whether the maps along the first axis share out every voxel, as a softmax does."""
    return len(maps) > 1 and bool(np.abs(maps.sum(axis=0) - 1).max() < _SUM_SLACK)


def softmax_axis(given: Array) -> int | None:
    """The axis along which a stack of probabilities sums to 1, if there is one."""
    for axis in sorted(range(given.ndim if given.ndim > 2 else 0), key=given.shape.__getitem__):
        maps = np.moveaxis(given, axis, 0)
        if len(maps) <= MOST_CLASSES and are_exclusive(maps):
            # A sheet one voxel thick in a mask also sums to 1, but has no background in front.
            areas = maps.reshape(len(maps), -1).sum(axis=1)
            one_hot = given.ndim > 3 or areas[0] > areas[1:].max() > 0
            if one_hot or len(maps) <= _FEW_CLASSES or not is_binary(given):
                return axis
    return None


def _classes_first(values: Array, class_axis: int | None) -> Array:
    if class_axis is None:
        maps = values[None]
    elif isinstance(class_axis, Integral) and -values.ndim <= class_axis < values.ndim:
        maps = np.ascontiguousarray(np.moveaxis(values, class_axis, 0))
    else:
        raise InputError(f"The class axis is {class_axis!r}, but the map has {values.ndim} axes.")
    if maps.ndim not in (3, 4):
        raise InputError(
            f"Each class must be a 2-D image or a 3-D volume, not of shape {maps.shape[1:]}. "
            "Pick one frame, and name the class axis if there are several classes."
        )
    return maps
