"""OME-Zarr 0.4 and 0.5, and bare Zarr arrays."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.files.formats.stored import Stored, choose_part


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
    scale = _scale(pyramid, array.ndim) * _scale(levels[name], array.ndim)
    letters = "".join(_letter(axis) for axis in axes)
    sizes = {
        letter: (float(size), axis.get("unit"))
        for letter, size, axis in zip(letters, scale, axes, strict=True)
    }
    fetch = partial(_fetch, path / name)
    return Stored(array.shape, array.dtype, fetch, letters, sizes, array.chunks)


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


def write_region(path: Path, region: Region, values: Array) -> None:
    """Fill part of an image made by `create`. Writers at the same time must not share a chunk."""
    zarr.open_array(path / "0", mode="r+")[region] = values


def _scale(entry: dict[str, Any], ndim: int) -> Array:
    steps = entry.get("coordinateTransformations") or ()
    return np.asarray(next((step["scale"] for step in steps if "scale" in step), np.ones(ndim)))


def _letter(axis: dict[str, str]) -> str:
    name = axis["name"].upper()
    by_name = name if name in tuple("TCZYX") else "?"
    return {"time": "T", "channel": "C"}.get(axis.get("type", ""), by_name)


def _fetch(path: Path, region: Region) -> Array:
    return np.asarray(zarr.open_array(path, mode="r")[region])
