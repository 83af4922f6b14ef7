"""OME-Zarr 0.4 and 0.5, and bare Zarr arrays."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.files.formats.stored import (
    Sizes,
    Stored,
    affine_from,
    as_volume,
    choose_part,
)

#: OME-Zarr 0.4 has a translation and no rotation, so the whole affine is an attribute of its own.
_PLACEMENT = "edgerefine_placement"


def describe(path: Path, part: str | None) -> Stored:
    """`part` names a level of a pyramid (the finest by default), or a member of a plain group."""
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return Stored(node.shape, node.dtype, partial(_fetch, path), chunks=node.chunks)
    attributes: Any = node.attrs.asdict()
    pyramids = attributes.get("ome", attributes).get("multiscales")
    if not pyramids:
        first, _, rest = (part or "").partition("/")
        members = sorted(set(node) - {"OME"})
        return describe(path / choose_part(members, first or None), rest or None)
    pyramid = pyramids[0]
    levels = {level["path"]: level for level in pyramid["datasets"]}
    name = choose_part(list(levels), part or next(iter(levels)))
    array = zarr.open_array(path / name, mode="r")
    # Before version 0.3 the axes were fixed, and before 0.4 they were bare names.
    axes = [
        axis if isinstance(axis, dict) else {"name": axis}
        for axis in pyramid.get("axes", "tczyx"[-array.ndim :])
    ]
    scale, origin = _transform([levels[name], pyramid], array.ndim)
    letters = "".join(_letter(axis) for axis in axes)
    sizes = {
        letter: (float(size), axis.get("unit"))
        for letter, size, axis in zip(letters, scale, axes, strict=True)
    }
    fetch = partial(_fetch, path / name)
    stored = Stored(array.shape, array.dtype, fetch, letters, sizes, array.chunks)
    if placement := attributes.get(_PLACEMENT):
        return replace(stored, affine=as_volume(placement["affine"]), space=placement["space"])
    return replace(stored, affine=_affine(sizes, dict(zip(letters, origin, strict=True))))


def create(
    path: Path,
    shape: Shape,
    dtype: DTypeLike,
    chunks: Shape,
    spacing: tuple[float, ...],
    unit: str | None,
    origin: tuple[float, ...] | None = None,
) -> None:
    """An empty OME-Zarr 0.4 image, the version that most viewers read."""
    named = {"unit": units.long_name(unit)} if unit and units.is_length(unit) else {}
    placement: list[dict[str, Any]] = [{"type": "scale", "scale": list(spacing)}]
    if origin is not None:
        placement.append({"type": "translation", "translation": list(origin)})
    pyramid = {
        "version": "0.4",
        "axes": [{"name": name, "type": "space", **named} for name in "zyx"[-len(shape) :]],
        "datasets": [{"path": "0", "coordinateTransformations": placement}],
    }
    group = zarr.create_group(
        path, zarr_format=2, overwrite=True, attributes={"multiscales": [pyramid]}
    )
    group.create_array(
        "0",
        shape=shape,
        dtype=np.dtype(dtype),
        chunks=chunks,
        fill_value=0,
        chunk_key_encoding={"name": "v2", "separator": "/"},
    )


def place(path: Path, pose: Array, space: str | None) -> None:
    """Move an image made by `create`, once. `pose` takes its physical positions to the world."""
    group = zarr.open_group(path, mode="r+")
    attributes: Any = group.attrs.asdict()
    if _PLACEMENT in attributes:
        return
    level = attributes["multiscales"][0]["datasets"][0]
    scale, origin = _transform([level], len(pose) - 1)
    affine = pose @ np.block([[np.diag(scale), origin[:, None]], [0 * origin, 1]])
    level["coordinateTransformations"][1:] = [
        {"type": "translation", "translation": affine[:-1, -1].tolist()}
    ]
    group.attrs.put({**attributes, _PLACEMENT: {"affine": affine.tolist(), "space": space}})


def write_region(path: Path, region: Region, values: Array) -> None:
    """Fill part of an image made by `create`. Writers at the same time must not share a chunk."""
    zarr.open_array(path / "0", mode="r+")[region] = values


def _transform(entries: list[dict[str, Any]], ndim: int) -> tuple[Array, Array]:
    """The scale and translation that all steps amount to."""
    scale, origin = np.ones(ndim), np.zeros(ndim)
    for entry in entries:
        for step in entry.get("coordinateTransformations") or ():
            scale = scale * step.get("scale", 1)
            origin = origin * step.get("scale", 1) + step.get("translation", 0)
    return scale, origin


def _affine(sizes: Sizes, origin: dict[str, float]) -> Array | None:
    axes = [axis for axis in "XYZ" if axis in sizes]
    if "X" not in axes or not any(origin[axis] for axis in axes):
        return None
    factors = np.array([units.factor(sizes[axis][1], sizes["X"][1]) for axis in axes])
    steps = np.diag(factors * [sizes[axis][0] for axis in axes])
    return affine_from(steps, factors * [origin[axis] for axis in axes])


def _letter(axis: dict[str, str]) -> str:
    name = axis["name"].upper()
    by_name = name if name in tuple("TCZYX") else "?"
    return {"time": "T", "channel": "C"}.get(axis.get("type", ""), by_name)


def _fetch(path: Path, region: Region) -> Array:
    return np.asarray(zarr.open_array(path, mode="r")[region])
