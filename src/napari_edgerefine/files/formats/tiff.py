"""TIFF: ImageJ hyperstacks, OME-TIFF and plain stacks."""

import math
import struct
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.stored import Stored, choose_part

# Coarser resolutions in a plain TIFF are print sizes, such as 72 dpi.
_LEAST_PIXELS_PER_CM = 1000


def describe(path: Path, part: str | None) -> Stored:
    with tifffile.TiffFile(path) as tiff:
        _require_whole(tiff)
        index = int(choose_part([str(n) for n in range(len(tiff.series))], part))
        series = tiff.series[index]
        axes = "".join(axis if axis in "TCZYXS" else "?" for axis in series.axes)
        sizes = _ome_sizes(tiff, index) if tiff.is_ome else _tag_sizes(tiff)
        notes: tuple[str, ...] = ()
        if tiff.is_imagej and sizes and "Z" in axes and "Z" not in sizes:
            sizes["Z"] = (1.0, sizes["X"][1])
            notes = ("The file states no z step, which ImageJ takes to mean 1. Check it.",)
        if series.dataoffset is not None:
            dtype = series.dtype.newbyteorder(tiff.byteorder)
            mapped = partial(_fetch_mapped, path, dtype, series.dataoffset, series.shape)
            return Stored(series.shape, series.dtype, mapped, axes, sizes, notes=notes)
        page = series.keyframe.shape
        chunks = ((1,) * series.ndim + page)[-series.ndim :]
        fetch = partial(_fetch_pages, path, index)
        return Stored(series.shape, series.dtype, fetch, axes, sizes, chunks, notes)


def write(path: Path, field: Array, spacing: tuple[float, ...] | None, unit: str | None) -> None:
    """Write an image or a volume as OME-TIFF. Units that are not lengths are left out."""
    axes = "ZYX"[-field.ndim :]
    metadata: dict[str, Any] = {"axes": axes}
    resolution: dict[str, Any] = {}
    if spacing is not None and (units.is_length(unit) or set(spacing) != {1.0}):
        for axis, size in zip(axes, spacing, strict=True):
            metadata[f"PhysicalSize{axis}"] = size
            metadata[f"PhysicalSize{axis}Unit"] = (
                units.symbol(unit) if units.is_length(unit) else "pixel"
            )
    if spacing is not None and units.is_length(unit):
        # For readers that know no OME, such as plain ImageJ.
        y, x = units.converted(spacing[-2:], unit, "cm")
        if max(1 / x, 1 / y) < 2**31:
            resolution = {"resolution": (1 / x, 1 / y), "resolutionunit": "CENTIMETER"}
    values = field.astype(np.uint8) if field.dtype == bool else field
    tifffile.imwrite(
        path, values, ome=True, photometric="minisblack", metadata=metadata, **resolution
    )


def _fetch_mapped(
    path: Path, dtype: np.dtype[Any], offset: int, shape: tuple[int, ...], region: Region
) -> Array:
    return np.memmap(path, dtype, "r", offset, shape)[region]


def _fetch_pages(path: Path, index: int, region: Region) -> Array:
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[index]
        if all(cut == slice(0, size) for cut, size in zip(region, series.shape, strict=True)):
            return series.asarray()
        import zarr

        with series.aszarr(level=0) as store:
            return np.asarray(zarr.open_array(store, mode="r")[region])


def _require_whole(tiff: Any) -> None:
    """Tifffile reads what is left of a cut-off stack and only logs it, so look for the signs."""
    handle = tiff.filehandle
    last = tiff.pages[-1]
    ends = [sum(piece) for piece in zip(last.dataoffsets, last.databytecounts, strict=True)]
    handle.seek(tiff.pages.next_page_offset)
    (next_page,) = struct.unpack(tiff.tiff.offsetformat, handle.read(tiff.tiff.offsetsize))
    handle.seek(tiff.pages.first.offset)
    (tags,) = struct.unpack(tiff.tiff.tagnoformat, handle.read(tiff.tiff.tagnosize))
    series = tiff.series[0]
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    if (
        next_page != 0
        or max(ends) > handle.size
        # OME-TIFF keeps its description, with the axes and voxel size, at the very end.
        or (len(tiff.pages.first.tags) < tags and not tiff.pages.first.description)
        or series.size < promised * series.keyframe.size
        or (series.dataoffset or 0) + (series.nbytes if series.dataoffset else 0) > handle.size
        or (series.dataoffset is None and None in series.pages)
    ):
        raise InputError("The file is cut off: its end is missing. Copy or export it again.")


def _ome_sizes(tiff: Any, index: int) -> dict[str, tuple[float, str | None]]:
    pixels = ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Pixels")[index].attrib
    return {
        axis: (float(pixels[key]), pixels.get(f"{key}Unit", "µm"))
        for axis in "ZYX"
        if (key := f"PhysicalSize{axis}") in pixels
    }


def _tag_sizes(tiff: Any) -> dict[str, tuple[float, str | None]]:
    page = tiff.pages.first
    x, y = (pixels or math.inf for pixels in page.get_resolution())
    imagej = tiff.imagej_metadata or {}
    if "unit" in imagej or "spacing" in imagej:
        unit = imagej.get("unit")
        sizes = {"X": (1 / x, unit), "Y": (1 / y, imagej.get("yunit", unit))}
        if "spacing" in imagej:
            sizes["Z"] = (abs(float(imagej["spacing"])), imagej.get("zunit", unit))
        return sizes
    if page.resolutionunit == tifffile.RESUNIT.CENTIMETER and x >= _LEAST_PIXELS_PER_CM:
        return {"X": (1e4 / x, "µm"), "Y": (1e4 / y, "µm")}
    return {}
