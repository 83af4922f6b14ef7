"""A volume as one file per slice. Opening reads the names and one slice."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.files import formats
from napari_edgerefine.files.formats.scanner_files import voxel_beside
from napari_edgerefine.files.formats.stored import Stored, choose_part
from napari_edgerefine.files.reading import SeveralArrays, reading

_SLICE_SUFFIXES = (".tif", ".tiff", ".png", ".bmp", ".jpg", ".jpeg")
_NUMBERS = re.compile(r"(\d+)", re.ASCII)
# The pictures that scanners leave beside the slices.
_PREVIEW = re.compile(r"_(spr|arc|pp\d)\.|(^|[\W_])(preview|thumbnail|thumb)[\W_]*\d*\.", re.I)


def describe(path: Path, part: str | None) -> Stored:
    """`path` is the folder, or the scanner's file in it. `part` is a name such as `rock_#.tif`."""
    folder = path if path.is_dir() else path.parent
    files = [file for file in folder.iterdir() if not file.name.startswith(".")]
    companions = [file for file in files if file.name.lower().endswith(".companion.ome")]
    if len(companions) == 1:
        return formats.describe(companions[0], part)
    pictures = [file for file in files if file.name.lower().endswith(_SLICE_SUFFIXES)]
    series = _series([file for file in pictures if not _PREVIEW.search(file.name)] or pictures)
    if own := [name for name in series if path != folder and name.startswith(path.stem)]:
        series = {name: series[name] for name in own}
    if series:
        return _stack(series[choose_part(sorted(series), part)])
    if dicom_files := [file for file in files if formats.module_of(file) == "dicom"]:
        from napari_edgerefine.files.formats import dicom

        return dicom.describe_files(sorted(dicom_files, key=_natural), part)
    raise InputError(
        "There are no numbered slices (TIFF, PNG, BMP, JPEG) and no DICOM files in this folder."
    )


def describe_files(files: Sequence[Path]) -> Stored:
    """Slices that were picked one by one. A log or preview among them is left out."""
    ordered = sorted(set(files), key=_natural)
    if dicom_files := [file for file in ordered if formats.module_of(file) == "dicom"]:
        from napari_edgerefine.files.formats import dicom

        return dicom.describe_files(dicom_files, None)
    slices = [f for f in ordered if f.suffix.lower() not in (".log", ".xtekct")]
    slices = [file for file in slices if not _PREVIEW.search(file.name)] or ordered
    series = list(_series(slices).values())
    if len(series) > 1:
        raise InputError(f"These files are {len(series)} series of slices. Open one at a time.")
    whole = series and len(series[0]) == len(slices)
    return _stack(series[0] if whole else list(enumerate(slices)))


def _natural(file: Path) -> list[Any]:
    pieces = _NUMBERS.split(file.name.lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _series(files: Sequence[Path]) -> dict[str, list[tuple[int, Path]]]:
    """Files whose names differ in a running number, with that number, by a name with # for it."""
    alike: dict[tuple[str, ...], dict[Path, list[str]]] = defaultdict(dict)
    for file in files:
        pieces = _NUMBERS.split(file.stem + file.suffix.lower())
        alike[tuple(pieces[::2])][file] = pieces
    series: dict[str, list[tuple[int, Path]]] = defaultdict(list)
    for group in (group for group in alike.values() if len(group) > 1):
        counts = [len(set(column)) for column in zip(*group.values(), strict=True)]
        running = counts.index(max(counts))
        # Where one number tells all files apart, others that vary are times or positions.
        ignored = range(len(counts)) if max(counts) == len(group) else [running]
        for file, pieces in group.items():
            shown = ("#" if i in ignored and counts[i] > 1 else p for i, p in enumerate(pieces))
            series["".join(shown)].append((int(pieces[running]), file))
    return {name: sorted(members) for name, members in series.items() if len(members) > 1}


def _stack(numbered: list[tuple[int, Path]]) -> Stored:
    step, files = _even_step(numbered), tuple(file for _, file in numbered)
    plane = _slice(files[0])
    sizes, notes = voxel_beside(files[0], plane.shape[:2], step)
    shape = (len(files), *plane.shape)
    fetch = partial(_fetch, files, shape, plane.dtype)
    notes = (*plane.notes, *notes)
    axes = "ZYXS"[: len(shape)]
    return Stored(shape, plane.dtype, fetch, axes, sizes or plane.sizes, (1, *plane.shape), notes)


def _even_step(numbered: list[tuple[int, Path]]) -> int:
    """A missing slice would move all that lies behind it."""
    gaps = [(b - a, before, after) for (a, before), (b, after) in pairwise(numbered)]
    step = min((gap for gap, _, _ in gaps), default=1)
    for gap, before, after in gaps:
        if gap == 0:
            raise InputError(f"{before.name} and {after.name} have the same number. Remove one.")
        if step and gap != step:
            raise InputError(
                f"Slices are missing between {before.name} and {after.name}. Add them, or open "
                "an unbroken run of slices."
            )
    return step


def _slice(file: Path) -> Stored:
    with reading(file, formats.title(file)):
        try:
            stored = formats.describe(file, None)
        except SeveralArrays:
            raise InputError("This holds several images, so it is not one slice.") from None
        axes = stored.axes or "?" * len(stored.shape)
        if axes not in ("??", "YX", "YXS"):
            raise InputError(
                f"This has shape {stored.shape}, so it is not one slice of a volume. Open the "
                "files one at a time, or refine them as a batch."
            )
        return replace(stored, dtype=stored.dtype.newbyteorder("="))


def _fetch(files: tuple[Path, ...], shape: Shape, dtype: np.dtype[Any], region: Region) -> Array:
    values = np.broadcast_to(np.zeros((), dtype), shape)[region].copy()
    for target, file in zip(values, files[region[0]], strict=True):
        plane = _slice(file)
        with reading(file, "a slice"):
            if plane.shape != shape[1:] or not np.can_cast(plane.dtype, dtype):
                raise InputError(
                    f"This slice is {plane.dtype} of shape {plane.shape}, and {files[0].name} is "
                    f"{dtype} of shape {shape[1:]}. Export all slices alike."
                )
            target[...] = plane.fetch(region[1:])
    return values
