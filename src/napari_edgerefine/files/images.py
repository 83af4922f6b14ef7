"""Images with their axes, voxel size and unit. Opening reads the header; pixels come on demand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, Region, Shape, voxel_spacing
from napari_edgerefine.errors import InputError
from napari_edgerefine.files import formats
from napari_edgerefine.files.atomic import new_file, require_free
from napari_edgerefine.files.formats.axes import calibration, name_axes, spatial_affine
from napari_edgerefine.files.formats.colours import COLOUR
from napari_edgerefine.files.formats.stored import Stored
from napari_edgerefine.files.reading import AnyPath, FileError, reading
from napari_edgerefine.memory import available_bytes

SUFFIXES = formats.SUFFIXES
NIFTI_SUFFIXES = (".nii", ".nii.gz")
WRITTEN_SUFFIXES = (".tif", ".tiff", *NIFTI_SUFFIXES, ".npy")
_AXIS_ORDER = "TCZYXS"


@dataclass(frozen=True, eq=False)
class Image:
    """An image in a file. It behaves as a read-only array of which regions can be read.

    `axes` is a subsequence of "TCZYXS": time, channel, space, and the samples of a colour image.
    `spacing` has one size for each of the spatial axes, and is None where the file gives none.
    `affine` takes a spatial index to its place in the world, both in (z,) y, x order, and is None
    where the first voxel is at the origin. `space` is "RAS" or "LPS" for a patient's coordinates.
    """

    path: Path
    axes: str
    shape: Shape
    spacing: tuple[float, ...] | None
    unit: str | None
    affine: Array | None
    space: str | None
    notes: tuple[str, ...]
    _stored: Stored
    #: For each axis of the file, its letter, or the index at which it is held fixed.
    _layout: tuple[str | int, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._stored.dtype.newbyteorder("=")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def unit_of_x(self) -> str | None:
        """The unit that the file names, even if it lacks a z step and so has no `spacing`."""
        return units.symbol((self._stored.sizes or {}).get("X", (0, None))[1])

    @property
    def data(self) -> Any:
        """All axes as a dask array."""
        import dask.array

        stored = self._stored.chunks or (1,) * len(self._layout)
        least = [stored[self._layout.index(axis)] for axis in self.axes]
        by_plane = self._stored.chunks and "Z" in self.axes and least[self.axes.index("Z")] == 1
        # Where each plane is stored on its own, showing one must not read its neighbours.
        single = "TCZ" if by_plane else "TC"
        chunks = tuple(1 if axis in single else "auto" for axis in self.axes)
        chunks = dask.array.core.normalize_chunks(
            chunks, self.shape, limit=2**25, dtype=self.dtype, previous_chunks=tuple(least)
        )
        meta = np.empty((0,) * self.ndim, self.dtype)
        return dask.array.from_array(self, chunks, name=False, fancy=False, meta=meta)

    def count(self, axis: str) -> int:
        """The length of an axis; 1 if there is none."""
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    def axes_of(self, shape: Shape) -> str | None:
        """The axes of an array that holds these pixels in the file's order, or else in this one.

        Colours do not count. None if the shape is neither.
        """
        stored = "".join(axis for axis in self._layout if isinstance(axis, str))
        orders = (axes.replace("S", "") for axes in (stored, self.axes))
        return next((axes for axes in orders if tuple(map(self.count, axes)) == shape), None)

    def pick(self, frame: int | None = None, channel: int | None = None) -> "Image":
        """The spatial image of one frame and channel, counted from 0."""
        if "S" in self.axes:
            raise FileError(f"{self.path}: {COLOUR}")
        held = {"T": self._index("T", frame, "frame"), "C": self._index("C", channel, "channel")}
        axes = "".join(axis for axis in self.axes if axis not in held)
        layout = tuple(held.get(str(axis), axis) for axis in self._layout)
        return replace(self, axes=axes, shape=self.shape[-len(axes) :], _layout=layout)

    def stacked(self) -> "Image":
        """A series of planes as one stack, which is what views or a cooling curve need."""
        if self.axes != "TYX":
            return self
        layout = tuple("Z" if axis == "T" else axis for axis in self._layout)
        return replace(self, axes="ZYX", spacing=None, affine=None, _layout=layout)

    def load(self, frame: int | None = None, channel: int | None = None) -> Array:
        """The pixels of one frame and channel."""
        return self.pick(frame, channel)[()]

    def __getitem__(self, key: Any) -> Array:
        cuts = key if isinstance(key, tuple) else (key,)
        cuts += (slice(None),) * (self.ndim - len(cuts))
        spans = [range(size)[cut] for size, cut in zip(self.shape, cuts, strict=True)]
        region = tuple(_as_slice(span) for span in spans)
        values = self._read(region)
        return values[tuple(slice(None) if isinstance(span, range) else 0 for span in spans)]

    def _read(self, region: Region) -> Array:
        wanted = dict(zip(self.axes, region, strict=True))
        stored = tuple(wanted[a] if isinstance(a, str) else _as_slice(a) for a in self._layout)
        shape = [len(range(size)[cut]) for size, cut in zip(self.shape, region, strict=True)]
        needed = math.prod(shape) * self.dtype.itemsize
        with reading(self.path, "an image"):
            if needed > (free := available_bytes()):
                raise InputError(
                    f"The image needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB of memory are "
                    "free. Crop it, or refine it in tiles."
                )
            values = np.asarray(self._stored.fetch(stored))
            kept = [axis for axis in self._layout if isinstance(axis, str)]
            values = values[tuple(slice(None) if axis in kept else 0 for axis in self._layout)]
            ordered = values.transpose([kept.index(axis) for axis in self.axes])
            return np.array(ordered, self.dtype, order="C")

    def _index(self, axis: str, index: int | None, name: str) -> int:
        count = self.count(axis)
        if count == 1 and index is None:
            return 0
        if index is None or not 0 <= index < count:
            raise FileError(
                f"{self.path}: The image has {count} {name}{'s' * (count > 1)}. "
                f"Choose a {name} from 0 to {count - 1}."
            )
        return index


def read_image(path: AnyPath | Sequence[AnyPath]) -> Image:
    """Open an image, a folder of slices, or a list of slices.

    `FILE::NAME` picks one of several datasets, variables, series or levels, and gives a raw file
    its layout.
    """
    paths = [path] if isinstance(path, str | PathLike) else list(path)
    if not paths:
        raise InputError("There are no files to open.")
    if len(paths) > 1:
        from napari_edgerefine.files.formats import slices

        files = [Path(each).absolute() for each in paths]
        with reading(files[0].parent, "slices"):
            return _interpret(files[0].parent, slices.describe_files(files))
    file, part = split_part(paths[0])
    with reading(file, formats.title(file)):
        return _interpret(file.absolute(), formats.describe(file.absolute(), part))


def write_image(
    path: AnyPath,
    field: Array,
    spacing: tuple[float, ...] | None = None,
    unit: str | None = None,
    *,
    affine: Array | None = None,
    space: str | None = None,
    axes: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write OME-TIFF or NIfTI, or any array as .npy. The keywords are those of `Image`."""
    require_image_name(Path(path), overwrite=overwrite)
    with new_file(path, overwrite=overwrite) as draft:
        if draft.suffix.lower() == ".npy":
            with draft.open("wb") as file:
                np.save(file, field, allow_pickle=False)
        elif draft.name.lower().endswith(NIFTI_SUFFIXES):
            from napari_edgerefine.files.formats import nifti

            if set(axes or "") - set("ZYX") or field.ndim > 3:
                raise FileError(
                    f"{path}: Save frames, channels and colours as .ome.tif, not as NIfTI."
                )
            plain = np.diag([*voxel_spacing(spacing, field.ndim), 1])
            nifti.write(draft, field, plain if affine is None else affine, unit, space)
        else:
            from napari_edgerefine.files.formats import ome_tiff

            ome_tiff.write(draft, field, spacing, unit, affine, space, axes)


