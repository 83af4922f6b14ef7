import numpy as np
import pytest
import torch

from napari_edgerefine import (
    Acceptance,
    InputError,
    LevelSet,
    PhaseField,
    Problem,
    check_model,
    operators,
    reconstruct,
    refine,
    samples,
)
from napari_edgerefine.errors import DivergedError
from napari_edgerefine.metrics import psnr
from napari_edgerefine.refinement.run import refine_steps


def test_a_true_prior_is_accepted(blurred_scene):
    problem, smooth, truth = blurred_scene()
    outcome = refine(problem, smooth, truth=truth)
    assert outcome.accepted
    assert outcome.field is outcome.candidate
    assert (outcome.labels == (truth > 0.5))[truth != 0.5].mean() > 0.995
    assert outcome.report.fits["truth"].chi == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, ">f4", np.uint16])
def test_a_refusal_returns_the_input_bit_for_bit(blurred_scene, dtype):
    problem, smooth, _ = blurred_scene("gradual")
    given = (1000 * smooth).astype(dtype)
    outcome = refine(problem.replace(data=1000 * problem.data), given)
    assert not outcome.accepted
    assert (outcome.field.dtype, outcome.field.tobytes()) == (given.dtype, given.tobytes())
    assert not np.shares_memory(outcome.field, given)
    assert np.unique(outcome.labels).tolist() == [0, 1]


@pytest.mark.parametrize("options", [{}, {"method": PhaseField()}])
def test_further_checks_refuse_what_the_four_rules_let_through(blurred_scene, options):
    problem, smooth, truth = blurred_scene("gradual", (96, 96), noise=0.2, size=10)
    basic = refine(problem, smooth, acceptance=Acceptance(held_out=False), **options)
    assert basic.accepted
    assert psnr(basic.field, truth) < psnr(smooth, truth) - 2
    assert not refine(problem, smooth, **options).accepted


def test_held_out_data_outweigh_a_failed_fit_rule(scanned_scene):
    problem, smooth, truth = scanned_scene(noise=0.01)
    optimistic = problem.replace(noise=0.005 * problem.data.max())
    assert not refine(optimistic, smooth, acceptance=Acceptance(held_out=False)).accepted
    outcome = refine(optimistic, smooth)
    assert outcome.accepted
    assert "predict held-out measurements better" in outcome.report.verdict
    assert "outweighed by held-out data" in outcome.report.to_markdown()
    assert psnr(outcome.field, truth) > psnr(outcome.control, truth) + 3


def test_a_wrong_width_is_fitted_before_the_verdict(blurred_scene):
    problem, smooth, truth = blurred_scene(shape=(96, 96), noise=0.01)
    wrong = problem.replace(operator=operators.Blur.gaussian(problem.shape, 1.4))
    outcome = refine(wrong, reconstruct(wrong))
    assert outcome.accepted
    assert outcome.report.context.calibration.parameters["sigma"] == pytest.approx((2, 2), rel=0.03)
    assert "call for a blur of σ" in outcome.report.notes[0]
    assert psnr(outcome.field, truth) > psnr(refine(problem, smooth).field, truth) - 1


def test_a_far_too_narrow_width_is_refitted_and_named(blurred_scene):
    problem, _, _ = blurred_scene(shape=(96, 96), noise=0.01)
    wrong = problem.replace(operator=operators.Blur.gaussian(problem.shape, 1.2))
    report = refine(wrong, reconstruct(wrong)).report
    assert report.context.calibration.parameters["sigma"] == pytest.approx((2, 2), rel=0.03)
    assert any("not the (1.2, 1.2) given" in note for note in report.notes)


def test_a_refusal_points_to_a_fixed_value(blurred_scene):
    problem, smooth, _ = blurred_scene()
    report = refine(problem, smooth, LevelSet(fixed_phases=(1,)), levels=(None, 0.7)).report
    assert not report.accepted
    assert any("fixed value of phase 1" in step for step in report.advice)


def test_without_an_operator_the_verdict_says_so(blurred_scene):
    truth = blurred_scene()[2]
    image = truth + np.random.default_rng(0).normal(0, 0.15, truth.shape)
    outcome = refine(Problem(image), image)
    assert outcome.accepted
    assert "no physics was checked" in outcome.report.verdict
    assert psnr(outcome.field, truth) > psnr(image, truth) + 8


def test_masked_entries_have_no_say(blurred_scene):
    problem, smooth, _ = blurred_scene()
    mask = np.random.default_rng(0).random(problem.shape) > 0.2
    first, second = (
        refine(problem.replace(data=np.where(mask, problem.data, junk), mask=mask), smooth)
        for junk in (1e3, np.nan)
    )
    assert first.accepted
    np.testing.assert_allclose(first.candidate, second.candidate, atol=1e-3)


