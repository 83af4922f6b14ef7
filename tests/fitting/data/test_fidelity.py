from dataclasses import replace

import numpy as np
import pytest
import torch

from napari_edgerefine import Problem, operators
from napari_edgerefine.fitting.preparation import Instrument, prepare

SHAPE = (40, 48)
RANDOM = np.random.default_rng(0)
FIELD = np.kron(RANDOM.random((5, 6)), np.ones((8, 8))).astype(np.float32)


def fidelity(problem, **known):
    objective, _ = prepare(problem, FIELD, (0.0, 1.0), "cpu", **known)
    return objective.misfit, objective.anchor


@pytest.fixture(scope="module")
def uneven():
    blur = operators.Blur.gaussian(SHAPE, 1.0)
    data = blur(FIELD) + RANDOM.normal(0, 0.1, SHAPE)
    return fidelity(
        Problem(data, blur, RANDOM.uniform(0.1, 0.2, SHAPE), RANDOM.random(SHAPE) > 0.1)
    )


def test_the_gradient_is_that_of_the_loss(uneven):
    misfit, field = uneven
    leaf = field.clone().requires_grad_()
    loss = ((misfit.operator.forward(leaf) - misfit.data) ** 2 * misfit.noise.weight).sum() / 2
    energy, gradient = misfit.energy_and_gradient(field)
    torch.testing.assert_close(energy, loss)
    for each in (gradient, misfit.gradient(field)):
        torch.testing.assert_close(each, torch.autograd.grad(loss, leaf, retain_graph=True)[0])


def test_a_crop_has_the_same_gradient_away_from_its_cuts(uneven):
    misfit, field = uneven
    region, inner = np.s_[4:36, 8:40], np.s_[8:-8, 8:-8]
    part = misfit.cropped(region).gradient(field[region].contiguous())
    torch.testing.assert_close(
        part[inner], misfit.gradient(field)[region][inner], atol=1e-4, rtol=0
    )


def test_a_fitted_nuisance_predicts_the_same_in_another_run():
    scan = operators.ParallelBeam(SHAPE, np.arange(0, 180, 10))
    ideal = scan(FIELD)
    problem = Problem(0.5 + ideal - 0.004 * ideal**2, scan, 0.01)
    misfit, field = fidelity(problem)
    fitted = misfit.fitted_nuisances(field)
    assert fitted[0].hardening < 0
    again, _ = fidelity(problem, known=Instrument(None, fitted, 1.0))
    np.testing.assert_allclose(again.measurement(field), misfit.measurement(field), atol=1e-4)
    assert misfit.chi(field) < 0.8 * replace(misfit, nuisances=()).chi(field)
