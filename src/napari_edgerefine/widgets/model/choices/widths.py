"""The voxel size in force, and the widths, such as a blur's σ, that are entered in its unit."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.physics import Setting
from napari_edgerefine.settings import Settings
from napari_edgerefine.widgets.model.choices.forms import Fields, Kinds
from napari_edgerefine.widgets.model.choices.sources import Sources
from napari_edgerefine.widgets.model.choices.typed_text import format_value
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot, first_calibrated


@dataclass(frozen=True)
class _Voxel:
    """The size of a layer's finest voxel."""

    sides: tuple[float, ...] = (1.0,)
    unit: str | None = None

    def side(self, axis: int) -> float:
        return self.sides[max(axis, -len(self.sides))]


class Widths:
    """A width keeps its number of voxels when the image gets another voxel size."""

    def __init__(self, physics: Kinds, general: Fields, sources: Sources) -> None:
        self._physics, self._sources = physics, sources
        self._spacing, self._unit = general.fields["spacing"], general.fields["unit"]
        #: Per kind of physics, the voxel that its widths were last stated for.
        self._stated: dict[type, _Voxel] = {}

    def typed(self) -> dict[str, Any]:
        """The typed voxel size and unit. A size typed alone is in the image's unit."""
        spacing, unit = self._spacing.value, self._unit.value
        if spacing is not None and unit is None and (image := self.image()) is not None:
            unit = image.unit
        return {"spacing": spacing, "unit": unit}

    def follow(self) -> None:
        with suppress(InputError):
            image = self.image()
            self._spacing.describe(
                placeholder=format_value(image.spacing) if image else "automatic"
            )
            self._unit.describe(placeholder=(image.unit or "pixels") if image else "automatic")
            old = self._stated.get(self._physics.kind, _Voxel())
            self._restate(old, self._voxel() or old)

    def take_as_given(self) -> None:
        """The widths were just set, in the unit of the voxel size in force."""
        with suppress(InputError):
            if (voxel := self._voxel()) is not None:
                self._stated[self._physics.kind] = voxel

    def take_as_voxels(self) -> None:
        self._stated.clear()

    def change_image(self, *, same_shape: bool) -> None:
        """A typed voxel size passes only to a like image without one. Lengths stay as they are."""
        with suppress(InputError):
            image, old = self.image(), self._stated.get(self._physics.kind, _Voxel())
            if not same_shape or (image is not None and image.calibrated):
                self._spacing.value = self._unit.value = None
            if image is None or self._untouched(old):
                return
            if units.is_length(old.unit) and units.is_length(image.unit):
                sides = units.converted(old.sides, old.unit, image.unit)
                self._restate(old, _Voxel(sides, image.unit))
                self.take_as_given()

    def _untouched(self, voxel: _Voxel) -> bool:
        """Whether the widths are still their defaults, which are numbers of voxels."""
        defaults = self._physics.kind()
        for name, field in self._physics.form.fields.items():
            if (axis := field.hint.width_along) is not None and field.value is not None:
                default = getattr(defaults, name)
                if default is None or not math.isclose(field.value, default * voxel.side(axis)):
                    return False
        return True

    def image(self) -> Snapshot | None:
        """The layer whose voxel size holds while none is typed."""
        return first_calibrated(self._sources.image.peek(), self._sources.smooth.peek())

    def _voxel(self) -> _Voxel | None:
        typed = Settings(**self.typed())
        if (image := self.image()) is None:
            return None if typed.spacing is None else _Voxel(typed.spacing, typed.unit)
        found = typed.calibrated(Setting(np.empty(0), image.shape, image.spacing, image.unit))
        if found.spacing is None or len(found.spacing) != len(image.shape):
            return None
        return _Voxel(tuple(np.divide(found.spacing, image.strides).tolist()), found.unit)

    def _restate(self, old: _Voxel, new: _Voxel) -> None:
        self._stated[self._physics.kind] = new
        unit = units.symbol(new.unit) or ("px" if set(new.sides) == {1.0} else "as scale")
        for field in self._physics.form.fields.values():
            if (axis := field.hint.width_along) is None:
                continue
            field.describe(unit=unit)
            with suppress(InputError):
                if isinstance(field.value, float | int) and old.side(axis) != new.side(axis):
                    field.value = float(f"{field.value * new.side(axis) / old.side(axis):.12g}")
