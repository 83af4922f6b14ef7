"""Simulated scans with a known fraction, made with SciPy and scikit-image alone."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.transform import iradon, radon

import napari_edgerefine as er
from napari_edgerefine.arrays import Array

ZOOM = 3
KINDS = ("reconstructed", "blurred", "volume", "sinogram")


@dataclass(frozen=True)
class Scan:
    kind: str
    fraction: float
    data: Array
    angles: Array

    def refined(self) -> er.Outcome:
        if self.kind != "sinogram":
            return er.refine_image(self.data, levels=2)
        beam = er.operators.ParallelBeam((self.data.shape[1],) * 2, self.angles)
        problem = er.Problem(self.data, beam)
        return er.refine(problem, er.reconstruct(problem))


def scan(seed: int) -> Scan:
    """Foams and grains of any porosity, with texture, blur and noise drawn anew for each seed."""
    random, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    shape = (36 * ZOOM,) * 3 if kind == "volume" else (97 * ZOOM,) * 2

    def field(width: float, size: tuple[int, ...] = shape) -> Array:
        noise = ndimage.gaussian_filter(random.standard_normal(size, np.float32), width)
        return np.asarray(noise / noise.std())

    grain = random.uniform(2, 5) * ZOOM
    heights = field(grain) + random.uniform(0, 0.5) * field(grain / 2.5)
    solid = heights > np.quantile(heights, random.uniform(0.15, 0.85))
    if kind == "sinogram":
        solid &= np.hypot(*np.indices(shape) - shape[0] // 2) < 0.47 * shape[0]
    density = solid * (1 + random.uniform(0, 0.08) * field(2 * ZOOM))
    angles = np.linspace(
        0, 180, random.integers(*(30, 90) if kind == "sinogram" else (90, 150)), False
    )
    if kind == "sinogram":
        views = radon(density, angles).T.reshape(len(angles), -1, ZOOM).mean(2) / ZOOM
        data = views + random.uniform(0.003, 0.02) * views.max() * random.normal(size=views.shape)
        return Scan(kind, float(solid.mean()), data, angles)
    soft = ndimage.gaussian_filter(density, random.uniform(0.7, 1.6) * ZOOM)
    blocks = [part for size in shape for part in (size // ZOOM, ZOOM)]
    image = soft.reshape(blocks).mean(tuple(range(1, len(blocks), 2)))
    if kind == "reconstructed":
        paths = radon(image + 0.1, angles, circle=False) * 2 / len(image)
        photons = 10 ** random.uniform(4, 5)
        counts = random.poisson(photons * np.exp(random.uniform(0, 0.06) * paths**2 - paths))
        image = iradon(-np.log(counts / photons), angles, len(image), "shepp-logan", circle=False)
    else:
        image = image + random.uniform(0.02, 0.1) * field(random.uniform(0, 0.8), image.shape)
    return Scan(kind, float(solid.mean()), image, angles)
