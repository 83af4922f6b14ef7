"""Opening any scan that carries its geometry."""

import importlib
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.reading import AnyPath, reading
from napari_edgerefine.files.scans.scan import ChosenViews, Scan
from napari_edgerefine.memory import require_memory
from napari_edgerefine.pipeline import problem_of
from napari_edgerefine.problem import Problem
from napari_edgerefine.settings import Settings

_HDF5 = (".h5", ".hdf5", ".hdf")
# Each module is imported on first use, since its library takes a while to load.
_READERS = {
    "helsinki": (".mat",),
    "kuopio": (".mat",),
    "exchange": _HDF5,
    "nexus": (".nxs", ".nx", *_HDF5),
    "nikon": (".xtekct",),
    "bruker": (".log",),
    "tilt_series": (".ali", ".st", ".mrc", ".mrcs"),
}
SUFFIXES = tuple(dict.fromkeys(suffix for suffixes in _READERS.values() for suffix in suffixes))
_NO_GEOMETRY = (
    "This holds no scan with its geometry: no Helsinki struct, Kuopio tank, DataExchange or NeXus "
    "scan, no "
    "Nikon or Bruker file beside its projections, and no tilt series beside its angles. Open it as "
    "an image, and give the physics yourself."
)


def is_scan(path: AnyPath) -> bool:
    """Whether `open_scan` knows this file or folder, told from its table of contents."""
    try:
        with reading(Path(path), "a scan"):
            return bool(_found(Path(path)))
    except InputError:
        return False


def open_scan(path: AnyPath, views: slice | Array | None = None, *, lazy: bool = False) -> Scan:
    """Read a scan, or only some of its `views`.

    The data are what the scan's `physics` expects: attenuation from Helsinki and DataExchange
    files, with NaN where there is none, and else the stored values. With `lazy` they stay on the
    disk, as an object of which regions can be read.
    """
    file = Path(path)
    with reading(file, "a scan"):
        found = _found(file.absolute())
        if len(found) != 1:
            names = ", ".join(source.name for _, source in found)
            raise InputError(
                f"There are several scans; open one of {names}." if found else _NO_GEOMETRY
            )
        reader, source = found[0]
        scan = replace(_some_views(reader.read(source), views), sources={"data": str(file)})
        return scan if lazy else loaded(scan)


def open_problem(path: AnyPath, views: slice | Array | None = None, **physics: Any) -> Problem:
    """A scan file with its geometry, ready for `reconstruct` and `refine`.

    The keywords change the scan's physics, as `binning=2` does.
    """
    scan = open_scan(path, views)
    with reading(Path(path), "a scan"):
        changes = {f"physics.{name}": value for name, value in physics.items()}
        return problem_of(Settings(physics=scan.physics).changed(changes), scan)


def loaded(scan: Scan) -> Scan:
    """A scan that was opened lazily, in memory."""
    require_memory(2 * scan.data.dtype.itemsize * math.prod(scan.data.shape))
    data = scan.data[()]
    if data.dtype.kind != "f" or (valid := np.isfinite(data)).all():
        return replace(scan, data=data)
    if not valid.any():
        raise InputError("No entry of the scan is valid. Check its flat and dark fields.")
    note = f"{data.size - np.count_nonzero(valid)} entries were masked: {scan.why_missing}."
    mask = valid if scan.mask is None else scan.mask
    return replace(scan, data=data, mask=mask, notes=(*scan.notes, note))


def _found(path: Path) -> list[tuple[Any, Path]]:
    """The reader and the file of each scan. A folder stands for the scanner's files in it."""
    files = [path]
    if path.is_dir():
        inside = sorted(file for file in path.iterdir() if not file.name.startswith("."))
        files = [file for file in inside if file.suffix.lower() in (".xtekct", ".log")]
    found = []
    for file in files:
        names = (name for name, suffixes in _READERS.items() if file.suffix.lower() in suffixes)
        readers = (importlib.import_module(f"{__package__}.{name}") for name in names)
        if reader := next((each for each in readers if each.holds_scan(file)), None):
            found.append((reader, file))
    return found


def _some_views(scan: Scan, views: slice | Array | None) -> Scan:
    if views is None:
        return scan
    if "angles" not in scan.attachments:
        raise InputError("This measurement has no views to choose from. Mask readings instead.")
    count = scan.data.shape[0]
    try:
        chosen: Array = np.arange(count)[views]
    except (IndexError, ValueError):
        chosen = np.arange(0)
    if chosen.ndim != 1 or not chosen.size:
        raise InputError(f"The scan has {count} views. Choose some from 0 to {count - 1}.")
    data: Any = ChosenViews(scan.data, chosen)
    attachments = {**scan.attachments, "angles": scan.attachments["angles"][chosen]}
    return replace(scan, data=data, attachments=attachments)
