"""Every method under physics that is far from linear, and the neural representations."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from napari_edgerefine import Continue, LevelSet, PhaseField, Problem, reconstruct, refine
from napari_edgerefine.metrics import psnr
from napari_edgerefine.operators import Blur, Function, Impedance, current_patterns

SHAPE = (28, 28)
BLUR = Blur.gaussian(SHAPE, 1.8)


def disc(centre, radius):
    fine = np.hypot(*(np.indices((112, 112)) / 4 - np.reshape(centre, (2, 1, 1)))) < radius
    return fine.reshape(28, 4, 28, 4).mean(axis=(1, 3))


TWO_PHASES = 1 + 2 * disc((13, 15), 7)
THREE_PHASES = 1 + disc((13, 15), 10) + disc((13, 15), 5)


def measured(truth, operator, **settings):
    clean = operator(truth)
    noise = 0.01 * np.ptp(clean)
    data = clean + np.random.default_rng(0).normal(0, noise, clean.shape)
    return Problem(data, operator, noise=noise, **settings)


def steep(truth=TWO_PHASES, low=0.1, **settings):
    operator = Function(SHAPE, lambda field: BLUR.forward(field) ** 3, background=1.0)
    return measured(truth, operator, bounds=(low, None), **settings)


@pytest.mark.parametrize("low", [0.1, 0.0])
def test_shape_and_values_are_recovered_from_the_data_alone(low):
    problem = steep(low=low)
    smooth = reconstruct(problem)
    outcome = refine(problem, smooth)
    assert outcome.accepted
    assert psnr(outcome.field, TWO_PHASES) > psnr(smooth, TWO_PHASES) + 6
    np.testing.assert_allclose(outcome.report.phase_values, (1, 3), rtol=0.03)


def test_three_phases():
    outcome = refine(steep(THREE_PHASES), gaussian_filter(THREE_PHASES, 1.5), levels=3)
    np.testing.assert_allclose(outcome.report.phase_values, (1, 2, 3), rtol=0.05)
    assert (outcome.labels == np.rint(THREE_PHASES) - 1).mean() > 0.97


def test_a_fixed_phase_keeps_its_value_and_a_free_one_varies():
    truth = 1 + disc((13, 15), 8) * np.linspace(1, 3, 28)
    method = LevelSet(fixed_phases=(0,), free_phases=(1,))
    smooth = gaussian_filter(truth, 1.5)
    outcome = refine(steep(truth), smooth, method, levels=(1.0, None))
    assert outcome.report.phase_values[0] == pytest.approx(1.0, rel=1e-6)
    assert psnr(outcome.candidate, truth) > psnr(smooth, truth) + 6


def test_a_support_confines_the_object():
    support = np.indices(SHAPE)[1] > 11
    outcome = refine(steep(support=support), gaussian_filter(TWO_PHASES, 1.5))
    assert outcome.labels[support].any()
    assert not outcome.labels[~support].any()


@pytest.mark.parametrize("method", [Continue(), PhaseField()])
def test_the_continuous_methods_reach_the_noise(method):
    problem = steep()
    outcome = refine(problem, gaussian_filter(TWO_PHASES, 2), method)
    assert np.std(problem.operator(outcome.candidate) - problem.data) < 1.1 * problem.noise


def test_an_operator_that_is_undefined_beyond_a_limit_does_no_harm():
    operator = Function(SHAPE, lambda field: torch.log(3.2 - BLUR.forward(field)), background=1.0)
    outcome = refine(measured(TWO_PHASES, operator), gaussian_filter(TWO_PHASES, 2))
    assert psnr(outcome.candidate, TWO_PHASES) > 28


def test_the_neural_level_set_sharpens():
    smooth = gaussian_filter(TWO_PHASES, 1.5)
    outcome = refine(measured(TWO_PHASES, BLUR), smooth, LevelSet(representation="neural"))
    assert outcome.accepted
    assert psnr(outcome.field, TWO_PHASES) > psnr(smooth, TWO_PHASES) + 8


@pytest.mark.parametrize("linear", [True, False])
def test_the_neural_start_fits_the_data_within_the_bounds(linear):
    problem = measured(TWO_PHASES, BLUR, bounds=(0.9, 3.1)) if linear else steep()
    smooth = reconstruct(problem, "neural")
    assert np.std(problem.operator(smooth) - problem.data) < 1.3 * problem.noise
    assert psnr(smooth, TWO_PHASES) > psnr(BLUR(TWO_PHASES), TWO_PHASES)
    assert (
        problem.bounds[0] - 1e-6 <= smooth.min() <= smooth.max() <= (problem.bounds[1] or 9) + 1e-6
    )


def test_a_solved_physics_is_fitted_from_coarse_to_fine(monkeypatch):
    sheet = Impedance((64, 64), current_patterns("trigonometric", 6, 16), difference=True)
    truth = np.where(np.hypot(*(np.indices(sheet.shape) - 24.0)) < 10, 0.4, 1.0)
    problem, sides, solve = measured(truth, sheet), [], Impedance._linearise

    def counted(operator, field):
        sides.append(len(field))
        return solve(operator, field)

    monkeypatch.setattr(Impedance, "_linearise", counted)
    smooth = reconstruct(problem)
    assert sides.count(32) > sides.count(64)
    assert np.std(sheet(smooth) - problem.data) < 1.1 * problem.noise
