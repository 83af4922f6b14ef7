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
