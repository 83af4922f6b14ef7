"""A NeXus scan: frames that `image_key` marks as projections, flat fields and dark fields."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.hdf5 import require_filters, text_attribute
from napari_edgerefine.files.reading import reading
from napari_edgerefine.files.scans.scan import ChosenViews, Scan
from napari_edgerefine.operators.xray.form import ParallelPhysics

_PROJECTION, _REFERENCES = 0, {"flat": 1, "dark": 2}
_ANGLE = re.compile(r"rotation_angle|theta|omega", re.I)
# Detectors lie at /entry/instrument/detector, or one deeper in a subentry.
_DEPTH = 4


@dataclass(frozen=True)
class Frames:
    path: Path
    name: str
    shape: Shape
    dtype: Any

    def __getitem__(self, region: Region) -> Array:
        with reading(self.path, "a scan"), h5py.File(self.path, "r") as file:
            return np.asarray(file[self.name][region])


def holds_scan(path: Path) -> bool:
    with h5py.File(path, "r") as file:
        return _detector(file) is not None


def read(path: Path) -> Scan:
    with h5py.File(path, "r") as file:
        name = _detector(file)
        detector = file[name]
        data, keys = _linked(detector, "data"), np.ravel(_linked(detector, "image_key")[()])
        require_filters(data)
        if data.ndim != 3 or len(data) != len(keys):
            raise InputError(f"There are {len(keys)} image keys for frames of shape {data.shape}.")
        if not (views := np.flatnonzero(keys == _PROJECTION)).size:
            raise InputError("No frame has the image key 0 of a projection.")
        attachments = {"angles": _angles(file, len(keys))[views]}
        for role, key in _REFERENCES.items():
            if (numbers := np.flatnonzero(keys == key)).size:
                total = sum(data[number].astype(np.float64) for number in numbers)
                attachments[role] = np.asarray(total / numbers.size, np.float32)
        frames = Frames(path, f"{name}/data", data.shape, data.dtype)
        pixel = _pixel(detector)
    projections: Any = ChosenViews(frames, views)
    physics = ParallelPhysics(pitch=pixel, axis="vertical")
    return Scan(projections, unit="µm" if pixel else None, attachments=attachments, physics=physics)


def _groups(group: Any, name: str = "", depth: int = _DEPTH) -> list[str]:
    """Paths as the file's own links spell them, nearest to the root first."""
    below = [key for key in group if isinstance(group.get(key), h5py.Group)] if depth else []
    found = [path for key in below for path in _groups(group[key], f"{name}/{key}", depth - 1)]
    return sorted([name or "/", *found], key=lambda path: path.count("/"))


def _detector(file: Any) -> str | None:
    names = (name for name in _groups(file) if {"image_key", "data"} <= set(file[name]))
    # Counters and encoders are detectors too, and have keys of their own.
    ranks = {name: getattr(file[name].get("data"), "ndim", 2) for name in names}
    return max(ranks, key=lambda name: (ranks[name], "instrument" in name), default=None)


def _linked(group: Any, key: str) -> Any:
    if (dataset := group.get(key)) is None:
        target = getattr(group.get(key, getlink=True), "filename", "another place")
        raise InputError(f"{key} is kept in {target}, which is missing. Copy it with this file.")
    return dataset


def _angles(file: Any, count: int) -> Array:
    """NXtomo's `rotation_angle`, or else a motor that was read with every frame."""
    found = []
    for name in _groups(file):
        for key in filter(_ANGLE.search, file[name]):
            dataset = file[name].get(key)
            if isinstance(dataset, h5py.Dataset) and dataset.shape == (count,):
                radians = text_attribute(dataset, "units").lower().startswith("rad")
                angles = np.degrees(dataset[()]) if radians else dataset[()].astype(float)
                found.append(
                    (key == "rotation_angle", np.ptp(angles), not key.endswith("set"), angles)
                )
    if not found:
        raise InputError(
            "There is no rotation_angle with a value per frame. If it is kept in a linked file, "
            "copy that with this one."
        )
    return np.asarray(max(found, key=lambda entry: (entry[0], round(entry[1]), entry[2]))[3])


def _pixel(detector: Any) -> float | None:
    """In µm, where the file gives a size with its unit."""
    size = detector.get("x_pixel_size")
    if size is None or not units.is_length(unit := text_attribute(size, "units")):
        return None
    pixel = float(np.ravel(size[()])[0]) * units.factor(unit, "µm")
    return pixel if 0 < pixel < np.inf else None
