"""Where a result lies: the affine of its source, carried through a run to every output.

An affine takes a voxel's index to its place in the world, both in (z,) y, x order. A run keeps that
of its field in `Inputs.view`, in the unit of the inputs.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError

if TYPE_CHECKING:
    from napari_edgerefine.files.images import Image
    from napari_edgerefine.pipeline import Run
    from napari_edgerefine.settings import Inputs

#: Where a layer's metadata hold `Image.space`.
SPACE_KEY = "edgerefine_space"
InputsT = TypeVar("InputsT", bound="Inputs")


def placed_as(inputs: InputsT, image: Image) -> InputsT:
    """Inputs whose field lies where `image` does."""
    if image.affine is None:
        return inputs
    affine = image.affine.copy()
    affine[:-1] *= units.factor(image.unit, inputs.unit)
    return replace(inputs, view={**inputs.view, "affine": affine.tolist(), "space": image.space})


def field_affine(inputs: Inputs, spacing: tuple[float, ...], unit: str | None) -> Array:
    """The affine of a field with this voxel size, which may overrule that of the inputs."""
    if inputs.view.get("affine") is None:
        return np.diag([*spacing, 1.0])
    try:
        affine = np.array(inputs.view["affine"], float).reshape((len(spacing) + 1,) * 2)
    except (TypeError, ValueError):
        raise InputError("The affine saved with this run does not fit its field.") from None
    own = inputs.spacing or np.linalg.norm(affine[:-1, :-1], axis=0)
    affine[:-1, :-1] *= np.divide(spacing, own)
    if units.is_length(inputs.unit) and units.is_length(unit):
        affine[:-1, -1] *= units.factor(inputs.unit, unit)
    return affine


def run_affine(run: Run) -> Array:
    return field_affine(run.inputs, run.spacing, run.unit)


def image_keywords(inputs: Inputs, spacing: tuple[float, ...], unit: str | None) -> dict[str, Any]:
    """The arguments with which `write_image` puts a field on its source."""
    placed = inputs.view.get("affine") is not None
    affine = field_affine(inputs, spacing, unit) if placed else None
    return {"spacing": spacing, "unit": unit, "affine": affine, "space": inputs.view.get("space")}


def place_zarr_images(
    folder: Path, inputs: Inputs, spacing: tuple[float, ...], unit: str | None
) -> None:
    """Move the images of a run in tiles from the origin to their source."""
    from napari_edgerefine.files.formats import ome_zarr

    if inputs.view.get("affine") is not None:
        pose = field_affine(inputs, spacing, unit) / [*spacing, 1]
        for image in folder.glob("*.ome.zarr"):
            ome_zarr.place(image, pose, inputs.view.get("space"))


def to_world(points: Array, run: Run) -> Array:
    """Physical positions, counted from the first voxel of a run, as places in the world."""
    return through(run_affine(run), points / run.spacing)


def through(affine: Array, indices: Array) -> Array:
    placed: Array = indices @ affine[:-1, :-1].T + affine[:-1, -1]
    return placed


def affine_keywords(affine: Array, leading: int = 0) -> dict[str, Any]:
    """An affine as the keywords of a napari layer that has `leading` axes before the spatial."""
    steps, origin = affine[:-1, :-1], affine[:-1, -1]
    lengths = np.linalg.norm(steps, axis=0)
    scale = (1.0,) * leading + tuple(lengths.tolist())
    if np.allclose(steps / lengths, np.eye(len(steps)), rtol=0, atol=1e-7):
        return {"scale": scale, "translate": (0.0,) * leading + tuple(origin.tolist())}
    turn = np.eye(len(scale) + 1)
    turn[leading:-1, leading:] = np.c_[steps / lengths, origin]
    return {"scale": scale, "affine": turn}


def layer_keywords(image: Image) -> dict[str, Any]:
    """The axes, voxel size and place of an image as the keywords of a napari layer."""
    axes = image.axes.replace("S", "")
    leading = sum(axis in "TC" for axis in axes)
    keywords: dict[str, Any] = {"rgb": "S" in image.axes, "axis_labels": tuple(axes.lower())}
    if image.spacing is not None:
        unit = units.long_name(image.unit) if image.unit and units.is_length(image.unit) else None
        keywords["scale"] = (1.0,) * leading + image.spacing
        keywords["units"] = (None,) * leading + (unit,) * len(image.spacing)
    if image.space is not None:
        keywords["metadata"] = {SPACE_KEY: image.space}
    return keywords if image.affine is None else keywords | affine_keywords(image.affine, leading)
