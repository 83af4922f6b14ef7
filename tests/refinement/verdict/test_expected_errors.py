"""Results that fit their data, and whose sizes or places the data do not fix."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.verdict_cases import make_case
from napari_edgerefine import (
    Acceptance,
    Problem,
    operators,
    reconstruct,
    refine,
    refine_image,
    samples,
)
from napari_edgerefine.refinement.report.report import conclude
from napari_edgerefine.refinement.verdict.rules import Rule, objections

SHAPE = (64, 64)


def failed(report):
    return {check.name for check in objections(report.checks)}


def scanned(kind, offset=0.0, noise=0.01, size=12):
    scene, angles = samples.scene(kind, SHAPE, size=size, cylinder=True), np.arange(30) * 4.0
    data, _ = samples.noisy(samples.projected(scene, angles), noise)
    problem = Problem(data, operators.ParallelBeam(SHAPE, angles, centre=31.5 + offset))
    return refine(problem, reconstruct(problem)).report


@pytest.mark.parametrize(("sigma", "accepted"), [(1.0, True), (2.5, False)])
def test_walls_are_measured_only_if_thicker_than_the_blur(sigma, accepted):
    data, _ = samples.noisy(samples.blurred(samples.scene("walls", SHAPE), sigma), 0.01)
    problem = Problem(data, operators.Blur.gaussian(SHAPE, sigma))
    report = refine(problem, reconstruct(problem)).report
    assert failed(report) == (set() if accepted else {Rule.RESOLVED})
    assert accepted or "higher resolution" in report.advice[0]


def test_walls_that_too_narrow_a_blur_has_doubled_are_refused():
    problem, scene, _ = make_case("wrong PSF width", 4008)
    outcome = refine(problem, reconstruct(problem))
    assert outcome.shares[1].sum() > 1.5 * scene.truth.sum()
    assert failed(outcome.report) == {Rule.WIDER}


def test_a_wrong_centre_is_measured_and_refuses_only_fine_structure():
    coarse, fine = scanned("polygons", 1.0, size=20), scanned("walls", 1.0)
    assert coarse.evidence.centring.offset == pytest.approx(1.0, abs=0.3)
    assert coarse.accepted
    assert Rule.MISPLACED in failed(fine)
    assert coarse.remedy.changes == fine.remedy.changes == {"physics.centre": None}


def test_noise_refuses_fine_structure():
    quiet, noisy = scanned("walls"), scanned("walls", noise=0.1)
    assert (quiet.accepted, quiet.advice) == (True, ())
    assert Rule.MISPLACED in failed(noisy)
    assert "too noisy" in noisy.advice[0]


def test_a_phase_too_many_is_reported_as_empty():
    problem, _, phases = make_case("too many phases", 2010)
    report = refine(problem, reconstruct(problem), levels=phases).report
    assert report.verdict.startswith("Accepted: 2 phases")
    assert "is empty" in report.verdict
    assert report.remedy.changes["levels"] == 2
    three_shown = replace(report.context, plateaus=(0.0, 0.5, 1.0))
    assert Rule.EMPTY in failed(conclude(report.evidence, three_shown, Acceptance()))


@pytest.mark.parametrize(("shift", "accepted"), [(0, True), (4, False)])
def test_labels_that_all_lie_to_one_side_are_refused(shift, accepted):
    y, x = np.indices((128, 128)) % 32
    discs = np.hypot(y - 14, x - 14) < 10
    image = ndimage.gaussian_filter(1.0 * discs, 1.5)
    image += np.random.default_rng(0).normal(0, 0.05, discs.shape)
    report = refine_image(image, labels=np.roll(discs, shift, 1)).report
    assert failed(report) == (set() if accepted else {Rule.ALIGNED})
