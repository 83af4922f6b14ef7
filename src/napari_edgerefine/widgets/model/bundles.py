"""A sample, a scan or a saved run as layers that tell the dock how to fill itself in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.placement import SPACE_KEY, affine_keywords, field_affine
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.widgets.model.layers.outputs import LayerData
from napari_edgerefine.widgets.model.layers.placement import Placement

if TYPE_CHECKING:
    from napari_edgerefine.pipeline import Run


#: The metadata key of a bundle's layers.
TAG = "edgerefine"


@dataclass(frozen=True, eq=False)
class Bundle:
    name: str
    settings: Settings
    inputs: Inputs
    run: Run | None = None
    simulated: bool = False

    def layers(self) -> list[LayerData]:
        """Layer data for napari. Only the image that results are drawn on is visible."""
        parts = list(self._parts())
        layers, shown = [], "data" if self.settings.physics.data_on_grid else parts[-1][0]
        for role, title, kind, values, keywords in parts:
            last = role == parts[-1][0]
            tag: dict[str, Any] = {TAG: Tag(self, role, last)}
            if space := self.inputs.view.get("space"):
                tag[SPACE_KEY] = space
            named = {"name": f"{self.name} {title}", "metadata": tag, "visible": role == shown}
            grey = {"rgb": False} if kind == "image" else {}
            layers.append((values, {**keywords, **named, **grey}, kind))
        return layers

    def laid_out(self) -> Inputs:
        """The inputs, with the arrays that go with the data in the shape of the data's layer."""
        _, place = self._placements(*self._voxel())
        arrays: dict[str, Any] = {
            role: place.expand(np.broadcast_to(values, self.inputs.data.shape))
            for role in ("data", "mask", "noise")
            if (values := getattr(self.inputs, role)) is not None
        }
        return replace(self.inputs, **arrays)

    def _voxel(self) -> tuple[tuple[float, ...] | None, str | None]:
        return self.settings.spacing or self.inputs.spacing, self.settings.unit or self.inputs.unit

    def _parts(self) -> Iterator[tuple[str, str, str, Array, dict[str, Any]]]:
        inputs = self.inputs
        spacing, unit = self._voxel()
        field, data = self._placements(spacing, unit)
        for attachment in self.settings.physics.attachments:
            role, values = f"attachment:{attachment.key}", inputs.attachments.get(attachment.key)
            if values is not None and attachment.kind == "points":
                yield role, attachment.label, "points", *points_layer(values, field, spacing)
            if values is not None and attachment.kind == "image":
                own = inputs.attachment_spacings.get(attachment.key, spacing)
                place = Placement.plain(own or (1.0,) * values.ndim, unit)
                yield role, attachment.label, "image", values, place.keywords
        for role, kind, place in (
            ("support", "labels", field),
            ("region", "labels", field),
            ("labels", "labels", field),
            ("truth", "image", field),
            ("data", "image", data),
            ("smooth", "image", field),
        ):
            if (values := getattr(inputs, role)) is not None:
                # A copy, so that painting on a layer cannot change the run that it came with.
                own_values = np.array(values, np.int32 if kind == "labels" else None)
                yield role, role, kind, place.expand(own_values), place.keywords

    def _placements(
        self, spacing: tuple[float, ...] | None, unit: str | None
    ) -> tuple[Placement, Placement]:
        inputs = self.inputs
        if "field" in inputs.view:
            try:
                field, data = (Placement.from_dict(inputs.view[role]) for role in ("field", "data"))
            except (KeyError, TypeError, ValueError, AttributeError):
                raise InputError(
                    f"The view saved with {self.name} is damaged. Remove it."
                ) from None
            return field, data
        shape = inputs.shape if inputs.smooth is None else inputs.smooth.shape
        sizes = spacing or (1.0,) * len(shape or inputs.data.shape)
        field = Placement.plain(sizes, unit)
        if inputs.view.get("affine") is not None:
            posed = affine_keywords(field_affine(inputs, sizes, unit))
            field = replace(field, keywords={**field.keywords, **posed})
        if self.settings.physics.data_on_grid:
            return field, field
        if inputs.data.ndim == 3 and self.settings.physics.data_kind == "projections":
            # One sinogram for each slice, on the field's own slider.
            views, _, bins = inputs.data.shape
            stack = Placement.plain((sizes[0], sizes[-1] * bins / views, sizes[-1]), unit)
            labelled = {**stack.keywords, "axis_labels": ("z", "view", "bin")}
            return field, replace(stack, keywords=labelled, kept=(1, 0, 2))
        # Views, sensors and times have no place in space. Stretched over the field, they share
        # its sliders and its zoom.
        scale = [sizes[-1]] * inputs.data.ndim
        for axis in range(-min(len(shape or ()), inputs.data.ndim), 0):
            scale[axis] = sizes[axis] * (shape or ())[axis] / inputs.data.shape[axis]
        return field, Placement.plain(scale, unit, labelled=False)


@dataclass(frozen=True)
class Tag:
    """What a layer is within its bundle. The dock fills itself in when the `last` one arrives."""

    bundle: Bundle
    role: str
    last: bool

    def __deepcopy__(self, memo: object) -> None:
        """A duplicate of a layer is not part of the bundle."""


def points_layer(
    points: Array, field: Placement, spacing: tuple[float, ...] | None
) -> tuple[Array, dict[str, Any]]:
    """Data and keywords of a Points layer for physical positions on a field."""
    if points.shape[1] != len(field.kept):
        raise InputError(f"The points have {points.shape[1]} coordinates; give {len(field.kept)}.")
    style = {"size": 1.5, "face_color": "#e69f00", "border_width": 0}
    return field.expand_points(points / (spacing or 1.0)), {**field.keywords, **style}
