"""Scan files that carry their geometry: Helsinki .mat structs and DataExchange HDF5."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, real_array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.reading import AnyPath, reading
from napari_edgerefine.memory import require_memory
from napari_edgerefine.operators.xray.form import FanPhysics, ParallelPhysics, ScanPhysics
from napari_edgerefine.operators.xray.projection import SUPPORTED, angle_count_advice
from napari_edgerefine.pipeline import problem_of
from napari_edgerefine.problem import Problem
from napari_edgerefine.settings import Inputs, Settings

_HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
# The side of the grid that goes with each struct, where its publishers fix one.
_STRUCTS = {"CtDataFull": 512, "CtDataLimited": 512, "CtData": None}
_NO_GEOMETRY = (
    "This holds no scan with its geometry, as Helsinki .mat and DataExchange HDF5 files do. "
    "Open it as an image, and give the physics yourself."
)


@dataclass(frozen=True)
class Scan(Inputs):
    """Line integrals with their physics. The angles, in degrees, are an attachment."""

    physics: ScanPhysics = ParallelPhysics()  # noqa: RUF009 (frozen)


def is_scan(path: AnyPath) -> bool:
    """Whether `open_scan` knows this file, told from its table of contents."""
    suffix = Path(path).suffix.lower()
    try:
        with reading(Path(path), "a scan"):
            if suffix == ".mat":
                from napari_edgerefine.files.formats import matlab

                return any(name in _STRUCTS for name in matlab.variable_names(Path(path)))
            if suffix in _HDF5_SUFFIXES:
                from napari_edgerefine.files.scans import exchange

                return exchange.holds_scan(Path(path))
    except InputError:
        return False
    return False


def open_scan(path: AnyPath, views: slice | Array | None = None, *, lazy: bool = False) -> Scan:
    """Read a scan, or only some of its `views`.

    Raw counts become attenuation, and entries without a valid logarithm are NaN and masked. With
    `lazy`, DataExchange data stay on the disk, as an object of which regions can be read.
    """
    file = Path(path)
    with reading(file, "a scan"):
        if file.suffix.lower() == ".mat":
            scan = _helsinki(file, views)
        elif file.suffix.lower() in _HDF5_SUFFIXES:
            scan = _data_exchange(file, views)
        else:
            raise InputError(_NO_GEOMETRY)
        scan = replace(scan, sources={"data": str(file)})
        return scan if lazy else loaded(scan)


def open_problem(path: AnyPath, views: slice | Array | None = None) -> Problem:
    """A scan file with its geometry, ready for `reconstruct` and `refine`."""
    scan = open_scan(path, views)
    with reading(Path(path), "a scan"):
        return problem_of(Settings(physics=scan.physics), scan)


def loaded(scan: Scan) -> Scan:
    """A scan that was opened lazily, in memory."""
    require_memory(8 * scan.data.size)
    data = scan.data[()]
    valid = np.isfinite(data)
    if valid.all():
        return replace(scan, data=data)
    if not valid.any():
        raise InputError("No entry of the scan is valid. Check its flat and dark fields.")
    note = (
        f"{data.size - np.count_nonzero(valid)} entries were masked: they were not finite, or "
        "their count or their flat field was not above the dark field."
    )
    mask = valid if scan.mask is None else scan.mask
    return replace(scan, data=data, mask=mask, notes=(*scan.notes, note))


def _helsinki(file: Path, views: slice | Array | None) -> Scan:
    from napari_edgerefine.files.formats import matlab

    name = next((name for name in matlab.variable_names(file) if name in _STRUCTS), None)
    if name is None:
        raise InputError(_NO_GEOMETRY)
    struct = matlab.variable(file, name)
    sinogram, about = real_array(struct["sinogram"], "sinogram"), struct["parameters"]
    if sinogram.ndim != 2:
        raise InputError(f"The scan has shape {sinogram.shape}. {SUPPORTED}")
    angles = _angles(about["angles"], sinogram.shape)
    chosen, bins = _chosen(views, len(angles)), sinogram.shape[1]
    physics = FanPhysics(
        source_origin=float(about["distanceSourceOrigin"]),
        source_detector=float(about["distanceSourceDetector"]),
        pitch=float(about["pixelSizePost"]),
        centre=(bins - 1) / 2,
        size=min(_STRUCTS[name] or bins, bins),
    )
    return Scan(
        sinogram[chosen],
        spacing=(float(about["effectivePixelSizePost"]),) * 2,
        unit=units.symbol(about.get("distanceUnit", "mm")),
        attachments={"angles": angles[chosen]},
        physics=physics,
    )


def _data_exchange(file: Path, views: slice | Array | None) -> Scan:
    from napari_edgerefine.files.scans import exchange

    if not exchange.holds_scan(file):
        raise InputError(_NO_GEOMETRY)
    found = exchange.describe(file.absolute())
    shape = found.projections.shape
    chosen = _chosen(views, shape[0])
    notes, angles = found.notes, found.angles
    if angles is None:
        angles = np.linspace(0, 180, shape[0])
        notes += ("The file holds no angles; they were taken to run evenly from 0° to 180°.",)
    projections: Any = replace(found.projections, views=chosen)
    return Scan(
        projections,
        spacing=None if found.pixel is None else (found.pixel,) * len(shape),
        unit=found.unit,
        attachments={"angles": _angles(angles, shape)[chosen]},
        notes=notes,
    )


def _angles(values: Array, shape: tuple[int, ...]) -> Array:
    angles = np.asarray(values, dtype=float).ravel()
    if len(angles) != shape[0]:
        raise InputError(angle_count_advice(len(angles), shape))
    return angles


def _chosen(views: slice | Array | None, count: int) -> Array:
    try:
        chosen: Array = np.arange(count)[slice(None) if views is None else views]
    except (IndexError, ValueError):
        chosen = np.arange(0)
    if chosen.ndim != 1 or not chosen.size:
        raise InputError(f"The scan has {count} views. Choose some from 0 to {count - 1}.")
    return chosen
