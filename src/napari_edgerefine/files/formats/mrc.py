"""MRC and CCP4 maps, whose axes may be stored in any order."""

from functools import partial
from pathlib import Path

import mrcfile
import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.files.formats.stored import Stored


def describe(path: Path, part: str | None) -> Stored:
    with mrcfile.mmap(path) as file:
        header, data = file.header, file.data
        order = [int(header[name]) for name in ("maps", "mapr", "mapc")]
        axes = "".join("XYZ"[n - 1] for n in order) if sorted(order) == [1, 2, 3] else "ZYX"
        sizes: dict[str, tuple[float, str | None]] = {
            axis: (float(str(header.cella[axis.lower()] / np.float32(samples))), "Å")
            for axis in "XYZ"
            if (samples := int(header[f"m{axis.lower()}"])) > 0
        }
        axes = f"T{axes}"[-data.ndim :]
        return Stored(data.shape, data.dtype, partial(_fetch, path), axes, sizes)


def _fetch(path: Path, region: Region) -> Array:
    with mrcfile.mmap(path) as file:
        return np.array(file.data[region])
