"""TIFF: ImageJ hyperstacks, OME-TIFF and plain stacks."""

import math
import struct
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats import ome_tiff
from napari_edgerefine.files.formats.colours import through_palette, without_grey_samples
from napari_edgerefine.files.formats.stored import Sizes, Stored, choose_part, mapped
from napari_edgerefine.files.reading import CUT_OFF

# Coarser resolutions are print sizes, such as 72 dpi, unless ImageJ states them in metric units.
_LARGEST_PIXEL_UM = 10


def describe(path: Path, part: str | None) -> Stored:
    path, options, notes = _with_companion(path)
    with tifffile.TiffFile(path, **options) as tiff:
        description = tiff.ome_metadata
        if description and (tiff.series[0].dataoffset is None and None in tiff.series[0].pages):
            ome_tiff.require_present(ome_tiff.pixel_files(description, path.parent))
        _require_whole(tiff)
        if part is None and _is_written_page_by_page(tiff):
            index, stored = 0, _pages(path, tiff)
        else:
            index = int(choose_part(_series_names(tiff, part), part))
            stored = _series(path, options, tiff, index)
        page = tiff.series[index].keyframe
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            name = getattr(page.compression, "name", page.compression)
            raise InputError(f"The compression {name} is not supported. Save it with LZW or none.")
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            notes += (
                "In this file, 0 is shown as white. The values were kept as they are stored.",
            )
        stored = replace(stored, notes=notes)
        if description:
            stored = ome_tiff.calibrated(stored, description, index)
        else:
            stored = _calibrated_by_tags(stored, tiff)
        # In ImageJ and OME files, a palette only colours the measured values.
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not (description or tiff.is_imagej):
            stored = through_palette(stored, _palette(page))
    return without_grey_samples(stored)


def _with_companion(path: Path) -> tuple[Path, dict[str, Any], tuple[str, ...]]:
    """The TIFF to open, the options that give it its metadata, and notes."""
    description = ome_tiff.description_in(path)
    if description and path.suffix.lower() == ".ome":
        files = ome_tiff.pixel_files(description, path.parent)
        ome_tiff.require_present(files)
        return files[0], {"omexml": description}, ()
    if not description or not (name := ome_tiff.companion_name(description)):
        return path, {}, ()
    if not (path.parent / name).is_file():
        note = f"{name}, which holds the axes and the voxel size, is missing; set the spacing."
        return path, {"is_ome": False}, (note,)
    return path, {"omexml": ome_tiff.description_in(path.parent / name)}, ()


def _series_names(tiff: Any, part: str | None) -> list[str]:
    """A thumbnail counts only if it is asked for."""
    reduced = [part is None and series.keyframe.is_reduced for series in tiff.series]
    return [str(index) for index, small in enumerate(reduced) if not small or all(reduced)]


def _is_written_page_by_page(tiff: Any) -> bool:
    """Appending makes a series of every plane."""
    kinds = {(series.shape, series.dtype) for series in tiff.series}
    return len(kinds) == 1 and 1 < len(tiff.series) == len(tiff.pages) and not tiff.is_ome


def _pages(path: Path, tiff: Any) -> Stored:
    page = tiff.pages.first
    shape, fetch = (len(tiff.pages), *page.shape), partial(_fetch_pages, path)
    return Stored(shape, page.dtype, fetch, f"?{page.axes}", chunks=(1, *page.shape))


def _series(path: Path, options: dict[str, Any], tiff: Any, index: int) -> Stored:
    series = tiff.series[index]
    axes = "".join(axis if axis in "TCZYXS" else "?" for axis in series.axes)
    if series.dataoffset is not None and series.keyframe.parent is tiff:
        dtype = series.dtype.newbyteorder(tiff.byteorder)
        return replace(mapped(path, dtype, series.dataoffset, series.shape), axes=axes)
    chunks = ((1,) * series.ndim + series.keyframe.shape)[-series.ndim :]
    fetch = partial(_fetch_series, path, options, index)
    return Stored(series.shape, series.dtype, fetch, axes, chunks=chunks)


def _fetch_pages(path: Path, region: Region) -> Array:
    with tifffile.TiffFile(path) as tiff:
        return np.stack([page.asarray()[region[1:]].copy() for page in tiff.pages[region[0]]])


def _fetch_series(path: Path, options: dict[str, Any], index: int, region: Region) -> Array:
    with tifffile.TiffFile(path, **options) as tiff:
        series = tiff.series[index]
        if all(cut == slice(0, size) for cut, size in zip(region, series.shape, strict=True)):
            return series.asarray()
        import zarr

        with series.aszarr(level=0) as store:
            return np.asarray(zarr.open_array(store, mode="r")[region])


def _palette(page: Any) -> Array:
    """TIFF scales 8-bit colours to 16 bits, which some programs forget."""
    colours: Array = page.colormap.T
    if page.bitspersample > 8:
        return colours
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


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
        raise InputError(CUT_OFF)


def _calibrated_by_tags(stored: Stored, tiff: Any) -> Stored:
    page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
    x, y = (1 / (pixels or math.inf) for pixels in page.get_resolution())
    by_imagej = "unit" in imagej or "spacing" in imagej
    tagged = {tifffile.RESUNIT.CENTIMETER: "cm", tifffile.RESUNIT.INCH: "in"}
    unit = (
        units.symbol(str(imagej.get("unit", ""))) if by_imagej else tagged.get(page.resolutionunit)
    )
    if not by_imagej or (unit == "in" and "spacing" not in imagej):
        x, y = units.converted((x, y), unit, "µm")
        fine = unit is not None and x <= _LARGEST_PIXEL_UM
        return replace(stored, sizes={"X": (x, "µm"), "Y": (y, "µm")} if fine else None)
    sizes: Sizes = {"X": (x, unit), "Y": (y, imagej.get("yunit", unit))}
    notes = stored.notes
    if "spacing" in imagej or "Z" in (stored.axes or ""):
        sizes["Z"] = (abs(float(imagej.get("spacing", 1))), imagej.get("zunit", unit))
        if "spacing" not in imagej:
            notes += ("The file states no z step, which ImageJ takes to mean 1. Check it.",)
    return replace(stored, sizes=sizes, notes=notes)
