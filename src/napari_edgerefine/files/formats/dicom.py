"""DICOM: one file, or a series of them in the order of their positions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import pixel_array, pixel_dtype

from napari_edgerefine.arrays import Array, Region, Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.colours import without_grey_samples
from napari_edgerefine.files.formats.stored import Sizes, Stored, affine_from, choose_part
from napari_edgerefine.files.reading import reading

#: Where a file of many frames keeps what a file of one has at its top level.
_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SpacingBetweenSlices": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
}
#: Positions are rounded in the files; a missing slice is off by far more than this share of a step.
_STEP_TOLERANCE = 0.1


@dataclass(frozen=True)
class _Plane:
    path: Path
    frame: int
    number: int
    position: Any
    slope: float
    intercept: float


def describe(path: Path, part: str | None) -> Stored:
    return describe_files([path], part)


def describe_files(files: Sequence[Path], part: str | None) -> Stored:
    """`part` is the number of a series."""
    series = _series(files)
    headers = series[choose_part(list(series), part)]
    first = next(iter(headers.values()))
    if len({(header.Rows, header.Columns) for header in headers.values()}) > 1:
        raise InputError("The images of this series differ in size. Keep only its slices.")
    planes = [plane for path, header in headers.items() for plane in _planes(path, header)]
    orientation = _value(first, "ImageOrientationPatient")
    placed = orientation is not None and all(plane.position is not None for plane in planes)
    axes = np.reshape(orientation, (2, 3)).astype(float) if placed else np.eye(3)[:2]
    normal = np.cross(*axes)
    planes.sort(key=lambda plane: float(normal @ plane.position) if placed else plane.number)
    rescaled = any((plane.slope, plane.intercept) != (1, 0) for plane in planes)
    dtype = np.dtype(np.float32) if rescaled else pixel_dtype(first)
    samples = (first.SamplesPerPixel,) * (first.get("SamplesPerPixel", 1) > 1)
    shape = (len(planes), first.Rows, first.Columns, *samples)
    fetch = partial(_fetch, tuple(planes), shape, dtype)
    stored = Stored(shape, dtype, fetch, "ZYXS"[: len(shape)], chunks=(1, *shape[1:]))
    if (pixel := _value(first, "PixelSpacing")) is None:
        return without_grey_samples(stored)
    sizes: Sizes = {"Y": (float(pixel[0]), "mm"), "X": (float(pixel[1]), "mm")}
    if placed:
        step = _step(planes, normal)
        sizes["Z"] = (float(f"{step @ normal:.7g}"), "mm")
        steps = [axes[0] * sizes["X"][0], axes[1] * sizes["Y"][0], step]
        stored = replace(stored, affine=affine_from(steps, planes[0].position), space="LPS")
    elif between := _value(first, "SpacingBetweenSlices"):
        sizes["Z"] = (abs(float(between)), "mm")
    return without_grey_samples(replace(stored, sizes=sizes))


def _series(files: Sequence[Path]) -> dict[str, dict[Path, Any]]:
    """The headers of all images, by the number of their series."""
    by_uid: dict[str, dict[Path, Any]] = defaultdict(dict)
    for path in files:
        with reading(path, "DICOM"):
            header = pydicom.dcmread(path, stop_before_pixels=True)
            if "Rows" in header:
                by_uid[header.get("SeriesInstanceUID", "")][path] = header
    numbers = [str(next(iter(each.values())).get("SeriesNumber")) for each in by_uid.values()]
    distinct = len(set(numbers)) == len(numbers)
    return dict(zip(numbers if distinct else by_uid, by_uid.values(), strict=True))


def _planes(path: Path, header: Any) -> list[_Plane]:
    planes = []
    for frame in range(int(header.get("NumberOfFrames") or 1)):
        position = _value(header, "ImagePositionPatient", frame)
        plane = _Plane(
            path,
            frame,
            int(header.get("InstanceNumber") or 0),
            None if position is None else np.array(position, float),
            float(_value(header, "RescaleSlope", frame) or 1),
            float(_value(header, "RescaleIntercept", frame) or 0),
        )
        planes.append(plane)
    return planes


def _value(header: Any, name: str, frame: int = 0) -> Any:
    for scope, index in (("PerFrame", frame), ("Shared", 0)):
        groups = header.get(f"{scope}FunctionalGroupsSequence")
        if groups and (group := groups[index].get(_GROUPS[name])):
            return group[0].get(name)
    # A position at the top level is that of the first frame alone.
    return None if frame and name == "ImagePositionPatient" else header.get(name)


def _step(planes: list[_Plane], normal: Array) -> Array:
    """From one slice to the next. Under a tilted gantry it is not along the normal."""
    if len(planes) == 1:
        return normal
    steps = np.diff([plane.position for plane in planes], axis=0)
    gaps = steps @ normal
    usual = np.quantile(gaps, 0.5, method="lower")
    at = int(np.abs(gaps - usual).argmax() if gaps.min() > 0 else gaps.argmin())
    between = f"{planes[at].path.name} and {planes[at + 1].path.name}"
    if gaps[at] <= 0:
        raise InputError(f"{between} lie at the same place. Keep one frame or echo of the series.")
    if abs(gaps[at] - usual) > _STEP_TOLERANCE * usual:
        raise InputError(
            f"{between} are {gaps[at]:g} mm apart, and other slices {usual:g} mm. Add the missing "
            "slices, or resample the series."
        )
    mean: Array = steps.mean(axis=0)
    return mean


def _fetch(planes: tuple[_Plane, ...], shape: Shape, dtype: np.dtype[Any], region: Region) -> Array:
    values = np.broadcast_to(np.zeros((), dtype), shape)[region].copy()
    for target, plane in zip(values, planes[region[0]], strict=True):
        with reading(plane.path, "DICOM"):
            target[...] = _pixels(plane)[region[1:]]
    return values


def _pixels(plane: _Plane) -> Array:
    if get_decoder(
        pydicom.filereader.read_file_meta_info(plane.path).TransferSyntaxUID
    ).is_available:
        pixels = pixel_array(plane.path, index=plane.frame)
        unscaled = (plane.slope, plane.intercept) == (1, 0)
        return pixels if unscaled else pixels * plane.slope + plane.intercept
    # pydicom has no permissively licensed decoder for lossless JPEG. ITK has, and it rescales.
    import SimpleITK

    frames: Array = SimpleITK.GetArrayFromImage(
        SimpleITK.ReadImage(plane.path, imageIO="GDCMImageIO")
    )
    return np.asarray(frames[plane.frame])
