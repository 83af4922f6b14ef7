import numpy as np
import pytest
from scipy import ndimage


@pytest.fixture(scope="session")
def grains():
    """The share of each voxel inside random, rounded grains."""

    def shares(shape):
        height = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 6)
        height /= height.std()
        distance = (height - 0.6) / np.linalg.norm(np.gradient(height), axis=0)
        return np.clip(0.5 + distance, 0, 1).astype(np.float32)

    return shares


@pytest.fixture(scope="session")
def blurred_grains(grains):
    def image(shape):
        noise = np.random.default_rng(1).normal(0, 4, shape)
        return (100 + 200 * ndimage.gaussian_filter(grains(shape), 1.5) + noise).astype(np.float32)

    return image
