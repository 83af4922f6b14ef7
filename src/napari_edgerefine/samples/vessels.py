"""An image of vessels, and a map of them with the errors that a network makes."""

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.topology import Perturbation, perturb
from napari_edgerefine.topology.shapes import vessels

_SHAPE = (224, 288)


def vessel_pair(seed: int = 10) -> tuple[Array, Array, Array]:
    """The image, the probability map with its gaps and false blobs, and the true mask."""
    from scipy.ndimage import gaussian_filter

    random = np.random.default_rng(seed)
    truth = vessels(_SHAPE, random)
    soft = gaussian_filter(truth.astype(np.float32), 0.7)
    light = np.linspace(150, 190, _SHAPE[1]) * (1 - 0.35 * gaussian_filter(soft, 0.7))
    image = np.rint(light + random.normal(0, 5, _SHAPE)).clip(0, 255).astype(np.uint8)
    return image, perturb(soft, Perturbation(locality=0.95, noise=0.05, blobs=0.2)), truth
