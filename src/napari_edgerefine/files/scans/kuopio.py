"""The impedance measurements of the Kuopio Tomography Challenge 2023."""

from pathlib import Path

import numpy as np

from napari_edgerefine.arrays import Array, real_array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats import matlab
from napari_edgerefine.files.scans.scan import Scan
from napari_edgerefine.operators.diffusion.tank.form import TankPhysics

_REFERENCE = "ref.mat"


def holds_scan(path: Path) -> bool:
    return {"Inj", "Mpat", "Uel"} <= set(matlab.variable_names(path))


def read(path: Path) -> Scan:
    beside = (file for file in sorted(path.parent.iterdir()) if file.name.lower() == _REFERENCE)
    if (reference := next(beside, None)) is None:
        raise InputError(f"There is no {_REFERENCE} beside it. The empty tank is needed too.")
    if missing := {"Injref", "Uelref"} - set(matlab.variable_names(reference)):
        raise InputError(f"{reference.name} holds no {min(missing)}, so it is no empty tank.")
    currents, differences, readings = _measurement(path, "Inj", "Uel", path)
    empty_currents, _, empty = _measurement(reference, "Injref", "Uelref", path)
    if (
        empty_currents.shape != currents.shape
        or (np.abs(empty_currents - currents) > 1e-3 * np.nanmax(np.abs(currents))).any()
    ):
        raise InputError(f"{reference.name} was measured with other currents. Use its own.")
    # A dropped injection may be NaN in either table.
    currents = np.where(np.isfinite(currents), currents, empty_currents)
    lost = ~np.isfinite(currents).all(axis=1)
    currents[lost], readings[lost], empty[lost] = 0.0, np.nan, np.nan
    if not np.isfinite(readings).any():
        raise InputError("Every reading is NaN.")
    physics = TankPhysics()
    return Scan(
        readings,
        spacing=(2 * physics.radius / physics.size,) * 2,
        unit="mm",
        attachments={"empty": empty, "currents": currents, "differences": differences},
        physics=physics,
        why_missing="the file has no reading for them",
    )


def _measurement(path: Path, drive: str, read: str, pairs: Path) -> tuple[Array, Array, Array]:
    """The currents, the differences and the readings, each with a row per pattern or reading."""
    currents, differences, readings = (
        np.atleast_2d(real_array(matlab.variable(file, name), name).T)
        for file, name in ((path, drive), (pairs, "Mpat"), (path, read))
    )
    if readings.size != len(currents) * len(differences):
        raise InputError(
            f"{read} in {path.name} holds {readings.size} readings, but there are {len(currents)} "
            f"injections of {len(differences)} differences each."
        )
    return currents, differences, readings.reshape(len(currents), -1)
