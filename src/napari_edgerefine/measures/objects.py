"""The size, surface and place of each object in a result."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage import measure

from napari_edgerefine.arrays import Array, voxel_spacing
from napari_edgerefine.measures.partial_voxels import mixture
from napari_edgerefine.measures.surfaces import surface


@dataclass(frozen=True)
class Body:
    """A connected part of one phase, in physical units.

    In an image, `volume` is an area and `surface` a perimeter. The surface includes that of
    cavities, and the cut where the object leaves the image.
    """

    number: int
    phase: int
    voxels: int
    volume: float
    surface: float
    centroid: tuple[float, ...]
    touches_border: bool


def measure_objects(
    candidate: Array,
    labels: Array,
    values: Sequence[float],
    spacing: Sequence[float] | None = None,
    free_phases: Collection[int] = (),
) -> list[Body]:
    """Every object above the lowest phase. Voxels that share a corner belong together."""
    mix = mixture(candidate, labels, values, free_phases)
    sizes = voxel_spacing(spacing, labels.ndim)
    owners = np.ascontiguousarray(measure.label(labels, background=0))
    bodies = []
    for number, tight in enumerate(ndimage.find_objects(owners), start=1):
        box = tuple(slice(max(cut.start - 1, 0), cut.stop + 1) for cut in tight)
        filling = mix.filling(owners, number, box)
        own = labels[box][owners[box] == number]
        centre = np.add(ndimage.center_of_mass(filling), [cut.start for cut in box])
        ends = zip(tight, labels.shape, strict=True)
        body = Body(
            number,
            phase=int(own[0]),
            voxels=own.size,
            volume=float(filling.sum(dtype=float)) * math.prod(sizes),
            surface=_boundary_size(filling, sizes),
            centroid=tuple((centre * sizes).tolist()),
            touches_border=any(cut.start == 0 or cut.stop == size for cut, size in ends),
        )
        bodies.append(body)
    return bodies


def _boundary_size(filling: Array, spacing: tuple[float, ...]) -> float:
    if filling.ndim == 3:
        return float(measure.mesh_surface_area(*surface(filling, spacing)))
    contours = measure.find_contours(np.pad(filling, 1), 0.5, fully_connected="high")
    sides = np.concatenate([np.diff(contour, axis=0) for contour in contours]) * spacing
    return float(np.linalg.norm(sides, axis=1).sum())
