"""Formats without calibration: NumPy, MATLAB and PNG. Nothing is ever unpickled."""

from functools import partial
from pathlib import Path

import numpy as np

from napari_edgerefine.arrays import Array, Region, is_grey
from napari_edgerefine.files.formats.stored import Stored, choose_part


def describe(path: Path, part: str | None) -> Stored:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        mapped = np.lib.format.open_memmap(path, mode="r")
        return Stored(mapped.shape, mapped.dtype, partial(_fetch_mapped, path))
    values = {".npz": _npz, ".mat": _matlab, ".png": _png}[suffix](path, part)
    axes = "YXS" if suffix == ".png" and values.ndim == 3 else None
    return Stored(values.shape, values.dtype, values.__getitem__, axes, chunks=values.shape)


def _fetch_mapped(path: Path, region: Region) -> Array:
    return np.lib.format.open_memmap(path, mode="r")[region]


def _npz(path: Path, part: str | None) -> Array:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        return arrays[choose_part(arrays.files, part)]


def _matlab(path: Path, part: str | None) -> Array:
    from scipy.io import loadmat

    arrays = {
        name: value
        for name, value in loadmat(path).items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "buif" and value.size > 1
    }
    return arrays[choose_part(list(arrays), part)]


def _png(path: Path, part: str | None) -> Array:
    from imageio.v3 import imread

    pixels: Array = imread(path.read_bytes(), extension=".png")
    return pixels[..., 0] if pixels.ndim == 3 and is_grey(pixels) else pixels