def test_noise_per_entry_is_whitened(blurred_scene):
    problem, _, truth = blurred_scene()
    sigma = np.geomspace(0.01, 0.3, 64)
    data = problem.operator(truth) + sigma * np.random.default_rng(0).normal(size=truth.shape)
    uneven = problem.replace(data=data, noise=sigma)
    report = refine(uneven, reconstruct(uneven), truth=truth).report
    residual = data - problem.operator(truth)
    assert report.fits["truth"].chi == pytest.approx(
        np.sqrt(np.mean((residual / sigma) ** 2)), 1e-4
    )
    assert report.fits["truth"].rmse == pytest.approx(np.sqrt(np.mean(residual**2)), 1e-4)
    assert report.accepted


def test_photon_counts_are_weighted_as_such():
    scene = samples.scene("polygons", (128, 128))
    counts = np.random.default_rng(0).poisson(2 + 300 * samples.blurred(scene, 2.0))
    problem = Problem(counts, operators.Blur.gaussian(counts.shape, 2.0))
    outcome = refine(problem, reconstruct(problem))
    assert outcome.accepted
    assert outcome.report.context.calibration.instrument.noise.slope == pytest.approx(1, rel=0.2)
    assert outcome.report.phase_values == pytest.approx((2, 302), rel=0.1)


def test_gain_and_offset_are_fitted_and_the_units_kept(blurred_scene):
    problem, smooth, _ = blurred_scene()
    outcome = refine(problem.replace(data=4000 * problem.data + 100), 255 * smooth)
    response = outcome.report.context.calibration.instrument.nuisances[0]
    assert (response.gain, response.offset) == pytest.approx((4000 / 255, 100), rel=0.1)
    assert outcome.report.phase_values == pytest.approx((0, 255), abs=5)
    assert outcome.accepted
    assert any("gain 15." in note for note in outcome.report.notes)


def test_beam_hardening_is_fitted_only_where_it_is_there(scanned_scene):
    problem, smooth, truth = scanned_scene("pores", views=40, noise=0.002)
    plain = refine(problem, smooth).report.context.calibration.instrument.nuisances[0]
    assert abs(plain.hardening) < 2e-4
    hardened = problem.replace(data=1 + problem.data - 0.004 * problem.data**2)
    outcome = refine(hardened, reconstruct(hardened))
    response = outcome.report.context.calibration.instrument.nuisances[0]
    value = outcome.report.phase_values[1]
    found = response.offset, response.gain * value, response.hardening * value**2
    assert found == pytest.approx((1, 1, -0.004), rel=0.15)
    assert (outcome.labels == (truth > 0.5))[truth != 0.5].mean() > 0.99


def test_check_model_tells_right_physics_from_wrong(blurred_scene):
    problem, _, truth = blurred_scene()
    right = check_model(problem, truth)
    np.testing.assert_allclose(right.predicted, problem.operator(truth), atol=1e-5)
    np.testing.assert_allclose(right.predicted + right.residual, problem.data, atol=1e-5)
    assert right.chi == pytest.approx(1, abs=0.05)
    wrong = problem.replace(operator=operators.Blur.gaussian(problem.shape, 4.0))
    assert check_model(wrong, truth).chi > 3


def test_progress_rises_and_previews_lie_on_the_grid(blurred_scene):
    problem, smooth, _ = blurred_scene(shape=(150, 141))
    fractions, shapes = [], set()
    for progress in refine_steps(problem, smooth, acceptance=Acceptance(always_hold_out=True)):
        fractions.append(progress.fraction)
        if progress.preview is not None:
            shapes.add(progress.preview().shape)
    assert (np.diff(fractions) > -1e-9).all()
    assert (fractions[0], fractions[-1], shapes) == (0, 1, {(150, 141)})


def test_a_run_is_repeatable_and_leaves_no_trace(blurred_scene):
    problem, smooth, _ = blurred_scene()
    before = smooth.copy(), problem.data.copy(), torch.get_rng_state().numpy()
    first, second = refine(problem, smooth), refine(problem, smooth)
    np.testing.assert_array_equal(first.candidate, second.candidate)
    for old, new in zip(before, (smooth, problem.data, torch.get_rng_state()), strict=True):
        np.testing.assert_array_equal(old, new)


def test_an_operator_that_turns_to_nan_is_reported(blurred_scene):
    problem, smooth, _ = blurred_scene()
    calls = iter(range(10**6))

    def failing(field):
        return problem.operator.forward(field) * (1 if next(calls) < 40 else torch.nan)

    with pytest.raises(DivergedError, match="NaN"):
        refine(problem.replace(operator=operators.Function(problem.shape, failing)), smooth)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda field: field[:-1], r"shape \(63, 64\)"),
        (lambda field: np.where(field > 0.9, np.nan, field), "smooth field holds .* NaN"),
        (np.ones_like, "constant"),
    ],
)
def test_a_bad_smooth_field_is_named(blurred_scene, spoil, cause):
    problem, smooth, _ = blurred_scene()
    with pytest.raises(InputError, match=cause):
        refine(problem, spoil(smooth))
