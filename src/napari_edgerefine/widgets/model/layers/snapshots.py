"""Which part of a layer a job works on, and where its outputs go. No Qt."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pint

from napari_edgerefine.arrays import Array, Shape, is_grey
from napari_edgerefine.errors import InputError

#: What a layer holds. Time is one of the own axes of signals, and a series of anything else.
Content: TypeAlias = Literal["field", "projections", "signals"]

TIME_LABELS = frozenset({"t", "time", "frame", "frames"})
#: An axis with one of these labels comes first, wherever the layer has it.
VIEW_LABELS = frozenset({"view", "angle", "theta"})
CHANNEL_LABELS = frozenset({"c", "ch", "channel", "channels", "s"})
#: Larger arrays are copied by the job as its first act, since that would stall the window.
COPY_AT_ONCE_BYTES = 2**25
_KEYWORDS = {"scale", "translate", "rotate", "shear", "affine", "units", "axis_labels"}


@dataclass(frozen=True)
class Selection:
    """Per axis of a layer, one index (a frame or a channel) or the stretch to use."""

    index: tuple[int | slice, ...]
    level: int = 0

    @property
    def kept(self) -> tuple[int, ...]:
        return tuple(axis for axis, cut in enumerate(self.index) if isinstance(cut, slice))


@dataclass(frozen=True)
class Placement:
    """Puts an array on the part of a layer that it came from."""

    #: Keywords for `viewer.add_image` and its kin.
    keywords: dict[str, Any]
    #: The layer's axes in the array's order; it lies at one index of each other axis.
    kept: tuple[int, ...]
    #: Physical displacement per step along each of the layer's axes, as columns.
    steps: Array

    @classmethod
    def plain(
        cls, spacing: Sequence[float], unit: str | None = None, *, labelled: bool = True
    ) -> Placement:
        """For a field that lies on no layer yet."""
        keywords: dict[str, Any] = {"scale": tuple(spacing), "translate": (0.0,) * len(spacing)}
        if labelled:
            keywords["axis_labels"] = ("z", "y", "x")[-len(spacing) :]
        if unit is not None:
            keywords["units"] = (unit,) * len(spacing)
        return cls(keywords, tuple(range(len(spacing))), np.diag(spacing))

    def to_dict(self) -> dict[str, Any]:
        keywords = {name: np.asarray(value).tolist() for name, value in self._spelled().items()}
        return {"keywords": keywords, "kept": list(self.kept), "steps": self.steps.tolist()}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Placement:
        keywords = {
            name: values["keywords"][name] for name in _KEYWORDS & values["keywords"].keys()
        }
        return cls(keywords, tuple(values["kept"]), np.array(values["steps"], dtype=float))

    def _spelled(self) -> dict[str, Any]:
        units = self.keywords.get("units")
        return self.keywords if units is None else {**self.keywords, "units": list(map(str, units))}

    def expand(self, array: Array) -> Array:
        """The array in the layer's axis order, with its other axes put back at length one."""
        ordered = array.transpose(np.argsort(self.kept).tolist())
        return np.expand_dims(ordered, [a for a in range(len(self.steps)) if a not in self.kept])

    def expand_points(self, points: Array) -> Array:
        """Rows of voxel indices with the layer's other axes put back, at zero."""
        rows = np.zeros((len(points), len(self.steps)))
        rows[:, self.kept] = points
        return rows

    def to_world(self) -> Array:
        """The homogeneous matrix from indices along all axes to the viewer's coordinates."""
        physical = np.eye(len(self.steps) + 1)
        physical[:-1] = np.column_stack([self.steps, self.keywords["translate"]])
        matrix: Array = self.keywords.get("affine", np.eye(len(physical))) @ physical
        return matrix

    def shifted(self, region: Sequence[slice]) -> Placement:
        """The placement of a region of the array."""
        shift = self.steps[:, self.kept] @ [cut.start or 0 for cut in region]
        translate = tuple(self.keywords["translate"] + shift)
        return replace(self, keywords={**self.keywords, "translate": translate})


@dataclass(frozen=True)
class Snapshot:
    """A layer's chosen part, as it was when a job began. Lazy data load only in `read`."""

    name: str
    shape: Shape
    spacing: tuple[float, ...]
    unit: str | None
    placement: Placement
    source: Any = field(repr=False)
    #: The chosen part within the layer's (level's) `whole_shape`.
    index: tuple[int | slice, ...]
    whole_shape: Shape
    #: Whether `source` is a copy of the chosen part alone.
    copied: bool = False

    @property
    def calibrated(self) -> bool:
        return self.unit is not None or any(side != 1 for side in self.spacing)

    @property
    def in_memory(self) -> bool:
        return isinstance(self.source, np.ndarray) and not isinstance(self.source, np.memmap)

    def read(self) -> Array:
        """A private copy of the values. Call it in the background."""
        return np.array(self.view())

    def view(self) -> Any:
        """The values, neither loaded nor copied: a NumPy view or a dask array."""
        source, kept = self.source, self.placement.kept
        if self.copied:
            return source
        if not isinstance(source, np.ndarray):
            import dask.array as da

            source = source if isinstance(source, da.Array) else da.from_array(source, name=False)
        return source[self.index].transpose([sorted(kept).index(axis) for axis in kept])

    def frozen(self) -> Snapshot:
        """A snapshot that later edits of the layer cannot reach."""
        if not self.in_memory or self.view().nbytes > COPY_AT_ONCE_BYTES:
            return self
        return replace(self, source=self.read(), copied=True)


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


