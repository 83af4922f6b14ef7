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


@pytest.fixture
def tank_file(tmp_path):
    """Writes a 16-electrode measurement of two discs, and gives it with their contrasts on 64²."""
    from scipy.io import savemat

    from napari_edgerefine.operators import Tank, current_patterns

    def write(first, second, dropped=0):
        rng = np.random.default_rng(0)
        currents = np.vstack([current_patterns(kind, 16, 16) for kind in ("adjacent", "opposite")])
        tank = Tank(192, currents, contact=0.05, conductance=0.8)
        y, x = (np.indices(tank.shape) + 0.5) / 96 - 1
        truth = first * (np.hypot(y + 0.3, x + 0.35) < 0.3)
        truth = truth + second * (np.hypot(y - 0.35, x - 0.3) < 0.25)
        empty, target = (
            drift * tank(field) + rng.normal(0, 2e-4, tank.data_shape)
            for drift, field in ((1.0, 0.0 * truth), (1.05, truth))
        )
        target[currents[:, :dropped].any(axis=1)] = target[:, :dropped] = np.nan
        differences = np.eye(16, 15) - np.eye(16, 15, -1)
        content = {"Inj": currents.T, "Mpat": differences, "Uel": target.reshape(-1, 1)}
        savemat(tmp_path / "data1.mat", content)
        savemat(tmp_path / "ref.mat", {"Injref": currents.T, "Uelref": empty.reshape(-1, 1)})
        return tmp_path / "data1.mat", truth[1::3, 1::3]

    return write
