import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine import Problem, reconstruct, refine
from napari_edgerefine.metrics import mcc
from napari_edgerefine.operators import ParallelBeam
from napari_edgerefine.samples.balls import Ball, cone_views, voxelised

ANGLES = np.arange(90) * 2.0
PLATE = [Ball(2, -1, 0, 25, 0.02), Ball(10, 6, 0, 6, -0.02), Ball(-9, -8, 0, 4, -0.02)]
TUBE = [Ball(0, 0, 0, 25, 0.02), Ball(0, 0, 0, 18, -0.02)]


def refined(discs, spoil, noise=None):
    views = spoil(cone_views(discs, ANGLES, (1, 64), 1e6)[:, 0])
    views = views + np.random.default_rng(0).normal(0, noise or 0.01, views.shape)
    problem = Problem(views, ParallelBeam((64, 64), ANGLES), noise)
    outcome = refine(problem, reconstruct(problem))
    assert outcome.accepted
    assert mcc(outcome.labels > 0, voxelised(discs, (1, 64, 64))[0] > 0.01) > 0.98
    return outcome.report.to_markdown()


@pytest.mark.parametrize("discs", [PLATE, TUBE])
def test_stripes_are_fitted_and_leave_no_ring(discs):
    offsets = np.random.default_rng(1).normal(0, 0.02, 64)
    offsets[[18, 41]] = 0.4, -0.3
    assert "Rings were fitted" in refined(discs, lambda views: views + offsets)


def test_a_clean_scan_has_no_rings_and_may_be_finer_than_the_grid():
    report = refined(PLATE, lambda views: views, noise=1e-4)
    assert "Rings" not in report
    assert "grid's own error" in report


def test_a_soft_detector_is_reported():
    assert "softer than the model" in refined(PLATE, lambda v: ndimage.gaussian_filter1d(v, 0.7))


def test_a_lopsided_beam_on_a_full_turn_is_no_wrong_centre():
    angles, random = np.arange(90) * 4.0, np.random.default_rng(0)
    views = cone_views(PLATE, angles, (1, 64), 1e6)[:, 0] + random.normal(0, 0.01, (90, 64))
    views += random.normal(0, 0.02, 64) + np.linspace(-0.04, 0.04, 64)
    problem = Problem(views, ParallelBeam((64, 64), angles))
    outcome = refine(problem, reconstruct(problem))
    assert outcome.accepted
    assert outcome.report.evidence.centring.offset < 0.1
