import numpy as np
import pytest
from scipy import ndimage, optimize

from napari_edgerefine import Continue, InputError, Problem, operators, reconstruct, refine
from napari_edgerefine.metrics import psnr


def test_deblurs(blurred_scene):
    problem, smooth, truth = blurred_scene()
    assert psnr(smooth, truth) > psnr(problem.data, truth) + 1.5


def test_beats_back_projection_from_few_views(scanned_scene):
    problem, smooth, truth = scanned_scene()
    assert psnr(smooth, truth) > psnr(reconstruct(problem, "fbp"), truth) + 2


def test_honours_bounds_and_support(scanned_scene):
    problem, _, truth = scanned_scene()
    support = ndimage.binary_dilation(truth > 0, iterations=3)
    smooth = reconstruct(problem.replace(bounds=(0, 0.9), support=support))
    assert smooth.max() == pytest.approx(0.9)
    assert smooth.min() == np.abs(smooth[~support]).max() == 0


def test_the_control_solves_the_stated_objective():
    """With an ℓ1 weight and no TV, that is a bounded quadratic problem."""
    random = np.random.default_rng(0)
    matrix, truth = random.normal(size=(150, 64)), (random.random(64) > 0.6) * 3.0
    data = matrix @ truth + random.normal(0, 0.5, 150)

    def energy(x):
        residual = (matrix @ x - data) / 0.5
        return residual @ residual / 2 + 40 * x.sum(), matrix.T @ residual / 0.5 + 40

    expected = optimize.minimize(energy, truth, jac=True, bounds=[(0, None)] * 64).x
    problem = Problem(data, operators.Matrix((8, 8), matrix), 0.5, bounds=(0, None), tv=0, l1=40)
    found = refine(problem, 0.5 * truth.reshape(8, 8), Continue()).candidate
    np.testing.assert_allclose(found.ravel(), expected, atol=0.01)


def test_constant_data_are_named():
    with pytest.raises(InputError, match="constant"):
        reconstruct(Problem(np.ones((16, 16))))
