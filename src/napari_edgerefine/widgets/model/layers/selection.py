"""Which part of a layer to use: its frame, channel, level and region."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

from napari_edgerefine.arrays import Shape
from napari_edgerefine.errors import InputError

#: What a layer holds. Time is one of the own axes of signals, and a series of anything else.
Content: TypeAlias = Literal["field", "projections", "signals"]

TIME_LABELS = frozenset({"t", "time", "frame", "frames"})
#: An axis with one of these labels comes first, wherever the layer has it.
VIEW_LABELS = frozenset({"view", "angle", "theta"})
CHANNEL_LABELS = frozenset({"c", "ch", "channel", "channels", "s"})


@dataclass(frozen=True)
class Selection:
    """Per axis of a layer, one index (a frame or a channel) or the stretch to use."""

    index: tuple[int | slice, ...]
    level: int = 0

    @property
    def kept(self) -> tuple[int, ...]:
        return tuple(axis for axis, cut in enumerate(self.index) if isinstance(cut, slice))


@dataclass(frozen=True)
class Part:
    """A selection as it is entered. Indices count on the finest level; the region is text."""

    picked: Mapping[int, int]
    level: int = 0
    region: str = ""

    @classmethod
    def of(cls, selection: Selection) -> Self:
        """The frame and channel of a selection on the finest level."""
        index = enumerate(selection.index)
        return cls({axis: cut for axis, cut in index if not isinstance(cut, slice)})

    def selection(self, shapes: list[Shape]) -> Selection:
        """Raises `InputError` where the region cannot be used."""
        shape, picked = shapes[self.level], self.picked
        sizes = tuple(size for axis, size in enumerate(shape) if axis not in picked)
        region = iter(parse_region(self.region, sizes))
        index = [
            picked[axis] * size // shapes[0][axis] if axis in picked else next(region)
            for axis, size in enumerate(shape)
        ]
        return Selection(tuple(index), self.level)


def default_selection(layer: Any, content: Content = "field") -> Selection:
    """At most three axes in full, at the first frame and channel."""
    shape = level_shapes(layer)[0]
    axes = [
        axis
        for axis in range(layer.ndim)
        if not is_channel(layer, axis) and (content == "signals" or not is_time(layer, axis))
    ]
    if content == "field":
        # A short unnamed axis is far more often channels than depth.
        axes = [
            axis
            for axis in axes
            if axis in axes[-2:] or shape[axis] > (1 if _is_named(layer, axis) else 4)
        ]
    return Selection(tuple(slice(None) if a in axes[-3:] else 0 for a in range(layer.ndim)))


def whole(layer: Any) -> Selection:
    return Selection((slice(None),) * layer.ndim)


def level_shapes(layer: Any) -> list[Shape]:
    levels = layer.data if layer.multiscale else [layer.data]
    return [tuple(int(size) for size in level.shape[: layer.ndim]) for level in levels]


def parse_region(text: str, shape: Shape) -> tuple[slice, ...]:
    """Slices from text such as "0:32, ::2, 100:300"; empty text is everything."""
    if not text.strip():
        return (slice(None),) * len(shape)
    try:
        region = tuple(
            _parse_slice(part, size) for part, size in zip(text.split(","), shape, strict=True)
        )
    except ValueError:
        example = ", ".join(f"0:{size}" for size in shape)
        raise InputError(f"The region is {text!r}; give start:stop per axis: {example}.") from None
    if any(cut.start >= cut.stop or cut.step < 0 for cut in region):
        raise InputError(f"The region {text!r} holds nothing of a layer of shape {shape}.")
    return region


def is_time(layer: Any, axis: int) -> bool:
    named = layer.axis_labels[axis].lower() in TIME_LABELS
    return named or bool(layer.units[axis].is_compatible_with("second"))


def is_channel(layer: Any, axis: int) -> bool:
    return layer.axis_labels[axis].lower() in CHANNEL_LABELS


def _is_named(layer: Any, axis: int) -> bool:
    return not layer.axis_labels[axis].lstrip("-").isdigit()


def _parse_slice(text: str, size: int) -> slice:
    numbers = [int(word) if word.strip() else None for word in text.split(":")]
    if len(numbers) not in (2, 3):
        raise ValueError(text)
    return slice(*slice(*numbers).indices(size))
