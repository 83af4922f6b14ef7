"""Voxels without a header, whose type and shape the user gives."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_edgerefine.files import formats
from napari_edgerefine.files.formats.scanner_files import voxel_beside
from napari_edgerefine.files.formats.stored import Stored, mapped
from napari_edgerefine.files.reading import NeedsLayout

_LAYOUT = re.compile(
    r"(?P<type>u?int(8|16|32|64)|float(16|32|64))[ ,]+(?P<shape>\d+( *[x×] *\d+){1,4})"
    r"([ ,]+(?P<order>big|little)(-endian)?)?([ ,]+offset[ =](?P<offset>\d+))?"
)
_ADVICE = (
    "Give the type and the shape (z, y, x) as in FILE::uint16,100x512x512; add ,big-endian and "
    ",offset=BYTES if they apply."
)


def describe(path: Path, part: str | None) -> Stored:
    """`part` is the layout. Without it, a MetaImage or NRRD header of the same name is read."""
    if part is None:
        for header in (path.with_suffix(".mhd"), path.with_suffix(".nhdr")):
            if header.is_file():
                return formats.describe(header, None)
        raise NeedsLayout(f"A raw file does not say how its voxels are stored. {_ADVICE}")
    if not (layout := _LAYOUT.fullmatch(part.strip().lower())):
        raise NeedsLayout(f"The layout {part!r} is not understood. {_ADVICE}")
    dtype = np.dtype(layout["type"]).newbyteorder(">" if layout["order"] == "big" else "<")
    shape = tuple(map(int, re.findall(r"\d+", layout["shape"])))
    offset = int(layout["offset"] or 0)
    needed, size = offset + math.prod(shape) * dtype.itemsize, path.stat().st_size
    if needed != size:
        raise NeedsLayout(
            f"The layout {part!r} takes {needed} bytes, and the file has {size}. {_ADVICE}"
        )
    sizes, notes = voxel_beside(path, shape[-2:], only_namesake=True)
    return replace(mapped(path, dtype, offset, shape), sizes=sizes, notes=notes)
