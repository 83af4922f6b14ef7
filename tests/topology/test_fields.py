import tracemalloc

import numpy as np
import pytest
from numpy import polynomial
from scipy.special import factorial

from napari_edgerefine.errors import InputError
from napari_edgerefine.topology import polynomial_field
from napari_edgerefine.topology.fields import smooth_noise

GRIDS = {
    "chebyshev": (polynomial.chebyshev.chebgrid2d, polynomial.chebyshev.chebgrid3d),
    "legendre": (polynomial.legendre.leggrid2d, polynomial.legendre.leggrid3d),
    "hermite": (polynomial.hermite.hermgrid2d, polynomial.hermite.hermgrid3d),
}


@pytest.mark.parametrize("basis", GRIDS)
@pytest.mark.parametrize("shape", [(17, 9), (11, 5, 8)])
def test_fields_match_numpy_polynomial(basis, shape):
    order, ndim = 7, len(shape)
    coefficients = np.random.default_rng(3).standard_normal((order,) * ndim)
    axes = [np.linspace(-1, 1, size) for size in shape]
    envelope = 1.0
    if basis == "hermite":
        axes = [axis * np.sqrt(2 * order - 1) for axis in axes]
        degrees = np.indices(coefficients.shape)
        coefficients /= np.sqrt(2.0**degrees * factorial(degrees) * np.sqrt(np.pi)).prod(axis=0)
        envelope = np.exp(-sum(axis**2 for axis in np.meshgrid(*axes, indexing="ij")) / 2)
    expected = GRIDS[basis][ndim - 2](*axes, coefficients) * envelope
    raw = polynomial_field(shape, order, basis, seed=3, normalise=False)
    np.testing.assert_allclose(raw, expected, atol=1e-4)
    unit = (expected - expected.min()) / np.ptp(expected)
    np.testing.assert_allclose(polynomial_field(shape, order, basis, seed=3), unit, atol=1e-5)


def test_a_constant_field_changes_nothing():
    assert (polynomial_field((4, 5), 1) == 1).all()


def test_a_field_takes_less_than_twice_its_own_memory():
    tracemalloc.start()
    field = polynomial_field((96, 96, 96), 12)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * field.nbytes


def test_smooth_noise_has_unit_variance():
    noise = smooth_noise((300, 300), 3, np.random.default_rng(0)).sample()
    assert noise.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "bad", [{"order": 0}, {"order": 2.5}, {"order": 999}, {"basis": "fourier"}, {"seed": -1}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        polynomial_field(**{"shape": (8, 8), "order": 4} | bad)
