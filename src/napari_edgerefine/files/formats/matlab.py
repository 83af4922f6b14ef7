"""MATLAB files: version 7.3, which is HDF5, and the earlier ones."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_edgerefine.files.formats import hdf5
from napari_edgerefine.files.formats.stored import Stored, choose_part, in_memory

# MATLAB's order is rows, columns, slices, frames.
_AXES = "YXZTC"


def describe(path: Path, part: str | None) -> Stored:
    """The field of a struct is named `struct/field`."""
    if not h5py.is_hdf5(path):
        arrays = dict(_numeric(_load(path)))
        values = arrays[_chosen({name: array.shape for name, array in arrays.items()}, part)]
        return in_memory(values, _AXES[: values.ndim] if values.ndim > 1 else None)
    with h5py.File(path, "r") as file:
        names = [name for name in hdf5.numeric_datasets(file) if _is_variable(file[name])]
        name = _chosen({name: file[name].shape for name in names}, part)
        dataset, fetch = file[name], partial(hdf5.fetch_dataset, path, name)
        axes = _AXES[: dataset.ndim][::-1]
        return Stored(dataset.shape, dataset.dtype, fetch, axes, chunks=dataset.chunks)


def variable_names(path: Path) -> list[str]:
    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            return list(file)
    from scipy.io import whosmat

    return [name for name, _, _ in whosmat(path)]


def variable(path: Path, name: str) -> Any:
    """A struct as a dict, text as a string, and an array without its axes of length 1."""
    if not h5py.is_hdf5(path):
        return _load(path, [name])[name]
    with h5py.File(path, "r") as file:
        return _value(file[name])


def _load(path: Path, names: list[str] | None = None) -> dict[str, Any]:
    from scipy.io import loadmat

    content: dict[str, Any] = loadmat(path, simplify_cells=True, variable_names=names)
    return {name: value for name, value in content.items() if not name.startswith("__")}


def _numeric(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _numeric(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "buifc":
            yield prefix + name, value


def _chosen(shapes: dict[str, tuple[int, ...]], part: str | None) -> str:
    """Unless one is named, scalars do not count, and lists only where there is no image."""
    ranks = {name: sum(size > 1 for size in shape) for name, shape in shapes.items()}
    images = [name for name, rank in ranks.items() if rank > 1 and part is None]
    return choose_part(images or [name for name, rank in ranks.items() if rank], part)


def _is_variable(dataset: Any) -> bool:
    """False for text, the contents of cells, and the parts of empty and sparse arrays."""
    return not (
        dataset.name.startswith("/#")
        or hdf5.text_attribute(dataset, "MATLAB_class") == "char"
        or "MATLAB_empty" in dataset.attrs
        or "MATLAB_sparse" in dataset.parent.attrs
    )


def _value(node: Any) -> Any:
    if isinstance(node, h5py.Group):
        return {name: _value(child) for name, child in node.items()}
    if hdf5.text_attribute(node, "MATLAB_class") == "char":
        return "" if "MATLAB_empty" in node.attrs else "".join(map(chr, np.ravel(node)))
    return np.asarray(node).T.squeeze()
