"""NIfTI. Voxels keep their stored orientation."""

from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.files.formats.stored import Stored


def describe(path: Path, part: str | None) -> Stored:
    image: Any = nibabel.load(path)
    unit = image.header.get_xyzt_units()[0]
    # The header holds float32: str() gives back the decimal that was meant.
    zooms = [(float(str(size)), unit) for size in image.header.get_zooms()]
    corner = _fetch(path, (slice(0, 1),) * image.ndim)
    # A compressed file can only be read from its start, so one volume is one chunk.
    chunks = (*image.shape[:3], *(1,) * (image.ndim - 3)) if path.suffix == ".gz" else None
    axes = "XYZTC"[: image.ndim]
    sizes = dict(zip("XYZ", zooms, strict=False))
    return Stored(image.shape, corner.dtype, partial(_fetch, path), axes, sizes, chunks)


def _fetch(path: Path, region: Region) -> Array:
    image: Any = nibabel.load(path)
    return np.asarray(image.dataobj[region])
