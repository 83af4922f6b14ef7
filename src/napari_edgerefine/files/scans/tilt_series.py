"""An electron microscope's tilt series: an MRC stack beside a list of its angles in degrees."""

from pathlib import Path
from typing import Any

from napari_edgerefine.files.images import read_image
from napari_edgerefine.files.scans.folders import beside
from napari_edgerefine.files.scans.scan import Scan, angles_for
from napari_edgerefine.files.tables import read_angles
from napari_edgerefine.operators.xray.form import ParallelPhysics


def holds_scan(path: Path) -> bool:
    """A plain .mrc may be the reconstruction, which has other slices than there are angles."""
    if (angles := _angle_file(path)) is None:
        return False
    return path.suffix.lower() != ".mrc" or len(read_angles(angles)) == read_image(path).shape[0]


def read(path: Path) -> Scan:
    stack: Any = read_image(path).stacked().pick()
    angles, pixel = _angle_file(path), None if stack.spacing is None else stack.spacing[-1]
    assert angles is not None
    return Scan(
        stack,
        unit=stack.unit,
        attachments=angles_for(read_angles(angles), stack.shape),
        notes=(f"The angles were read from {angles.name}.",),
        physics=ParallelPhysics(pitch=pixel),
    )


def _angle_file(path: Path) -> Path | None:
    """IMOD refines the .rawtlt into the .tlt, and newer versions name the stack `…_ali.mrc`."""
    stems = (path.stem, path.stem.removesuffix("_ali"))
    names = [stem + suffix for suffix in (".tlt", ".rawtlt") for stem in stems]
    return beside(path, names)
