"""Synthetic cases for the benchmarks: fresh ones of any size, and the recorded reference ones."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import ndimage, signal

from napari_edgerefine import Problem, operators, reconstruct, samples
from napari_edgerefine.samples.scenes import block_means

REFERENCE = Path(__file__).resolve().parents[2] / "shared"


@dataclass(eq=False)
class Case:
    """A measurement with either a `psf` (zero boundary) or `angles_deg` (unit pixels)."""

    name: str
    data: np.ndarray
    truth: np.ndarray
    noise: float
    phases: int
    psf: np.ndarray | None = None
    angles_deg: np.ndarray | None = None
    piecewise_constant: bool = True

    def operator(self):
        """A new operator at every call, so that its set-up can be timed."""
        if self.psf is not None:
            return operators.Blur(self.truth.shape, self.psf, boundary="zero")
        return operators.ParallelBeam(self.truth.shape, self.angles_deg)

    def problem(self, **options):
        """The problem as a user would pose it: no noise level, no weights."""
        return Problem(self.data, self.operator(), **{"bounds": (0, None), **options})

    @cached_property
    def smooth(self):
        return reconstruct(self.problem())


def blur_case(kind, shape, sigma, noise=0.02, seed=0, size=16):
    """A scene on a background of 0.1 under a Gaussian blur. `noise` is a share of the peak."""
    scene = _lifted(samples.scene(kind, shape, seed, size=size))
    clean = samples.blurred(scene, sigma, "zero")
    psf = operators.Blur.gaussian(shape, sigma).psf
    return _case(f"{kind} blur", scene, clean, noise, seed, psf=psf)


def psf_case(kind, shape, psf, noise=0.02, seed=0, size=16):
    """Like `blur_case`, for any centred PSF of odd size, interpolated onto the fine grid."""
    scene = _lifted(samples.scene(kind, shape, seed, size=size))
    places = np.indices([scene.factor * (taps - 1) + 1 for taps in psf.shape]) / scene.factor
    fine_psf = ndimage.map_coordinates(psf, places).astype(np.float32)
    fine = signal.fftconvolve(scene.fine, fine_psf / fine_psf.sum(), mode="same")
    clean = block_means(fine, (scene.factor,) * len(shape))
    return _case(f"{kind} PSF", scene, clean, noise, seed, psf=psf / psf.sum())


def ct_case(kind, shape, views, arc=180, noise=0.01, seed=0, size=16):
    """A scene in air, seen from evenly spread views."""
    scene = samples.scene(kind, shape, seed, size=size, cylinder=True)
    angles = np.arange(views) * arc / views
    clean = samples.projected(scene, angles)
    return _case(f"{kind} CT", scene, clean, noise, seed, angles_deg=angles)


def confocal_psf():
    """A PSF that is neither separable nor symmetric: a computed confocal one, sheared."""
    psf = operators.confocal_psf(
        (25, 21, 21), (0.1, 0.05, 0.05), na=1.4, wavelength=0.52, index=1.515
    )
    planes = [ndimage.shift(plane, (0, 0.12 * (z - 12)), order=1) for z, plane in enumerate(psf)]
    return np.stack(planes) / np.sum(planes)


def measured_psf():
    """The reference data's image of a bead, cleaned and centred."""
    import tifffile

    image = tifffile.imread(reference("data/measured_psf/psf.tif"))
    return operators.Blur(image.shape, image).psf


def recorded_scores():
    """Per reference case, what the peer scored on it."""
    return json.loads(reference("cases/peer.json").read_text())


def recorded_case(name):
    """A reference case, with its recorded smooth start."""
    with np.load(reference(f"cases/{name}.npz")) as stored:
        case = Case(
            name,
            stored["data"],
            stored["truth"],
            float(stored["noise"]),
            int(stored["phases"]),
            stored.get("psf"),
            stored.get("angles_deg"),
            recorded_scores()[name]["piecewise_constant"],
        )
        case.smooth = stored["smooth"]
    return case


def reference(name):
    if not (REFERENCE / name).exists():
        raise SystemExit(f"Skipped: the reference data (../shared/{name}) are not there.")
    return REFERENCE / name


def _lifted(scene):
    return samples.Scene(0.1 + 0.9 * scene.fine, scene.factor, scene.phases)


def _case(name, scene, clean, noise, seed, **physics):
    data, sigma = samples.noisy(clean, noise, seed)
    edges = scene.phases is not None
    return Case(
        name, data, scene.truth, sigma, scene.phases or 2, piecewise_constant=edges, **physics
    )
