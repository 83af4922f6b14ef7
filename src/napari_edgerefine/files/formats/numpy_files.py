"""NumPy's .npy and .npz. Nothing is ever unpickled."""

from functools import partial
from pathlib import Path

import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.files.formats.stored import Stored, choose_part, in_memory


def describe(path: Path, part: str | None) -> Stored:
    if path.suffix.lower() == ".npy":
        values = np.lib.format.open_memmap(path, mode="r")
        return Stored(values.shape, values.dtype, partial(_fetch, path))
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        return in_memory(arrays[choose_part(arrays.files, part)])


def _fetch(path: Path, region: Region) -> Array:
    return np.lib.format.open_memmap(path, mode="r")[region]
