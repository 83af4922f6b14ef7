"""Samples that are only an image, with the flaws of real ones."""

import numpy as np

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.operators.blur.form import BlurPhysics
from napari_edgerefine.samples.sample import Sample
from napari_edgerefine.samples.scenes import block_means, scene

FINER = 3
#: In µm.
GREY_VOXEL = 12.0


def nuclei(seed: int = 0, side: int = 224, count: int = 28) -> Sample:
    """Textured nuclei of unequal brightness, some touching, under haze and photon noise."""
    from scipy.ndimage import gaussian_filter

    random, shape, sigma = np.random.default_rng(seed), (side, side), 1.6
    places = (np.moveaxis(np.indices([FINER * n for n in shape]), 0, -1) + 0.5) / FINER
    stain = np.zeros(places.shape[:-1])
    for centre, radius in _nucleus_sites(random, shape, count):
        turn, stretch = random.uniform(0, np.pi), random.uniform(1.0, 1.2)
        axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        own = (places - centre) @ axes.T / (radius * stretch, radius / stretch)
        stain[np.linalg.norm(own, axis=-1) < 1] = random.uniform(70, 190)
    stain *= 1 + 0.12 * _texture(random, stain.shape, 1.5 * FINER)
    truth = block_means(stain, (FINER, FINER))
    light = block_means(gaussian_filter(stain, sigma * FINER), (FINER, FINER))
    glow = 8 + 10 * np.linspace(0, 1, shape[1]) + 0.2 * gaussian_filter(truth, 14)
    counts = random.poisson(light + glow) + random.normal(100, 2, shape)
    return _bare("Nuclei", np.rint(counts).astype(np.uint16), truth, 0.325, "µm")


def grey_volume(seed: int = 0) -> Sample:
    """A porous, textured solid after filtered back-projection of a noisy, hardened scan."""
    from scipy.ndimage import gaussian_filter
    from skimage.transform import iradon, radon

    random, shape, angles = np.random.default_rng(seed), (24, 80, 80), np.arange(0, 180, 1.5)
    solid = scene("pores", shape, seed, size=14, cylinder=True).truth
    truth = solid * (1 + 0.05 * _texture(random, shape, 1.5))
    paths = np.array([radon(plane, angles, circle=False) for plane in truth])
    # Longer paths harden the beam, which leaves the middle of the sample darker than its rim.
    absorbed = 0.025 * paths * (1 - 0.002 * paths)
    # The scintillator spreads the light, and with it the photons' noise.
    photons = random.poisson(1200 * np.exp(-absorbed)).astype(float)
    measured = -np.log(gaussian_filter(photons, (0.9, 0.9, 0)) / 1200)
    volume = np.array([iradon(one, angles, shape[-1], circle=False) for one in measured]) / 0.025
    grey = np.clip(np.rint(40 + 170 * volume), 0, 255).astype(np.uint8)
    return _bare("Grey CT volume", grey, 40 + 170 * truth, GREY_VOXEL, "µm")


def well(number: int) -> Sample:
    """A small field of a few nuclei, as one of a plate."""
    return nuclei(number, 80, 2 + number % 3)


def rough_labels(truth: Array, seed: int = 0) -> Array:
    """Ids for the sample's nuclei as a network might give them: outlines a pixel or two off."""
    from scipy import ndimage
    from skimage.segmentation import expand_labels

    from napari_edgerefine.measures.instances import objects_of

    inside = truth > 0.5 * ndimage.maximum_filter(truth, 3)
    ids = objects_of(inside.astype(np.uint8), (1.0,) * truth.ndim, split=True)
    depth = ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(~inside)
    drawn = depth + 1.3 * _texture(np.random.default_rng(seed), truth.shape, 4) > 0
    return np.asarray(expand_labels(ids, 4) * drawn, np.uint16)


def _bare(title: str, image: Array, truth: Array, voxel: float, unit: str) -> Sample:
    physics = BlurPhysics()
    return Sample(
        title,
        image,
        truth.astype(np.float32),
        physics,
        spacing=(voxel,) * image.ndim,
        unit=unit,
        levels=physics.preset().levels,
        data_axes=("z", "y", "x")[-image.ndim :],
        bare=True,
    )


def _nucleus_sites(
    random: np.random.Generator, shape: Shape, count: int
) -> list[tuple[Array, float]]:
    """Centres and radii. Every seventh nucleus leans on the one before it."""
    sites: list[tuple[Array, float]] = []
    for _ in range(2000):
        radius, centre = random.uniform(8, 13), random.uniform(6, np.subtract(shape, 6))
        apart = sites
        if len(sites) % 7 == 6:
            way, (neighbour, size), apart = random.normal(size=2), sites[-1], sites[:-1]
            centre = neighbour + 0.9 * (size + radius) * way / np.linalg.norm(way)
        if all(np.linalg.norm(centre - at) > 1.2 * (radius + size) + 3 for at, size in apart):
            sites.append((centre, radius))
        if len(sites) == count:
            break
    return sites


def _texture(random: np.random.Generator, shape: Shape, grain: float) -> Array:
    """Smooth noise of unit variance."""
    from scipy.ndimage import gaussian_filter

    noise: Array = gaussian_filter(random.standard_normal(shape), grain)
    return np.asarray(noise / noise.std())
