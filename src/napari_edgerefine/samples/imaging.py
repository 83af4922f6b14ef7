"""Measurements of a scene, simulated on its fine grid."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.operators.blur.operator import Boundary
from napari_edgerefine.operators.xray.projection import ParallelBeam
from napari_edgerefine.samples.scenes import Scene, block_means


def blurred(scene: Scene, sigma: float | Sequence[float], boundary: Boundary = "reflect") -> Array:
    """The scene under a Gaussian blur of `sigma` voxels, averaged over each voxel."""
    from scipy import ndimage

    image, mode = scene.fine, "reflect" if boundary == "reflect" else "constant"
    for axis, width in enumerate(np.broadcast_to(sigma, image.ndim)):
        if width:
            image = ndimage.gaussian_filter1d(image, width * scene.factor, axis, mode=mode)
        image = block_means(image, (1,) * axis + (scene.factor,))
    return image


def projected(scene: Scene, angles_deg: ArrayLike) -> Array:
    """Parallel-beam line integrals for unit pixels, averaged over each bin."""
    slices = (scene.factor,) * (scene.fine.ndim - 2)
    fine = block_means(scene.fine, slices)
    rays = ParallelBeam(fine.shape, angles_deg, pixel=1 / scene.factor)(fine)
    return block_means(rays, (1,) * (rays.ndim - 1) + (scene.factor,))


def noisy(clean: Array, share: float, seed: int = 0) -> tuple[Array, float]:
    """Data with Gaussian noise of `share` of their largest value, and its standard deviation."""
    sigma = share * float(np.abs(clean).max())
    draws = np.random.default_rng([seed, 1]).standard_normal(clean.shape, dtype=np.float32)
    return clean + sigma * draws, sigma
