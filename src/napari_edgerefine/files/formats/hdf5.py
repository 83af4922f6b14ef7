"""HDF5 datasets, with the axis and voxel size attributes of Fiji and ilastik."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.files.formats.stored import Stored, choose_part

SCAN_DATA = "exchange/data"


def describe(path: Path, part: str | None) -> Stored:
    with h5py.File(path, "r") as file:
        names = _numeric_datasets(file)
        if part is None:
            images = [name for name in names if file[name].ndim > 1]
            names = [SCAN_DATA] if SCAN_DATA in names else images or names
        name = choose_part(names, part)
        dataset = file[name]
        element = np.ravel(dataset.attrs.get("element_size_um", ()))
        sizes: dict[str, tuple[float, str | None]] = {
            axis: (float(str(size)), "µm") for axis, size in zip("XYZ", element[::-1], strict=False)
        }
        fetch = partial(_fetch, path, name)
        return Stored(dataset.shape, dataset.dtype, fetch, _axes(dataset), sizes, dataset.chunks)


def text_attribute(dataset: Any, name: str) -> str:
    """An attribute as text, however it is stored; empty if there is none."""
    values = np.ravel(dataset.attrs.get(name, ""))
    return "".join(value.decode() if isinstance(value, bytes) else str(value) for value in values)


def _numeric_datasets(file: Any) -> list[str]:
    names: list[str] = []
    file.visit(names.append)
    datasets = (name for name in names if isinstance(file[name], h5py.Dataset))
    return [name for name in datasets if file[name].dtype.kind in "buif" and file[name].ndim]


def _axes(dataset: Any) -> str | None:
    if tags := text_attribute(dataset, "axistags"):
        axes = "".join(axis["key"] for axis in json.loads(tags)["axes"]).upper()
    else:
        axes = text_attribute(dataset, "axes").replace(":", "").upper()
    return axes if len(axes) == dataset.ndim and set(axes) <= set("TCZYX") else None


def _fetch(path: Path, name: str, region: Region) -> Array:
    with h5py.File(path, "r") as file:
        return np.asarray(file[name][region])
