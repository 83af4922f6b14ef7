import functools
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

REFERENCE = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party reference data beside the checkout."""
    if not REFERENCE.is_dir():
        pytest.skip("the reference data (../shared) are not beside this checkout")
    return REFERENCE


@pytest.fixture(scope="session")
def blurred_ball():
    """A noisy image of a ball under a blur of 1.5 voxels. A `hazy` ball has no edge to sharpen."""

    def image(shape=(32, 40), seed=0, hazy=False):
        radius = np.linalg.norm(np.indices(shape).T - np.subtract(shape, 1) / 2, axis=-1).T
        size = 0.3 * min(shape)
        ball = np.exp(-((radius / size) ** 2)) if hazy else np.clip(size + 0.5 - radius, 0, 1)
        noise = np.random.default_rng(seed).normal(0, 1, shape)
        return (10 + 100 * ndimage.gaussian_filter(ball, 1.5) + noise).astype(np.float32)

    return image


@pytest.fixture(scope="session")
def blurred_scene():
    """A problem, its smooth start and its truth: a scene under a blur of 2 voxels, with noise."""
    from napari_edgerefine import Problem, operators, reconstruct, samples

    @functools.cache
    def make(kind="blobs", shape=(64, 64), noise=0.02, seed=0, size=16):
        scene = samples.scene(kind, shape, seed, size=size)
        data, _ = samples.noisy(samples.blurred(scene, 2.0), noise, seed)
        problem = Problem(data, operators.Blur.gaussian(shape, 2.0))
        return problem, reconstruct(problem), scene.truth

    return make


@pytest.fixture(scope="session")
def scanned_scene():
    """Like `blurred_scene`, for parallel-beam views that are evenly spread over an arc."""
    from napari_edgerefine import Problem, operators, reconstruct, samples

    @functools.cache
    def make(kind="blobs", shape=(64, 64), views=16, arc=180, noise=0.005, seed=0):
        scene = samples.scene(kind, shape, seed, cylinder=True)
        angles = np.arange(views) * arc / views
        data, _ = samples.noisy(samples.projected(scene, angles), noise, seed)
        problem = Problem(data, operators.ParallelBeam(shape, angles))
        return problem, reconstruct(problem), scene.truth

    return make
