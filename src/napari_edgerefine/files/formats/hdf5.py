"""HDF5 datasets, with the axis and voxel size attributes of Fiji and ilastik."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.stored import Sizes, Stored, choose_part

SCAN_DATA = "exchange/data"


def describe(path: Path, part: str | None) -> Stored:
    with h5py.File(path, "r") as file:
        names = numeric_datasets(file)
        if part is None:
            images = [name for name in names if file[name].ndim > 1]
            names = [SCAN_DATA] if SCAN_DATA in names else images or names
        name = choose_part(names, part)
        dataset = file[name]
        require_filters(dataset)
        element = np.ravel(dataset.attrs.get("element_size_um", ()))
        sizes: Sizes = {
            axis: (float(str(size)), "µm") for axis, size in zip("XYZ", element[::-1], strict=False)
        }
        fetch = partial(fetch_dataset, path, name)
        return Stored(dataset.shape, dataset.dtype, fetch, _axes(dataset), sizes, dataset.chunks)


def text_attribute(dataset: Any, name: str) -> str:
    """An attribute as text, however it is stored; empty if there is none."""
    values = np.ravel(dataset.attrs.get(name, ""))
    return "".join(value.decode() if isinstance(value, bytes) else str(value) for value in values)


def require_filters(dataset: Any) -> None:
    """HDF5 reports a missing compression plugin only on reading, and as a folder it cannot open."""
    pipeline = dataset.id.get_create_plist()
    for code, *_ in map(pipeline.get_filter, range(pipeline.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise InputError(
                f"{dataset.name} is compressed with the HDF5 filter {code}, which is not "
                "installed. Point HDF5_PLUGIN_PATH at that filter, or save the data with gzip."
            )


def numeric_datasets(file: Any) -> list[str]:
    """Their names. Datasets in linked files count; soft links would only repeat others."""
    names: list[str] = []
    file.visit_links(names.append)
    links = {name: file.get(name, getlink=True) for name in names}
    nodes = {n: file.get(n) for n, link in links.items() if not isinstance(link, h5py.SoftLink)}
    datasets = {node: n for n, node in reversed(nodes.items()) if isinstance(node, h5py.Dataset)}
    found = sorted(
        name for node, name in datasets.items() if node.dtype.kind in "buif" and node.ndim
    )
    lost = [links[name].filename for name, node in nodes.items() if node is None]
    if lost and not any(file[name].ndim > 1 for name in found):
        raise InputError(
            f"The data lie in the linked file {lost[0]}, which is missing. Copy it too."
        )
    return found


def _axes(dataset: Any) -> str | None:
    if tags := text_attribute(dataset, "axistags"):
        axes = "".join(axis["key"] for axis in json.loads(tags)["axes"]).upper()
    else:
        axes = text_attribute(dataset, "axes").replace(":", "").upper()
    return axes if len(axes) == dataset.ndim and set(axes) <= set("TCZYX") else None


def fetch_dataset(path: Path, name: str, region: Region) -> Array:
    with h5py.File(path, "r") as file:
        return np.asarray(file[name][region])
