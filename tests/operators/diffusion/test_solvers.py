"""The discretisation and its solvers against dense linear algebra."""

import itertools

import numpy as np
import pytest
import torch
from scipy.linalg import expm

from napari_edgerefine import InputError
from napari_edgerefine.operators.diffusion import transient
from napari_edgerefine.operators.diffusion.cells import Cells
from napari_edgerefine.operators.diffusion.steady import PlaneFactor, UniformFactor

CPU = torch.device("cpu")


def dense(conductivity, spacing, sink=0.0, periodic=()):
    """The matrix, assembled face by face."""
    shape = conductivity.shape
    matrix = np.diag(np.broadcast_to(sink, shape).ravel()).astype(float)
    for cell, axis in itertools.product(np.ndindex(shape), range(len(shape))):
        other = list(cell)
        other[axis] = (cell[axis] + 1) % shape[axis]
        if other[axis] or axis in periodic:
            pair = [np.ravel_multi_index(index, shape) for index in (cell, other)]
            series = (1 / conductivity[cell] + 1 / conductivity[tuple(other)]) / 2
            matrix[np.ix_(pair, pair)] += np.array([[1, -1], [-1, 1]]) / series / spacing[axis] ** 2
    return matrix


def system(conductivity, spacing, sink=0.0, periodic=()):
    cells = Cells(conductivity.shape, spacing, CPU, torch.float64, periodic=periodic)
    return cells.system(torch.tensor(conductivity), torch.tensor(sink))


def test_a_plane_is_solved_exactly_at_any_contrast():
    rng = np.random.default_rng(0)
    conductivity, sink = 10 ** rng.uniform(-3, 3, (5, 7)), rng.random((5, 7))
    sources = rng.normal(size=(3, 5, 7))
    found = PlaneFactor(system(conductivity, (0.5, 2.0), sink)).solve(torch.tensor(sources))
    wanted = np.linalg.solve(dense(conductivity, (0.5, 2.0), sink), sources.reshape(3, -1).T)
    np.testing.assert_allclose(found.flatten(1).T, wanted, rtol=1e-7)


def test_a_box_with_a_varying_sink_is_solved_to_the_limit_asked_for():
    rng = np.random.default_rng(1)
    shape, spacing = (3, 5, 4), (0.5, 1.0, 2.0)
    lines = [system(np.full(n, 0.7), (h,)) for n, h in zip(shape, spacing, strict=True)]
    factor = UniformFactor(lines, 0.1)
    extra, sources = rng.uniform(-0.09, 3, shape), rng.normal(size=(60, 2))
    uniform = factor.solve(torch.tensor(sources))
    found = factor.solve_near(torch.tensor(extra).view(-1, 1), uniform, torch.ones(()), 1e-9)
    wanted = np.linalg.solve(dense(np.full(shape, 0.7), spacing, 0.1 + extra), sources)
    np.testing.assert_allclose(found, wanted, atol=1e-8)


@pytest.mark.parametrize("block", [1000, 7, 1])
@pytest.mark.parametrize("periodic", [(), (1, 2)])
def test_evolution_and_its_adjoint_match_the_matrix_exponential(monkeypatch, block, periodic):
    monkeypatch.setattr(transient, "BLOCK", block)
    rng = np.random.default_rng(2)
    shape, spacing, times = (4, 3, 5), (0.3, 1.0, 0.8), (0.0, 0.05, 2.0)
    conductivity, initial = rng.uniform(0.05, 1, shape), rng.random(shape)

    def exact(values):
        matrix = dense(values, spacing, periodic=periodic)
        return np.stack([(expm(-t * matrix) @ initial.ravel()).reshape(shape)[0] for t in times])

    plate = system(conductivity, spacing, periodic=periodic)
    evolution = transient.Evolution(plate, torch.tensor(initial), times)
    np.testing.assert_allclose(evolution.frames, exact(conductivity), atol=1e-6)
    weights, step = rng.normal(size=(3, 3, 5)), 1e-6 * rng.normal(size=shape)
    change = (exact(conductivity + step) - exact(conductivity - step)) / 2
    gradient = evolution.pullback(torch.tensor(weights)).numpy()
    assert (gradient * step).sum() == pytest.approx((weights * change).sum(), rel=1e-4)


def test_times_in_the_wrong_unit_are_refused():
    with pytest.raises(InputError, match="same units"):
        transient.Evolution(system(np.ones((3, 3)), (1, 1)), torch.ones(3, 3).double(), (1e9,))
