"""Images with their axes, voxel size and unit. Opening reads the header; pixels come on demand."""

import importlib
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.atomic import new_file, require_free
from napari_edgerefine.files.formats.stored import Stored
from napari_edgerefine.files.reading import AnyPath, FileError, reading
from napari_edgerefine.memory import available_bytes

# Each module is imported on first use, since its library takes a while to load.
_FORMATS = {
    "tiff": ("a TIFF image", (".tif", ".tiff", ".btf")),
    "nifti": ("a NIfTI image", (".nii", ".nii.gz")),
    "mrc": ("an MRC image", (".mrc", ".mrcs", ".map", ".rec", ".st", ".ali")),
    "hdf5": ("an HDF5 file", (".h5", ".hdf5", ".hdf")),
    "ome_zarr": ("a Zarr image", (".zarr",)),
    "plain": ("an array", (".npy", ".npz", ".mat", ".png")),
}
SUFFIXES = tuple(suffix for _, suffixes in _FORMATS.values() for suffix in suffixes)
WRITTEN_SUFFIXES = (".tif", ".tiff", ".npy")
_AXIS_ORDER = "TCZYXS"


@dataclass(frozen=True)
class Image:
    """An image in a file. It behaves as a read-only array of which regions can be read.

    `axes` is a subsequence of "TCZYXS": time, channel, space, and the samples of a colour image.
    `spacing` has one size for each of the spatial axes, and is None where the file gives none.
    """

    path: Path
    axes: str
    shape: Shape
    spacing: tuple[float, ...] | None
    unit: str | None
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
    def data(self) -> Any:
        """All axes as a dask array."""
        import dask.array

        stored = self._stored.chunks or (1,) * len(self._layout)
        least = [stored[self._layout.index(axis)] for axis in self.axes]
        chunks = tuple(1 if axis in "TC" else "auto" for axis in self.axes)
        chunks = dask.array.core.normalize_chunks(
            chunks, self.shape, limit=2**25, dtype=self.dtype, previous_chunks=tuple(least)
        )
        meta = np.empty((0,) * self.ndim, self.dtype)
        return dask.array.from_array(self, chunks, name=False, fancy=False, meta=meta)

    def count(self, axis: str) -> int:
        """The length of an axis; 1 if there is none."""
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    def pick(self, frame: int | None = None, channel: int | None = None) -> "Image":
        """The spatial image of one frame and channel, counted from 0."""
        if "S" in self.axes:
            raise FileError(
                f"{self.path}: This is a colour (RGB) image. Convert it to grey, or split its "
                "channels and use the one that holds the signal."
            )
        held = {"T": self._index("T", frame, "frame"), "C": self._index("C", channel, "channel")}
        axes = "".join(axis for axis in self.axes if axis not in held)
        layout = tuple(held.get(str(axis), axis) for axis in self._layout)
        return replace(self, axes=axes, shape=self.shape[-len(axes) :], _layout=layout)

    def stacked(self) -> "Image":
        """A series of planes as one stack, which is what views or a cooling curve need."""
        if self.axes != "TYX":
            return self
        layout = tuple("Z" if axis == "T" else axis for axis in self._layout)
        return replace(self, axes="ZYX", spacing=None, _layout=layout)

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


def read_image(path: AnyPath) -> Image:
    """Open an image. `FILE::NAME` picks one of several datasets, variables, series or levels."""
    file, part = split_part(path)
    module = _format_of(file)
    with reading(file, _FORMATS[module][0] if module else "an image"):
        if module is None:
            raise InputError(f"This kind of file is not supported. Use {', '.join(SUFFIXES)}.")
        reader = importlib.import_module(f"napari_edgerefine.files.formats.{module}")
        return _interpret(file.absolute(), reader.describe(file.absolute(), part))


