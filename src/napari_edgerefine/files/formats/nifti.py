"""NIfTI. Voxels keep their stored orientation, and the affine places them."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.files.formats.stored import Stored, affine_from, as_volume

_REVERSED = [2, 1, 0, 3]


def describe(path: Path, part: str | None) -> Stored:
    image: Any = nibabel.load(path)
    unit = image.header.get_xyzt_units()[0]
    # The header holds float32: str() gives back the decimal that was meant.
    zooms = [(float(str(size)), unit) for size in image.header.get_zooms()]
    corner = _fetch(path, (slice(0, 1),) * image.ndim)
    # A compressed file can only be read from its start, so one volume is one chunk.
    chunks = (*image.shape[:3], *(1,) * (image.ndim - 3)) if path.suffix.lower() == ".gz" else None
    axes = "XYZTC"[: image.ndim]
    sizes = dict(zip("XYZ", zooms, strict=False))
    stored = Stored(image.shape, corner.dtype, partial(_fetch, path), axes, sizes, chunks)
    if not (image.header["sform_code"] or image.header["qform_code"]):
        return stored
    steps = image.affine[:3, :3].T
    # A tool that resamples may update the affine and leave the header's sizes as they were.
    for axis, length in zip(sizes, np.linalg.norm(steps, axis=1), strict=False):
        if not np.isclose(length, sizes[axis][0], rtol=1e-4, atol=0):
            sizes[axis] = (float(length), unit)
    return replace(stored, affine=affine_from(steps, image.affine[:3, 3]), space="RAS")


def write(path: Path, field: Array, affine: Array, unit: str | None, space: str | None) -> None:
    """NIfTI knows only metres, millimetres and microns, so other lengths become the nearest."""
    matrix = as_volume(affine)[np.ix_(_REVERSED, _REVERSED)]
    if space == "LPS":
        matrix[:2] *= -1
    named = "unknown"
    if units.is_length(unit):
        named = {"m": "meter"}.get(units.symbol(unit) or "", "mm")
        named = "micron" if units.factor(unit, "µm") <= 1 else named
        matrix[:3] *= units.factor(unit, named)
    values = field.astype(np.uint8) if field.dtype == bool else field
    image: Any = nibabel.Nifti1Image(values.T, matrix, dtype=values.dtype)  # type: ignore[no-untyped-call]
    image.header.set_xyzt_units(named)
    nibabel.save(image, path)


def _fetch(path: Path, region: Region) -> Array:
    image: Any = nibabel.load(path)
    return np.asarray(image.dataobj[region])
