"""NRRD, with its data attached or in a file of their own."""

import io
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.files.formats.colours import without_grey_samples
from napari_edgerefine.files.formats.stored import Sizes, Stored, affine_from, mapped

_SPACES = {"left-posterior-superior": "LPS", "right-anterior-superior": "RAS"}
_SPATIAL_KINDS = ("domain", "space", "???", "none")


def describe(path: Path, part: str | None) -> Stored:
    with path.open("rb") as file:
        header: Any = nrrd.read_header(file)
        start = file.tell()
    shape, dtype = tuple(map(int, header["sizes"][::-1])), _dtype(header)
    skips = any(header.get(key) for key in ("line skip", "lineskip", "byte skip", "byteskip"))
    if header["encoding"] != "raw" or skips:
        stored = Stored(shape, dtype, partial(_fetch, path), chunks=shape)
    elif detached := header.get("data file", header.get("datafile")):
        stored = mapped(path.parent / detached, dtype, 0, shape)
    else:
        stored = mapped(path, dtype, start, shape)
    letters = _letters(header)
    space = _SPACES.get(header.get("space", "").lower(), header.get("space", "").upper())
    stored = replace(stored, axes=letters[::-1], space=space if space in ("LPS", "RAS") else None)
    return without_grey_samples(_placed(stored, header, letters))


def _dtype(header: Any) -> np.dtype[Any]:
    """That of one voxel, read as the header describes it."""
    voxel = {key: header[key] for key in ("type", "endian") if key in header}
    voxel |= {"dimension": 1, "sizes": np.ones(1, int), "encoding": "raw"}
    dtype: np.dtype[Any] = nrrd.read_data({"endian": "little", **voxel}, io.BytesIO(bytes(8))).dtype
    return dtype


def _letters(header: Any) -> str:
    """The axes, fastest first."""
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * header["dimension"])]
    for axis, step in enumerate(header.get("space directions", ())):
        if kinds[axis] in _SPATIAL_KINDS and (step is None or np.isnan(step).any()):
            kinds[axis] = "list"
    spatial = iter("XYZT")
    return "".join(
        next(spatial, "?")
        if kind in _SPATIAL_KINDS
        else {"time": "T"}.get(kind, "S" if kind.startswith("rgb") else "C")
        for kind in kinds
    )


def _placed(stored: Stored, header: Any, letters: str) -> Stored:
    axes = [letters.index(axis) for axis in "XYZ" if axis in letters]
    if "space directions" not in header:
        spacings = header.get("spacings", [np.nan] * len(letters))
        names = header.get("units", [None] * len(letters))
        return replace(
            stored, sizes={letters[a]: (abs(float(spacings[a])), names[a]) for a in axes}
        )
    steps = np.array([header["space directions"][axis] for axis in axes], float)
    # A patient's space is in millimetres unless the file says otherwise.
    unit = header.get("space units", ["mm" if stored.space else None])[0]
    lengths = np.linalg.norm(steps, axis=1).tolist()
    sizes: Sizes = {axis: (length, unit) for axis, length in zip("XYZ", lengths, strict=False)}
    origin = header.get("space origin", np.zeros(steps.shape[1]))
    affine = affine_from(steps, origin) if len(steps) == len(origin) else None
    return replace(stored, sizes=sizes, affine=affine)


def _fetch(path: Path, region: Region) -> Array:
    values: Array = nrrd.read(str(path), index_order="C")[0]
    return values[region]
