"""MRC and CCP4 maps, also gzipped or without their stamps. Axes may be stored in any order."""

import gzip
import math
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np
from mrcfile import utils

from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.stored import Sizes, Stored, mapped
from napari_edgerefine.files.reading import CUT_OFF

_UNSUPPORTED_MODES = {3: "complex numbers", 4: "complex numbers", 16: "RGB", 101: "4-bit values"}
_IMOD_STAMP, _IMOD_STAMP_BYTE, _IMOD_SIGNED = 1146047817, 152, 1
#: FEI's older extended header has 32 floats per view, of which this one is the pixel in metres.
_FEI_PIXEL = 11


def describe(path: Path, part: str | None) -> Stored:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        with mrcfile.open(path, header_only=True, permissive=True) as file:
            header, extended, packed = file.header, file.extended_header, _is_gzip(path)
    dtype, shape = _dtype(header), tuple(utils.data_shape_from_header(header))
    offset = header.nbytes + int(header.nsymbt)
    if packed:
        fetch = partial(_fetch_packed, path, dtype, offset, shape)
        stored = Stored(shape, dtype, fetch, chunks=shape)
    else:
        stored = mapped(path, dtype, offset, shape)
    order = [int(header[name]) for name in ("maps", "mapr", "mapc")]
    axes = "".join("XYZ"[n - 1] for n in order) if sorted(order) == [1, 2, 3] else "ZYX"
    return replace(stored, axes=f"T{axes}"[-len(shape) :], sizes=_sizes(header, extended))


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _dtype(header: Any) -> np.dtype[Any]:
    mode = int(header.mode)
    if mode in _UNSUPPORTED_MODES:
        raise InputError(
            f"The file holds {_UNSUPPORTED_MODES[mode]} (MRC mode {mode}). Convert it to mode 2."
        )
    if mode not in (0, 1, 2, 6, 12) or min(header.nx, header.ny, header.nz) < 1:
        raise InputError("This is no MRC image: its header names no valid type and size.")
    dtype: np.dtype[Any] = utils.data_dtype_from_header(header)
    return np.dtype(np.uint8) if mode == 0 and _is_unsigned(header) else dtype


def _is_unsigned(header: Any) -> bool:
    """The standard of 2014 made bytes signed; many programs write them unsigned all the same."""
    stamp, flags = np.frombuffer(header.tobytes(), header.dtype["mode"], 2, _IMOD_STAMP_BYTE)
    if stamp == _IMOD_STAMP:
        return not flags & _IMOD_SIGNED
    return bool(header.dmin >= 0 and header.dmax > 127)


def _sizes(header: Any, extended: Any) -> Sizes:
    sides = {
        axis: float(str(header.cella[axis.lower()] / np.float32(samples)))
        for axis in "XYZ"
        if (samples := int(header[f"m{axis.lower()}"])) > 0
    }
    from_fei = b"fei company" in header.label.tobytes().lower() and extended is not None
    if from_fei and sides.get("X", 0) in (0, 1) and extended.nbytes >= 128:
        metres = np.frombuffer(extended.tobytes(), header.dtype["dmin"], 32)[_FEI_PIXEL]
        if 0 < metres < 1e-3:
            sides = dict.fromkeys("XYZ", float(f"{metres * 1e10:.6g}"))
    return {axis: (side, "Å") for axis, side in sides.items()}


def _fetch_packed(
    path: Path, dtype: np.dtype[Any], offset: int, shape: Shape, region: Region
) -> Array:
    planes, plane_bytes = range(shape[0])[region[0]], math.prod(shape[1:]) * dtype.itemsize
    count = max(planes.stop - planes.start, 0)
    with gzip.open(path) as file:
        file.seek(offset + planes.start * plane_bytes)
        content = file.read(count * plane_bytes)
    if len(content) < count * plane_bytes:
        raise InputError(CUT_OFF)
    values = np.frombuffer(content, dtype).reshape(count, *shape[1:])
    return values[(slice(None, None, planes.step), *region[1:])]
