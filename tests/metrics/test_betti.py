import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import euler_number

from napari_edgerefine.errors import InputError
from napari_edgerefine.metrics.betti import betti, betti_error, euler_characteristic


def random_mask(seed, ndim):
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.random(rng.integers(1, 14, ndim)), rng.uniform(0, 0.8))
    return noise >= np.quantile(noise, rng.uniform(0.1, 0.9))


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize(
    ("connectivity", "voxels_are"), [("full", "top_dimensional_cells"), ("face", "vertices")]
)
def test_betti_numbers_match_gudhi(ndim, connectivity, voxels_are):
    gudhi = pytest.importorskip("gudhi")
    for seed in range(25):
        mask = random_mask(seed, ndim)
        cubes = gudhi.CubicalComplex(**{voxels_are: 1.0 - np.pad(mask, 1)})
        cubes.compute_persistence()
        assert betti(mask, connectivity) == tuple(cubes.persistent_betti_numbers(0, 0)[:ndim])


@pytest.mark.parametrize("ndim", [2, 3])
def test_euler_characteristic_matches_scikit_image(ndim):
    for seed in range(10):
        mask = random_mask(seed, ndim)
        assert euler_characteristic(mask) == euler_number(mask, ndim)
        assert euler_characteristic(mask, "face") == euler_number(mask, 1)


def test_known_shapes():
    z, y, x = np.ogrid[-12:13, -12:13, -12:13]
    radius = np.sqrt(x**2 + y**2 + z**2)
    torus = (np.hypot(x, y) - 7) ** 2 + z**2 < 9
    shell = (radius > 6) & (radius < 9)
    assert betti(torus) == (1, 1, 0)
    assert betti(shell) == (1, 0, 1)
    assert betti_error(torus, shell) == (0, 1, 1)
    assert betti(np.zeros((3, 4, 5))) == (0, 0, 0)
    assert betti(np.full((3, 4), 7, ">u2")) == (1, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.full((4, 4), 0.3),), "Threshold"),
        ((np.full((4, 4), np.nan),), "Threshold"),
        ((np.ones(4),), "2-D image or a 3-D"),
        ((np.ones((4, 4)), 8), "connectivity"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        betti(*arguments)
