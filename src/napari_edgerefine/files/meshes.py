"""The interfaces of a result as PLY, STL or OBJ."""

from pathlib import Path

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.atomic import new_file
from napari_edgerefine.files.placement import run_affine, to_world
from napari_edgerefine.files.reading import AnyPath, FileError
from napari_edgerefine.measures.surfaces import interfaces, joined
from napari_edgerefine.pipeline import Run


def save_mesh(path: AnyPath, run: Run, *, overwrite: bool = False) -> None:
    """Write all interfaces as PLY, STL or OBJ, in the world's (x, y, z), with outward normals."""
    write = _WRITERS.get(Path(path).suffix.lower())
    if write is None:
        raise FileError(f"{path}: End the name of a mesh with one of {', '.join(_WRITERS)}.")
    meshes = interfaces(run.outcome.shares, run.spacing)
    if not meshes:
        raise InputError("The whole result is in the lowest phase, so there is no interface.")
    vertices, faces = joined(meshes)
    with new_file(path, overwrite=overwrite) as draft:
        # A mirroring affine turns every triangle inside out.
        mirrored = np.linalg.det(run_affine(run)) < 0
        write(draft, to_world(vertices, run)[:, ::-1], faces[:, ::-1] if mirrored else faces)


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
