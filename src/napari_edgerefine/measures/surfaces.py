"""The interfaces between phases as triangle meshes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from skimage import measure

from napari_edgerefine.arrays import Array, voxel_spacing
from napari_edgerefine.errors import InputError


@dataclass(frozen=True)
class Mesh:
    """The closed surface around `phase` and all phases above it.

    Vertices are physical (z, y, x), with the centre of the first voxel at zero.
    """

    vertices: Array
    faces: Array
    phase: int


def interfaces(shares: Array, spacing: Sequence[float] | None = None) -> list[Mesh]:
    """One mesh for each phase above the lowest that occurs, placed to a part of a voxel."""
    require_volume(shares.ndim - 1)
    sizes, meshes = voxel_spacing(spacing, 3), []
    for phase in range(1, len(shares)):
        if (shares[phase] > 0.5).any():
            meshes.append(Mesh(*surface(shares[phase:].sum(0), sizes), phase))
    return meshes


def joined(meshes: Sequence[Mesh]) -> tuple[Array, Array]:
    """The vertices and faces of several meshes as one."""
    offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    faces = [mesh.faces + offset for mesh, offset in zip(meshes, offsets, strict=False)]
    return np.concatenate([mesh.vertices for mesh in meshes]), np.concatenate(faces)


def require_volume(ndim: int) -> None:
    if ndim != 3:
        raise InputError("A mesh needs a 3-D result. For an image, use its labels.")


def surface(filling: Array, spacing: tuple[float, ...]) -> tuple[Array, Array]:
    """Vertices and faces of the level one half, closed at the border of the array."""
    vertices, faces, _, _ = measure.marching_cubes(np.pad(filling, 1), 0.5, allow_degenerate=False)
    return (vertices - 1) * spacing, faces
