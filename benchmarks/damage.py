"""Ways to damage a clean label, each a function of the label and a generator."""

import numpy as np
from scipy import ndimage, special
from skimage import morphology

from napari_edgerefine import topology
from napari_edgerefine.topology import Perturbation


def polynomial(label, rng):
    seed = int(rng.integers(1000))
    return topology.perturb(label, Perturbation(seed=seed, locality=0.8, noise=0.15, blobs=0.15))


def dropped_slices(label, rng):
    """Not in training: a slab of two slices is blank along each axis."""
    broken = label.astype(np.float32)
    for axis, size in enumerate(label.shape):
        start = rng.integers(4, size - 5)
        np.moveaxis(broken, axis, 0)[start : start + 2] = 0
    return broken


def boxes_and_specks(label, rng):
    """Not in training: cubes are cut out, and single voxels flipped."""
    broken = label.copy()
    for centre in rng.choice(np.argwhere(morphology.skeletonize(label)), 6):
        broken[tuple(slice(max(at - 3, 0), at + 3) for at in centre)] = False
    return (broken ^ (rng.random(label.shape) < 3e-4)).astype(np.float32)


def noisy_classifier(label, rng):
    """Not in training: a smoothing classifier on a noisy, unevenly lit image of the label."""
    light = ndimage.gaussian_filter(rng.standard_normal(label.shape), 6)
    image = label * (1 + 0.25 * light / light.std())
    noise = 0.3 if label.ndim == 2 else 0.65
    smoothed = ndimage.gaussian_filter(image + noise * rng.standard_normal(label.shape), 0.8)
    return special.expit(12 * (smoothed - 0.43)).astype(np.float32)
