"""A problem too large to hold, from which the problem of any region can be cut."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array, Region, Shape, read_part
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.base import Operator
from napari_edgerefine.problem import Problem
from napari_edgerefine.settings import Inputs, Settings

#: How many voxels further than the physics the priors carry the effect of a cut.
PRIOR_REACH = 16
_ON_FIELD = ("smooth", "support", "region")
_ON_DATA = ("data", "mask", "noise")


@dataclass(frozen=True)
class Volume:
    """The large arrays of `inputs` need only a shape and slicing, as dask, Zarr or `Image` have."""

    settings: Settings
    inputs: Inputs
    #: The large arrays as the operator predicts them, where that is not how they are stored.
    converted: Inputs | None = None

    @classmethod
    def of(cls, settings: Settings, inputs: Inputs) -> "Volume":
        if inputs.truth is not None:
            raise InputError(
                "A run in tiles cannot be scored against a truth. Leave the truth out."
            )
        if settings.sample_outline or inputs.labels is not None or inputs.strokes is not None:
            raise InputError(
                "Given labels, strokes and the sample's outline need the whole field. In tiles, "
                "give a drawn region, or refine a part without tiles."
            )
        if inputs.smooth is not None:
            inputs = replace(inputs, shape=tuple(inputs.smooth.shape))
        inputs = settings.calibrated(inputs)
        physics, notes = settings.physics.settled(inputs)
        converted = None
        if (conversion := physics.conversion(inputs)) is not None:
            mask = None if inputs.mask is None else conversion.mask(inputs.mask)
            noise = None if inputs.noise is None else conversion.noise(inputs.noise)
            converted = replace(inputs, data=conversion.data, mask=mask, noise=noise)
            notes = conversion.notes + notes
        inputs = replace(inputs, notes=inputs.notes + notes)
        volume = cls(settings.replace(physics=physics), inputs, converted)
        volume._require_shapes()
        return volume

    @cached_property
    def operator(self) -> Operator:
        physics, data = self.settings.physics, self.inputs.data
        needs_values = physics.field_shape(tuple(data.shape)) is None
        values = read_part(data, ()) if needs_values else np.broadcast_to(np.float32(0), data.shape)
        return physics.build(replace(self.inputs, data=values))

    @property
    def shape(self) -> Shape:
        return self.operator.shape

    def overlap(self) -> tuple[int | None, ...]:
        """Per axis, how far tiles must reach into their neighbours; None where none can be cut."""
        margins = self.operator.margin()
        if all(margin is None for margin in margins):
            raise InputError(
                f"Here every part of the field reaches all data ({self.operator.name}), so it "
                "cannot be cut. Tiles are for blur, and slabs for stacks of slices."
            )
        return tuple(None if margin is None else margin + PRIOR_REACH for margin in margins)

    def read(self, region: Region, *, own: bool = False) -> dict[str, Array]:
        """The part of each large array that a region predicts, or that is its `own`."""
        entries = self.operator.own_entries(region) if own else self.operator.cropped(region)[1]
        cuts = {**dict.fromkeys(_ON_DATA, entries), **dict.fromkeys(_ON_FIELD, region)}
        arrays = {name: getattr(self.converted or self.inputs, name) for name in cuts}
        return {
            name: read_part(lazy, cuts[name]) for name, lazy in arrays.items() if lazy is not None
        }

    def problem(self, region: Region, arrays: dict[str, Array]) -> Problem:
        return self.settings.problem_with(
            self.operator.cropped(region)[0],
            replace(self.inputs, data=arrays["data"]),
            arrays.get("mask"),
            arrays.get("support"),
            arrays.get("noise"),
            self.inputs.notes,
        )

    def __getstate__(self) -> dict[str, Any]:
        # An operator holds large tensors, which a worker builds faster than it receives them.
        return {"settings": self.settings, "inputs": self.inputs, "converted": self.converted}

    def _require_shapes(self) -> None:
        shapes = {
            **dict.fromkeys(_ON_DATA, self.operator.data_shape),
            **dict.fromkeys(_ON_FIELD, self.shape),
        }
        for name, shape in shapes.items():
            lazy = getattr(self.converted or self.inputs, name)
            if lazy is not None and tuple(lazy.shape) != shape:
                raise InputError(
                    f"The {name} has shape {tuple(lazy.shape)}, and a run in tiles needs {shape}."
                )


def measured(arrays: dict[str, Array]) -> Array:
    """True on the entries of the data that count."""
    finite: Array = np.isfinite(arrays["data"])
    return finite & (arrays["mask"] != 0) if "mask" in arrays else finite
