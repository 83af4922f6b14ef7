"""The interfaces between phases as triangle meshes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from skimage import measure

from napari_edgerefine.arrays import Array, voxel_spacing
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.atomic import new_file
from napari_edgerefine.files.partial_voxels import mixture
from napari_edgerefine.files.reading import AnyPath, FileError
from napari_edgerefine.pipeline import Run


@dataclass(frozen=True)
class Mesh:
    """The closed surface around `phase` and all phases above it.

    Vertices are physical (z, y, x), with the centre of the first voxel at zero.
    """

    vertices: Array
    faces: Array
    phase: int


def interfaces(
    candidate: Array,
    labels: Array,
    values: Sequence[float],
    spacing: Sequence[float] | None = None,
    free_phases: Collection[int] = (),
) -> list[Mesh]:
    """One mesh for each phase above the lowest that occurs, placed to a part of a voxel."""
    require_volume(labels.ndim)
    mix = mixture(candidate, labels, values, free_phases)
    sizes = voxel_spacing(spacing, 3)
    everywhere = (slice(None),) * 3
    return [
        Mesh(*surface(mix.filling(labels >= phase, True, everywhere), sizes), phase)
        for phase in range(1, len(values))
        if (labels == phase).any()
    ]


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


def save_mesh(path: AnyPath, run: Run, *, overwrite: bool = False) -> None:
    """Write all interfaces as PLY, STL or OBJ, in (x, y, z) order with normals pointing out."""
    write = _WRITERS.get(Path(path).suffix.lower())
    if write is None:
        raise FileError(f"{path}: End the name of a mesh with one of {', '.join(_WRITERS)}.")
    outcome = run.outcome
    values = outcome.report.phase_values
    meshes = interfaces(outcome.candidate, outcome.labels, values, run.spacing, run.free_phases)
    if not meshes:
        raise InputError("The whole result is in the lowest phase, so there is no interface.")
    vertices, faces = joined(meshes)
    with new_file(path, overwrite=overwrite) as draft:
        write(draft, vertices[:, ::-1], faces)


def _write_ply(path: Path, vertices: Array, faces: Array) -> None:
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(vertices)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    records = np.zeros(len(faces), [("count", "u1"), ("corners", "<i4", 3)])
    records["count"], records["corners"] = 3, faces
    path.write_bytes(header.encode() + vertices.astype("<f4").tobytes() + records.tobytes())


def _write_stl(path: Path, vertices: Array, faces: Array) -> None:
    corners = vertices[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    fields = [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")]
    records = np.zeros(len(faces), fields)
    records["normal"], records["corners"] = normals / np.where(lengths, lengths, 1), corners
    path.write_bytes(bytes(80) + len(faces).to_bytes(4, "little") + records.tobytes())


def _write_obj(path: Path, vertices: Array, faces: Array) -> None:
    with path.open("w", encoding="ascii") as file:
        np.savetxt(file, vertices, fmt="v %.7g %.7g %.7g")
        np.savetxt(file, faces + 1, fmt="f %d %d %d")


_WRITERS = {".ply": _write_ply, ".stl": _write_stl, ".obj": _write_obj}
