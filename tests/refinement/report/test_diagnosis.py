"""Each refusal names its cause, and its remedy leads to an accepted run."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine import LevelSet, load_run, refine_image, samples, save_run
from napari_edgerefine.pipeline import run_steps
from napari_edgerefine.progress import finish
from napari_edgerefine.robustness import robustness
from napari_edgerefine.settings import Inputs, Settings

BLUR = Settings(physics={"kind": "blur", "sigma": 2.0, "psf": "gaussian"})
ANGLES = np.arange(45) * 4.0


def run(settings, inputs):
    return finish(run_steps(settings, inputs))


def assert_mended(settings, inputs, cause):
    report = run(settings, inputs).outcome.report
    assert not report.accepted
    (advice,) = report.advice
    assert cause in advice
    if report.remedy.without:
        inputs = replace(inputs, **{report.remedy.without: None})
    assert run(settings.changed(report.remedy.changes), inputs).outcome.accepted


def scan(fine=lambda values: values, angles=ANGLES):
    scene = samples.scene("polygons", (64, 64), cylinder=True)
    scene = replace(scene, fine=fine(scene.fine).astype(np.float32))
    data, _ = samples.noisy(samples.projected(scene, angles), 0.01)
    return Inputs(data, attachments={"angles": angles})


def test_a_support_in_the_wrong_place(blurred_scene):
    problem, _, truth = blurred_scene()
    support = ndimage.binary_dilation(truth[::-1] > 0.5, iterations=2)
    assert_mended(BLUR, Inputs(problem.data, support=support), "support is in the wrong place")


def test_a_wrong_fixed_value(blurred_scene):
    settings = BLUR.replace(method=LevelSet(fixed_phases=(1,)), levels=(None, 0.7))
    assert_mended(settings, Inputs(blurred_scene()[0].data), "fixed value of phase 1")


def test_too_few_phases(blurred_scene):
    assert_mended(BLUR, Inputs(blurred_scene("nested", (96, 96))[0].data), "Use 3 phases")


def test_a_noise_level_given_too_low(blurred_scene):
    data = blurred_scene()[0].data
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 0.25, data.shape), 1.2)
    assert_mended(BLUR.replace(noise=0.02), Inputs(data + grain), "noise level that was given")


def test_a_wrong_rotation_centre():
    settings = Settings(physics={"kind": "parallel", "centre": 33.5, "size": 64})
    assert_mended(settings, scan(angles=ANGLES * 2 + np.arange(45) % 2), "rotation centre")


def test_a_phase_that_varies_is_freed_and_the_advice_is_not_repeated():
    uneven = scan(lambda fine: fine * np.linspace(0.75, 1.15, len(fine)))
    settings = Settings(physics={"kind": "parallel", "size": 64})
    assert_mended(settings, uneven, "inside phase 1")
    haze = scan(lambda fine: ndimage.gaussian_filter(fine, 16))
    report = run(settings.changed({"method.free_phases": [1]}), haze).outcome.report
    assert not report.accepted
    assert "free" not in report.advice[0]


@pytest.mark.parametrize("grain", [0, 1.5])
def test_noise_is_refused_in_words_that_fit_an_image(grain):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(100, 5, (64, 64)), grain)
    report = refine_image(noise).report
    assert not report.accepted
    assert "image" in report.advice[0]
    assert "rotation" not in report.to_markdown()


def test_a_refusal_leaves_the_thresholded_start_and_the_misfit(blurred_scene, tmp_path):
    data = blurred_scene("gradual")[0].data
    refused = run(BLUR, Inputs(data))
    outcome = load_run(save_run(tmp_path / "run", refused)).outcome
    assert (tmp_path / "run" / "threshold-NOT-REFINED.ome.tif").is_file()
    assert data[outcome.start_labels > 0].mean() > data[outcome.start_labels == 0].mean() + 0.15
    np.testing.assert_array_equal(outcome.misfit, refused.outcome.misfit)
    assert outcome.report == refused.outcome.report


def test_the_misfit_map_is_unit_noise_for_a_right_model(blurred_scene):
    assert 0.6 < run(BLUR, Inputs(blurred_scene()[0].data)).outcome.misfit.std() < 1.3


def test_objects_that_were_smoothed_away_are_counted():
    def dotted(fine):
        y, x = np.indices(fine.shape) * 64 / len(fine)
        dots = sum(np.hypot(y - 46, x - at) < 1.3 for at in (20, 28, 36, 44))
        return dots + (np.hypot(y - 24, x - 32) < 12)

    settings = Settings(physics={"kind": "parallel", "size": 64})
    assert run(settings, scan(dotted)).outcome.report.evidence.pieces.lost == (0, 0)
    report = run(settings.changed({"method.perimeter": 150}), scan(dotted)).outcome.report
    assert report.evidence.pieces.lost[0] >= 3
    assert report.remedy.changes == {"method.perimeter": "auto"}
    assert not report.accepted


@pytest.mark.parametrize("kind", ["blobs", "gradual"])
def test_the_robustness_map_carries_the_verdict(blurred_scene, kind):
    result = robustness(*blurred_scene(kind)[:2], count=2)
    assert result.accepted == (kind == "blobs") == result.verdict.startswith("Accepted")