def take_snapshot(layer: Any, selection: Selection | None = None) -> Snapshot:
    """Note what a job needs of an Image or Labels layer, without loading or copying it."""
    selection = selection or default_selection(layer)
    source = _values(layer, selection.level)
    shapes = level_shapes(layer)
    shape = shapes[selection.level]
    kept = tuple(
        sorted(selection.kept, key=lambda a: layer.axis_labels[a].lower() not in VIEW_LABELS)
    )
    spans = [
        range(size)[cut if isinstance(cut, slice) else slice(cut, cut + 1)]
        for size, cut in zip(shape, selection.index, strict=True)
    ]
    coarseness = np.divide(shapes[0], shape)
    origin = np.add([span.start for span in spans], 0.5) * coarseness - 0.5
    factors = coarseness * [span.step for span in spans]
    corners = [layer.data_to_world(origin + step) for step in (0, *np.diag(factors))]
    world = np.array(corners, dtype=float).T
    affine = np.array(layer.affine.affine_matrix)
    physical = np.linalg.solve(affine[:-1, :-1], world - affine[:-1, -1:])
    keywords = {
        "scale": tuple(np.asarray(layer.scale) * factors),
        "translate": tuple(physical[:, 0]),
        "rotate": np.array(layer.rotate),
        "shear": np.array(layer.shear),
        "affine": affine,
        "units": tuple(layer.units),
        "axis_labels": tuple(layer.axis_labels),
    }
    sides = np.linalg.norm(world[:, 1:] - world[:, :1], axis=0)
    spacing, unit = _in_one_unit([sides[a] for a in kept], [layer.units[a] for a in kept])
    return Snapshot(
        name=str(layer.name),
        shape=tuple(len(spans[axis]) for axis in kept),
        spacing=spacing,
        unit=unit,
        placement=Placement(keywords, kept, physical[:, 1:] - physical[:, :1]),
        source=source,
        index=selection.index,
        whole_shape=shape,
    )


def convert_lengths(
    lengths: tuple[float, ...], unit: str | None, target: str | None
) -> tuple[float, ...]:
    """Lengths in the `target` unit; unchanged where either unit is unknown."""
    if unit is None or target is None:
        return lengths
    try:
        return _rounded([pint.Quantity(length, unit).m_as(target) for length in lengths])
    except (pint.PintError, ValueError, TypeError):
        raise InputError(f"{unit} cannot be converted to {target!r}. Use nm, um or mm.") from None


def is_time(layer: Any, axis: int) -> bool:
    named = layer.axis_labels[axis].lower() in TIME_LABELS
    return named or bool(layer.units[axis].is_compatible_with("second"))


def is_channel(layer: Any, axis: int) -> bool:
    return layer.axis_labels[axis].lower() in CHANNEL_LABELS


def _values(layer: Any, level: int) -> Any:
    values = layer.data[level] if layer.multiscale else layer.data
    if not getattr(layer, "rgb", False):
        return values
    if isinstance(values, np.ndarray) and values.nbytes <= COPY_AT_ONCE_BYTES and is_grey(values):
        return values[..., 0]
    raise InputError(
        f"The layer {layer.name!r} is RGB. Right-click it in the layer list, choose "
        "'Split RGB', and pick one channel."
    )


def _is_named(layer: Any, axis: int) -> bool:
    return not layer.axis_labels[axis].lstrip("-").isdigit()


def _parse_slice(text: str, size: int) -> slice:
    numbers = [int(word) if word.strip() else None for word in text.split(":")]
    if len(numbers) not in (2, 3):
        raise ValueError(text)
    return slice(*slice(*numbers).indices(size))


def _in_one_unit(sides: list[float], units: list[Any]) -> tuple[tuple[float, ...], str | None]:
    if units and all(unit.is_compatible_with("metre") for unit in units):
        sides = [(side * unit).m_as(units[-1]) for side, unit in zip(sides, units, strict=True)]
        return _rounded(sides), f"{units[-1]:~}"
    return _rounded(sides), None


def _rounded(sides: list[float]) -> tuple[float, ...]:
    # Differences of positions carry rounding errors, which would make equal sides unequal.
    return tuple(float(f"{side:.10g}") for side in sides)
