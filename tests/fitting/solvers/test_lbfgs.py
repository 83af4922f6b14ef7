import math

import numpy as np
import pytest
import torch
from scipy.optimize import lsq_linear, rosen, rosen_der

from napari_edgerefine.errors import DivergedError
from napari_edgerefine.fitting.solvers.lbfgs import LBFGS


def minimise(function, size, steps, low=-math.inf, high=math.inf, metric=1.0):
    ones = torch.ones(size, dtype=torch.float64)
    search = LBFGS(ones * torch.tensor(metric), ones * low, ones * high, ones)
    energies = []
    for _ in range(steps):
        energy, gradient = function(search.trial.numpy())
        search.advance(float(energy), torch.tensor(gradient))
        energies.append(function(search.point.numpy())[0])
    assert (np.diff(energies) <= 0).all()
    return search.point.numpy()


def test_it_follows_a_curved_valley():
    np.testing.assert_allclose(minimise(lambda x: (rosen(x), rosen_der(x)), 6, 80), 1, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_bounded_least_squares_match_scipy(seed):
    rng = np.random.default_rng(seed)
    matrix, data = rng.normal(size=(30, 20)) * np.geomspace(0.2, 5, 20), rng.normal(size=30)

    def squares(x):
        return np.sum((matrix @ x - data) ** 2) / 2, matrix.T @ (matrix @ x - data)

    found = minimise(squares, 20, 150, -0.1, 0.2)
    assert squares(found)[0] == pytest.approx(lsq_linear(matrix, data, (-0.1, 0.2)).cost, rel=1e-4)


def test_it_backs_away_from_where_the_function_is_undefined():
    def barrier(x):
        room = 0.05 - x if x[0] < 0.05 else x * np.nan
        return np.sum(-100 * x - np.log(room)), 1 / room - 100

    assert minimise(barrier, 1, 30)[0] == pytest.approx(0.04, rel=1e-3)


def test_a_start_without_a_gradient_is_an_error():
    with pytest.raises(DivergedError, match="Give bounds"):
        minimise(lambda x: (0.0, x * np.nan), 2, 1)


def test_an_entry_without_a_metric_is_held():
    found = minimise(lambda x: (rosen(x), rosen_der(x)), 3, 20, metric=[1.0, 0.0, 1.0])
    assert found[1] == 0
    assert found[0] != 0


def test_a_start_at_the_minimum_stays_there():
    assert not minimise(lambda x: (x @ x, 2 * x), 3, 5).any()
