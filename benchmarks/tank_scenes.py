"""Measurements in the format of the Kuopio challenge: its levels, and simulated targets."""

from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.io import loadmat, savemat
from skimage.draw import polygon2mask

from napari_edgerefine.operators import Tank

SIDE = 256


def write_level(source: Path, name: str, level: int, folder: Path, readings=None) -> Path:
    """A copy of a target and its empty tank without the first `2 (level − 1)` electrodes."""
    target, empty = loadmat(source / name), loadmat(source / "ref.mat")
    dropped = 2 * (level - 1)
    lost = np.zeros((target["Inj"].shape[1], target["Mpat"].shape[1]), bool)
    lost[target["Inj"][:dropped].any(axis=0)] = lost[:, :dropped] = True
    if readings is not None:
        target["Uel"] = readings.reshape(-1, 1).copy()
    for content, key, file in ((target, "Uel", name), (empty, "Uelref", "ref.mat")):
        content[key][lost.ravel()] = np.nan
        savemat(folder / file, {k: v for k, v in content.items() if not k.startswith("__")})
    return folder / name


def target(seed: int) -> np.ndarray:
    """One to four polygons, ellipses and lobed shapes: 1 for resistive, and 2 for conductive."""
    rng = np.random.default_rng(seed)
    classes, wanted = np.zeros((SIDE, SIDE), np.uint8), rng.integers(1, 5)
    free = np.hypot(*(np.indices(classes.shape) - 127.5)) < 116
    for _ in range(200):
        corners = rng.choice([3, 4, 4, 5, 80, 80, 81])
        angles = np.arange(corners) * 2 * np.pi / corners
        radii = rng.uniform(22, 52) * (1 + 0.3 * (corners == 81) * np.cos(3 * angles))
        points = radii * (np.cos(angles) + 1j * rng.uniform(0.55, 1) * np.sin(angles))
        points = points * np.exp(2j * np.pi * rng.random()) + complex(*rng.uniform(35, 220, 2))
        inside = polygon2mask(classes.shape, np.column_stack([points.real, points.imag]))
        if inside.sum() > 700 and free[inside].all():
            classes[inside] = rng.integers(1, 3)
            free &= ndimage.distance_transform_edt(~inside) > 12
            if not (wanted := wanted - 1):
                break
    return classes


def simulator(source: Path) -> Tank:
    """The calibrated tank on a finer mesh than any fit uses."""
    empty = loadmat(source / "ref.mat")
    currents, differences = empty["Injref"].T, empty["Mpat"].T
    return Tank(2 * SIDE, currents, differences, empty=empty["Uelref"].reshape(len(currents), -1))


def simulated(tank: Tank, classes: np.ndarray, seed: int) -> np.ndarray:
    """Readings with about the drift, the gain errors and the noise of the measured targets."""
    rng = np.random.default_rng(seed)
    contrasts = np.array([0, 10 ** rng.uniform(-5, -1.5) - 1, 1 - 10 ** rng.uniform(-4, -1.3)])
    empty = tank(np.zeros(tank.shape))
    signal = tank(contrasts[classes].repeat(2, axis=0).repeat(2, axis=1)) - empty
    readings = (empty + signal * rng.normal(1, 0.02, signal.shape[1])) * rng.normal(1, 0.04)
    return readings * rng.normal(1, 5e-4, (len(empty), 1)) + rng.normal(0, 5e-4, empty.shape)