def write_image(
    path: AnyPath,
    field: Array,
    spacing: tuple[float, ...] | None = None,
    unit: str | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Write an image or a volume as OME-TIFF, or any array as .npy."""
    from napari_edgerefine.files.formats import tiff

    require_image_name(Path(path), overwrite=overwrite)
    with new_file(path, overwrite=overwrite) as draft:
        if draft.suffix.lower() == ".npy":
            np.save(draft, field, allow_pickle=False)
        else:
            tiff.write(draft, field, spacing, unit)


def require_image_name(path: Path, *, overwrite: bool) -> None:
    """Refuse a name that `write_image` would refuse, before any work is done."""
    require_free(path, overwrite=overwrite)
    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        raise FileError(f"{path}: End the name with one of {', '.join(WRITTEN_SUFFIXES)}.")


def split_part(path: AnyPath) -> tuple[Path, str | None]:
    """The file and the name in `FILE::NAME`."""
    file, mark, part = str(path).rpartition("::")
    return (Path(file), part) if mark and not Path(path).exists() else (Path(path), None)


def _format_of(path: Path) -> str | None:
    name = path.name.lower()
    known = (module for module, (_, suffixes) in _FORMATS.items() if name.endswith(suffixes))
    return next(known, "ome_zarr" if path.is_dir() else None)


def _interpret(path: Path, stored: Stored) -> Image:
    if stored.dtype.kind not in "buif" or not stored.shape or 0 in stored.shape:
        raise InputError(
            f"The array has type {stored.dtype} and shape {stored.shape}; give real numbers."
        )
    layout = _name_axes(stored)
    axes = "".join(axis for axis in _AXIS_ORDER if axis in layout)
    shape = tuple(stored.shape[layout.index(axis)] for axis in axes)
    spacing, unit, notes = _calibration(stored, [axis for axis in axes if axis in "ZYX"])
    return Image(path, axes, shape, spacing, unit, (*stored.notes, *notes), stored, layout)


def _name_axes(stored: Stored) -> tuple[str | int, ...]:
    """Unnamed axes become x, y, z, then time or channel; stated ones of length 1 are dropped."""
    layout: list[str | int] = list(stored.axes or "?" * len(stored.shape))
    for position, size in enumerate(stored.shape):
        if size == 1 and layout[position] in ("T", "C", "Z", "S"):
            layout[position] = 0
    unnamed = [position for position, axis in enumerate(layout) if axis == "?"]
    free = [axis for axis in "TCZYX" if axis not in (stored.axes or "")]
    if len(unnamed) < len(free) and free[:2] == ["T", "C"]:
        free.remove("C")
    for position, axis in zip(reversed(unnamed), reversed(free), strict=False):
        layout[position] = axis
    letters = [axis for axis in layout if isinstance(axis, str)]
    if "?" in letters or len(set(letters)) < len(letters):
        raise InputError(
            f"The axes of this array of shape {stored.shape} cannot be told apart. "
            "Export one frame and one channel."
        )
    return tuple(layout)


def _calibration(
    stored: Stored, axes: list[str]
) -> tuple[tuple[float, ...] | None, str | None, tuple[str, ...]]:
    sizes = {
        axis: entry
        for axis, entry in (stored.sizes or {}).items()
        if axis in axes and 0 < entry[0] < math.inf
    }
    if not sizes:
        return None, None, ()
    if missing := [axis.lower() for axis in axes if axis not in sizes]:
        return None, None, (f"The file gives no voxel size in {missing[0]}; set the spacing.",)
    unit = units.symbol(sizes[axes[-1]][1])
    spacing = tuple(units.converted(sizes[axis][:1], sizes[axis][1], unit)[0] for axis in axes)
    return (None if unit is None and set(spacing) == {1.0} else spacing), unit, ()


def _as_slice(span: range | int) -> slice:
    if isinstance(span, int):
        return slice(span, span + 1)
    if span.step < 0:
        raise IndexError("An image in a file cannot be read backwards.")
    return slice(span.start, span.stop, span.step if span.step > 1 else None)
