"""A Nikon (X-Tek) scan: an .xtekct file, its projections, and perhaps a list of angles.

The stage turns clockwise as seen from above, which in this package's frame means falling angles.
"""

import math
import re
from pathlib import Path

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.scanner_files import read_sections, required
from napari_edgerefine.files.scans.folders import beside, numbered, projections, signed
from napari_edgerefine.files.scans.scan import Scan
from napari_edgerefine.files.tables import read_angles
from napari_edgerefine.operators.xray.divergent_form import ConePhysics

# Below its header, an .ang file has a view's number and its angle on each line.
_ANG_LINE = re.compile(r'[\s"]*\d+[\s":;,]+([-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)', re.I)


def holds_scan(path: Path) -> bool:
    """A reconstruction has such a file too, beside slices of another size or number."""
    if "xtekct" not in (sections := read_sections(path)):
        return False
    count, slices = len(_files(path)), signed(sections["xtekct"], "VoxelsZ", 0)
    return count > 1 and (count != slices or count == signed(sections["xtekct"], "Projections", 0))


def read(path: Path) -> Scan:
    about = read_sections(path)["xtekct"]
    count, rows, bins = (
        int(required(about, key)) for key in ("Projections", "DetectorPixelsY", "DetectorPixelsX")
    )
    pitch, height = (required(about, f"DetectorPixelSize{axis}") for axis in "XY")
    if not math.isclose(pitch, height, rel_tol=1e-3):
        raise InputError(f"The detector's pixels are {pitch:g} by {height:g}; they must be square.")
    if tilt := signed(about, "ObjectTilt", 0):
        raise InputError(
            f"The axis is tilted by {tilt:g}° towards the source. That is not modelled."
        )
    physics = ConePhysics(
        source_origin=required(about, "SrcToObject"),
        source_detector=required(about, "SrcToDetector"),
        pitch=pitch,
        white_level=required(about, "WhiteLevel"),
        values="counts",
        axis="vertical",
    )
    turned, note = _turned(path, count, signed(about, "AngularStep"))
    return Scan(
        projections(_files(path), count, (rows, bins), path),
        unit=units.symbol(about.get("Units") or "mm"),
        attachments={"angles": -(signed(about, "InitialAngle", 0) + turned)},
        notes=(note,),
        physics=physics,
    )


def _files(path: Path) -> list[Path]:
    about = read_sections(path)["xtekct"]
    inner = path.parent / Path(about.get("InputFolderName") or "").name
    name = about.get("InputName") or about.get("Name") or path.stem
    prefix = name + (about.get("InputSeparator", "_") or "")
    return numbered(inner if inner.is_dir() else path.parent, prefix)


def _turned(path: Path, count: int, step: float) -> tuple[Array, str]:
    """The degrees from the first view: as logged, else in even steps."""
    names = (f"{path.stem}.ang", f"{path.stem}_ctdata.txt", "_ctdata.txt")
    if (file := beside(path, names)) is None:
        return step * np.arange(count), f"The angles are the even steps of {path.name}."
    logged = _ang(file) if file.suffix.lower() == ".ang" else read_angles(file)
    if len(logged) not in (count, count + 1):
        raise InputError(
            f"{file.name} has {len(logged)} angles for {count} projections. Remove it to use "
            "the even steps of the .xtekct file."
        )
    turned = np.unwrap(logged[:count], period=360) - logged[0]
    return turned, f"The angles were read from {file.name}."


def _ang(file: Path) -> Array:
    matches = map(_ANG_LINE.match, file.read_text("utf-8-sig", "replace").splitlines())
    return np.array([float(match[1].replace(",", ".")) for match in matches if match])
