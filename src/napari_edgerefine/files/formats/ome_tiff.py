"""The description of an OME-TIFF: reading it, also from a companion file, and writing it."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_edgerefine import units
from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.stored import Stored, as_volume

#: OME has no field for an affine, so it goes into the image's description behind this mark.
_PLACEMENT = "Placement (z, y, x): "
_NOT_IN_OME = {"int64": "int32", "uint64": "uint32", "float16": "float32"}


def companion_name(description: str) -> str | None:
    """The file that holds the metadata, if this description is only a pointer to it."""
    pointer = ElementTree.fromstring(description).find("{*}BinaryOnly")
    return None if pointer is None else pointer.attrib["MetadataFile"]


def description_in(path: Path) -> str | None:
    if path.suffix.lower() in (".tif", ".tiff", ".btf"):
        with tifffile.TiffFile(path) as tiff:
            return tiff.ome_metadata
    return path.read_text("utf-8-sig")


def pixel_files(description: str, folder: Path) -> list[Path]:
    named = ElementTree.fromstring(description).findall(".//{*}UUID[@FileName]")
    return [folder / name for name in dict.fromkeys(entry.attrib["FileName"] for entry in named)]


def require_present(files: list[Path]) -> None:
    if missing := [file.name for file in files if not file.exists()]:
        raise InputError(f"Part of this image lies in {missing[0]}, which is missing. Copy it too.")


def calibrated(stored: Stored, description: str, index: int) -> Stored:
    image = ElementTree.fromstring(description).findall("{*}Image")[index]
    pixels = image.findall("{*}Pixels")[0].attrib
    stored = replace(
        stored,
        sizes={
            axis: (float(pixels[key]), pixels.get(f"{key}Unit", "µm"))
            for axis in "ZYX"
            if (key := f"PhysicalSize{axis}") in pixels
        },
    )
    text = image.findtext("{*}Description", "")
    if not text.startswith(_PLACEMENT):
        return stored
    placement = json.loads(text.removeprefix(_PLACEMENT))
    return replace(stored, affine=as_volume(placement["affine"]), space=placement["space"])


def write(
    path: Path,
    field: Array,
    spacing: tuple[float, ...] | None,
    unit: str | None,
    affine: Array | None = None,
    space: str | None = None,
    axes: str | None = None,
) -> None:
    """Units that are not lengths are left out."""
    axes = axes or "TZYX"[-field.ndim :]
    metadata: dict[str, Any] = {"axes": axes}
    resolution: dict[str, Any] = {}
    if spacing is not None and (units.is_length(unit) or set(spacing) != {1.0}):
        for axis, size in zip((a for a in axes if a in "ZYX"), spacing, strict=True):
            metadata[f"PhysicalSize{axis}"] = size
            metadata[f"PhysicalSize{axis}Unit"] = (
                units.symbol(unit) if units.is_length(unit) else "pixel"
            )
    if spacing is not None and units.is_length(unit):
        # For readers that know no OME, such as plain ImageJ.
        y, x = units.converted(spacing[-2:], unit, "cm")
        if max(1 / x, 1 / y) < 2**31:
            resolution = {"resolution": (1 / x, 1 / y), "resolutionunit": "CENTIMETER"}
    if affine is not None:
        placement = {"affine": affine.tolist(), "space": space}
        metadata["Description"] = _PLACEMENT + json.dumps(placement)
    values = field.astype(np.uint8) if field.dtype == bool else field
    if values.dtype.name in _NOT_IN_OME:
        narrow = values.astype(_NOT_IN_OME[values.dtype.name])
        values = narrow if np.array_equal(narrow, values, equal_nan=True) else values.astype(float)
    photometric = "rgb" if "S" in axes else "minisblack"
    tifffile.imwrite(
        path, values, ome=True, photometric=photometric, metadata=metadata, **resolution
    )
