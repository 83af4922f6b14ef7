"""From a user's numbers to a geometry, or to a message that says what is wrong with them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.xray.angles import checked_angles
from napari_edgerefine.operators.xray.geometry import Geometry

# A pixel this many bins wide means that pixel and pitch were given in different units.
_MOST_TAPS = 64


def slice_geometry(
    shape: Shape,
    angles_deg: ArrayLike,
    pixel: float,
    bins: int | None,
    pitch: float,
    centre: float | None,
    source_origin: float = math.inf,
) -> Geometry:
    """The checked geometry of a field's slices. `pitch` is the size of a bin at the axis."""
    _check_positive(pixel=pixel, pitch=pitch)
    bins = check_count("bins", shape[-1] if bins is None else bins)
    centre = (bins - 1) / 2 if centre is None else float(centre)
    if not -0.5 <= centre <= bins - 0.5:
        raise InputError(
            f"The rotation centre is {centre}, off the detector. Give it as a bin number from "
            f"0 to {bins - 1}; the middle is {(bins - 1) / 2}."
        )
    down, right = (pixel * (np.arange(size) - (size - 1) / 2) for size in shape[-2:])
    sides, angles = (float(pixel),) * 2, checked_angles(angles_deg)
    geometry = Geometry(-down, right, sides, angles, bins, pitch, centre, 1 / source_origin)
    _check_proportions(geometry)
    return geometry


def pitch_at_axis(
    pixel: float, pitch: float | None, source_origin: float, source_detector: float
) -> float:
    """The size of a bin as seen at the axis; without a `pitch`, one pixel."""
    _check_positive(source_origin=source_origin, source_detector=source_detector)
    if source_detector < source_origin:
        raise InputError(
            f"The detector ({source_detector} from the source) is nearer than the rotation "
            f"axis ({source_origin}). Measure both distances from the source."
        )
    if pitch is None:
        return pixel
    _check_positive(pitch=pitch)
    return pitch * source_origin / source_detector


def check_count(name: str, count: int) -> int:
    _check_positive(**{name: count})
    if count != int(count):
        raise InputError(f"The number of {name} is {count}; give a whole number.")
    return int(count)


def angle_count_advice(angles: int, found: Shape) -> str:
    """Why so many angles do not go with projections of shape `found`."""
    advice = f"There are {angles} angles for {found[0]} views; give one angle per view."
    if angles in found[1:]:
        views_first = list(found)
        views_first.insert(0, views_first.pop(found.index(angles)))
        advice += f" The sinogram looks transposed: the expected shape is {tuple(views_first)}."
    return advice


def _check_positive(**values: float) -> None:
    for name, value in values.items():
        if np.ndim(value) or not 0 < value < math.inf:
            raise InputError(f"The {name} is {value}; give one positive number.")


def _check_proportions(geometry: Geometry) -> None:
    if geometry.divergence * (geometry.radius + max(geometry.pixel)) >= 1:
        raise InputError(
            f"The source, {1 / geometry.divergence:g} from the axis, lies inside the field, which "
            f"reaches to {geometry.radius:.4g}. Give the pixel and the distances in the same unit."
        )
    if geometry.taps > _MOST_TAPS:
        raise InputError(
            f"One pixel's shadow covers up to {geometry.taps} detector bins. Give the pixel, the "
            "pitch and the distances in the same unit, or bin the detector."
        )
