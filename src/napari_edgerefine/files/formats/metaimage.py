"""MetaImage (.mha, .mhd), through ITK."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.stored import Sizes, Stored, affine_from

_MILLIMETRES = "MetaImage states no unit; the voxel size was taken to be in mm, as ITK does."


def describe(path: Path, part: str | None) -> Stored:
    reader = _reader(path)
    sides, channels = reader.GetSpacing(), reader.GetNumberOfComponents()
    extra = (channels,) * (channels > 1)
    shape = (*reader.GetSize()[::-1], *extra)
    axes = "TZYX"[-len(sides) :] + "C" * len(extra)
    voxel = SimpleITK.Image([1, 1], reader.GetPixelID())
    dtype = SimpleITK.GetArrayFromImage(voxel).dtype
    unit = None if set(sides) == {1.0} else "mm"
    sizes: Sizes = {axis: (side, unit) for axis, side in zip("XYZ", sides, strict=False)}
    steps = np.reshape(reader.GetDirection(), (len(sides), -1)) * sides
    affine = affine_from(steps.T[:3, :3], reader.GetOrigin()[:3])
    notes = (_MILLIMETRES,) if unit else ()
    return Stored(shape, dtype, partial(_fetch, path), axes, sizes, None, notes, affine, "LPS")


def _reader(path: Path) -> Any:
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise InputError("This is no MetaImage: it lacks that format's header.") from error
    return reader


def _fetch(path: Path, region: Region) -> Array:
    reader = _reader(path)
    spans = [range(size)[cut] for size, cut in zip(reader.GetSize()[::-1], region, strict=False)]
    reader.SetExtractIndex([span.start for span in spans[::-1]])
    reader.SetExtractSize([span.stop - span.start for span in spans[::-1]])
    try:
        values: Array = SimpleITK.GetArrayFromImage(reader.Execute())
    except RuntimeError as error:
        raise InputError(
            "The voxels are cut off, or the file that holds them is missing. Copy it again."
        ) from error
    return values[(*(slice(None, None, span.step) for span in spans), *region[len(spans) :])]