def require_image_name(path: Path, *, overwrite: bool) -> None:
    """Refuse a name that `write_image` would refuse, before any work is done."""
    require_free(path, overwrite=overwrite)
    if not path.name.lower().endswith(WRITTEN_SUFFIXES):
        raise FileError(f"{path}: End the name with one of {', '.join(WRITTEN_SUFFIXES)}.")


def split_part(path: AnyPath) -> tuple[Path, str | None]:
    """The file and the name in `FILE::NAME`."""
    file, mark, part = str(path).rpartition("::")
    return (Path(file), part) if mark and not Path(path).exists() else (Path(path), None)


def _interpret(path: Path, stored: Stored) -> Image:
    if stored.dtype.kind not in "buif" or not stored.shape or 0 in stored.shape:
        raise InputError(
            f"The array has type {stored.dtype} and shape {stored.shape}; give real numbers."
        )
    layout = name_axes(stored)
    axes = "".join(axis for axis in _AXIS_ORDER if axis in layout)
    shape = tuple(stored.shape[layout.index(axis)] for axis in axes)
    spatial = [axis for axis in axes if axis in "ZYX"]
    spacing, unit, notes = calibration(stored, spatial)
    affine = spatial_affine(stored, len(spatial))
    space = None if affine is None else stored.space
    notes = (*stored.notes, *notes)
    return Image(path, axes, shape, spacing, unit, affine, space, notes, stored, layout)


def _as_slice(span: range | int) -> slice:
    if isinstance(span, int):
        return slice(span, span + 1)
    if span.step < 0:
        raise IndexError("An image in a file cannot be read backwards.")
    return slice(span.start, span.stop, span.step if span.step > 1 else None)
