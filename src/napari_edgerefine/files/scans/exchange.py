"""DataExchange HDF5: raw counts with flat fields, dark fields and angles."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.hdf5 import SCAN_DATA, require_filters, text_attribute
from napari_edgerefine.files.reading import reading
from napari_edgerefine.files.scans.scan import Scan, angles_for
from napari_edgerefine.operators.xray.form import ParallelPhysics
from napari_edgerefine.operators.xray.readout import attenuation

_FLATS, _DARKS, _ANGLES = "exchange/data_white", "exchange/data_dark", "exchange/theta"
_PIXEL_SIZES = (
    "detector/actual_pixel_size_x",
    "detector/x_actual_pixel_size",
    "detection_system/objective/resolution",
)
#: The pixels of tomographs lie between these, in µm. The span is under the million by which the
#: standard's metres and APS's microns differ, so a size fits one of the two at most.
_FINEST, _COARSEST = 2e-3, 1e3


@dataclass(frozen=True, eq=False)
class Projections:
    """Attenuation as (views, slices, bins), or (views, bins) for one slice, read on demand."""

    path: Path
    views: int
    slices: int
    bins: int
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> Shape:
        return (self.views, *((self.slices,) * (self.slices > 1)), self.bins)

    def __getitem__(self, region: tuple[slice, ...]) -> Array:
        views, *rows, bins = region or (slice(None),) * len(self.shape)
        window = (rows[0] if rows else slice(None), bins)
        with reading(self.path, "a scan"), h5py.File(self.path, "r") as file:
            values = _read(file[SCAN_DATA], views, window)
            if _FLATS in file:
                dark = _mean(file[_DARKS], window) if _DARKS in file else np.float32(0)
                values = attenuation(values, _mean(file[_FLATS], window), dark)
        return values if rows else values[:, 0]


def holds_scan(path: Path) -> bool:
    with h5py.File(path, "r") as file:
        return SCAN_DATA in file and (_FLATS in file or _ANGLES in file)


def read(path: Path) -> Scan:
    with h5py.File(path, "r") as file:
        data = file[SCAN_DATA]
        if data.ndim != 3 or data.size == 0:
            raise InputError(f"The projections have shape {data.shape}; they need three axes.")
        require_filters(data)
        views, slices, bins = _shape(data)
        for name in (_FLATS, _DARKS):
            if name not in file or file[name].size == 1:
                continue
            if _shape(file[name])[-2:] != (slices, bins):
                raise InputError(
                    f"{name} has shape {file[name].shape}, and the projections {data.shape}. "
                    "Export them with the same crop and binning."
                )
        pixel, doubts = _pixel(file)
        notes, angles = (_correction(file), *doubts), np.linspace(0, 180, views)
        if _ANGLES in file:
            radians = text_attribute(file[_ANGLES], "units").lower().startswith("rad")
            angles = np.degrees(file[_ANGLES][()]) if radians else file[_ANGLES][()]
        else:
            notes += ("The file holds no angles; they were taken to run evenly from 0° to 180°.",)
    projections: Any = Projections(path, views, slices, bins)
    return Scan(
        projections,
        spacing=None if pixel is None else (pixel,) * len(projections.shape),
        unit=None if pixel is None else "µm",
        attachments=angles_for(angles, projections.shape),
        notes=notes,
        physics=ParallelPhysics(values="attenuation", axis="vertical", file_pixel=pixel),
    )


def _correction(file: Any) -> str:
    if _FLATS in file:
        dark = "and dark fields" if _DARKS in file else "field; the file holds no dark field"
        return f"Counts were converted to attenuation with the mean flat {dark}."
    data = file[SCAN_DATA]
    if data.dtype.kind != "f" or text_attribute(data, "units") == "counts":
        raise InputError(f"There are raw counts but no flat field. Add it as {_FLATS}.")
    return "The file holds no flat field, so its values were taken to be attenuation."


def _pixel(file: Any) -> tuple[float | None, tuple[str, ...]]:
    """The size of a pixel at the sample in µm, and what the user should know about it."""
    doubts: tuple[str, ...] = ()
    for name in _PIXEL_SIZES:
        entry = file.get(f"measurement/instrument/{name}")
        if entry is None or not entry.size or not 0 < (size := _first(entry)) < math.inf:
            continue
        stated = text_attribute(entry, "units")
        if units.is_length(stated):
            return size * units.factor(stated, "µm"), ()
        for unit in () if stated else ("m", "µm"):
            if _FINEST <= (microns := size * units.factor(unit, "µm")) <= _COARSEST:
                return microns, (f"The pixel size {size:g} has no unit, and was read as {unit}.",)
        cause = f"the unknown unit {stated!r}" if stated else "no unit"
        doubts += (f"The pixel size in {name}, {size:g}, has {cause}; set the spacing.",)
    return None, doubts


def _first(dataset: Any) -> float:
    """Through text, which gives back the decimal that a float32 was meant to hold."""
    value = np.ravel(dataset[()])[0]
    try:
        return float(value if isinstance(value, bytes) else str(value))
    except ValueError:
        return math.nan


def _slices_first(dataset: Any) -> bool:
    return text_attribute(dataset, "axes").startswith("y:theta")


def _shape(dataset: Any) -> Shape:
    shape: Shape = dataset.shape
    return (shape[1], shape[0], shape[2]) if _slices_first(dataset) else shape


def _read(dataset: Any, views: slice, window: tuple[slice, slice]) -> Array:
    if _slices_first(dataset):
        return np.asarray(dataset[window[0], views, window[1]], np.float32).swapaxes(0, 1)
    return np.asarray(dataset[(views, *window)], np.float32)


def _mean(dataset: Any, window: tuple[slice, slice]) -> Array:
    if dataset.size == 1:
        return np.asarray(_first(dataset), np.float32)
    if dataset.ndim == 2:
        return np.asarray(dataset[window], np.float32)
    mean: Array = _read(dataset, slice(None), window).mean(axis=0)
    return mean
