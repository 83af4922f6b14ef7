"""A Bruker (SkyScan) scan: its log, and projections that the scanner has flat-field corrected."""

from pathlib import Path

import numpy as np

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.scanner_files import read_sections, required
from napari_edgerefine.files.scans.folders import numbered, projections, signed
from napari_edgerefine.files.scans.scan import Scan
from napari_edgerefine.operators.xray.divergent_form import ConePhysics


def holds_scan(path: Path) -> bool:
    """A reconstruction's log repeats the scan's, and stands for the slices."""
    is_reconstruction = path.stem.lower().endswith("_rec")
    return not is_reconstruction and "acquisition" in read_sections(path) and len(_files(path)) > 1


def read(path: Path) -> Scan:
    about = read_sections(path)["acquisition"]
    if (orbit := about.get("Scanning Trajectory") or "round").lower() != "round":
        raise InputError(f"The trajectory is {orbit}; only a circular orbit is supported.")
    count, rows, bins = (
        int(required(about, f"Number Of {n}")) for n in ("Files", "Rows", "Columns")
    )
    origin, detector = (required(about, f"{end} to Source (mm)") for end in ("Object", "Camera"))
    files = _files(path)
    # Some scanners count the preview picture among their files.
    count -= len(files) == count - 1
    physics = ConePhysics(
        source_origin=origin,
        source_detector=detector,
        # The camera's own pixel size leaves out its binning and any optics.
        pitch=required(about, "Image Pixel Size (um)") / 1000 * detector / origin,
        # Lines are counted from the bottom of a projection.
        centre_row=rows - 0.5 - signed(about, "Optical Axis (line)", rows / 2),
        white_level=signed(about, "Reference Intensity", 0) or None,
        values="counts",
        axis="vertical",
    )
    notes: tuple[str, ...] = ()
    if (parts := signed(about, "Number of connected scans", 1)) > 1:
        notes = (f"This is one of {parts:g} connected scans; the others have logs of their own.",)
    return Scan(
        projections(files, count, (rows, bins), path),
        unit="mm",
        attachments={"angles": required(about, "Rotation Step (deg)") * np.arange(count)},
        notes=notes,
        physics=physics,
    )


def _files(path: Path) -> list[Path]:
    prefix = read_sections(path)["acquisition"].get("Filename Prefix") or path.stem
    return numbered(path.parent, prefix) or numbered(path.parent, path.stem)
