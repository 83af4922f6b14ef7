"""Where an array lies in the viewer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array

_KEYWORDS = {"scale", "translate", "rotate", "shear", "affine", "units", "axis_labels"}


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
        if units.is_length(unit):
            keywords["units"] = (units.symbol(unit),) * len(spacing)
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
        own = self.keywords.get("units")
        return self.keywords if own is None else {**self.keywords, "units": list(map(str, own))}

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

    def calibrated(self, spacing: Sequence[float], unit: str | None) -> Placement:
        """The same place, with this voxel size as its scale. The affine makes up for the change."""
        scale = np.array(self.keywords["scale"], dtype=float)
        names = list(self.keywords.get("units", (None,) * len(scale)))
        factors = np.ones(len(scale))
        for axis, side in zip(self.kept, spacing, strict=True):
            # napari converts between lengths, so an axis that has one must keep it.
            if units.is_length(unit) and not units.is_length(str(names[axis])):
                names[axis] = units.symbol(unit)
            factors[axis] = units.converted([side], unit, str(names[axis]))[0] / abs(scale[axis])
        keywords = {**self.keywords, "scale": tuple(scale * factors), "units": tuple(names)}
        keywords.pop("affine", None)
        scaled = Placement(keywords, self.kept, self.steps * factors)
        affine = self.to_world() @ np.linalg.inv(scaled.to_world())
        return replace(scaled, keywords={**keywords, "affine": affine})
