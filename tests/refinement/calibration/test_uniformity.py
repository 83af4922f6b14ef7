"""Scans whose phases are counted, and found uniform or not."""

import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine import LevelSet, Problem, Settings, operators, reconstruct, refine, samples
from napari_edgerefine.metrics import mcc
from napari_edgerefine.progress import finish
from napari_edgerefine.refinement.calibration.glance import Glance
from napari_edgerefine.samples.balls import Ball, cone_views, voxelised
from napari_edgerefine.settings import Inputs
from napari_edgerefine.tiling.options import Tiling
from napari_edgerefine.tiling.run import tiled_steps

SIDE = 96
PLACES = [(-22, -20), (-20, 22), (22, 21), (21, -22), (0, 0)]
SCAN = operators.ParallelBeam((SIDE, SIDE), np.arange(60) * 3.0)


def rods(values):
    return [Ball(*place, 0, 11, value) for place, value in zip(PLACES, values, strict=True)]


def scanned(balls, scan=SCAN):
    views = cone_views(balls, scan.angles_deg, (1, SIDE), 1e6)[:, 0]
    return Problem(views + np.random.default_rng(0).normal(0, 0.2, views.shape), scan)


def varies(outcome):
    return outcome.report.context.calibration.varying


def test_unequal_rods_keep_their_values_and_their_size():
    balls = rods([0.5, 0.65, 0.8, 1.0, 1.3])
    problem = scanned(balls)
    outcome = refine(problem, reconstruct(problem))
    assert varies(outcome)
    assert outcome.accepted
    assert "not uniform" in outcome.report.to_markdown()
    assert mcc(outcome.labels > 0, voxelised(rods([1] * 5), (1, SIDE, SIDE))[0] > 0.5) > 0.985
    assert np.abs(outcome.candidate - voxelised(balls, (1, SIDE, SIDE))[0]).mean() < 0.01
    fixed = refine(problem, outcome.smooth, LevelSet(fixed_phases=(0,), steps=5))
    assert not varies(fixed)


def test_slabs_share_the_choice_and_an_empty_one_stays_empty(tmp_path):
    stack = np.stack([scanned(rods([0.5, 0.65, 0.8, 1.0, 1.3])).data] * 8, 1)
    stack[:, 4:] = np.random.default_rng(1).normal(0, 0.2, stack[:, 4:].shape)
    physics = operators.ParallelPhysics(centre=47.5, roll=0, size=SIDE, values="attenuation")
    tiled = finish(tiled_steps(Settings(physics=physics), Inputs(stack), tmp_path, Tiling((4,))))
    labels = tiled.labels.compute()
    assert varies(tiled)
    assert mcc(labels[1] > 0, voxelised(rods([1] * 5), (1, SIDE, SIDE))[0] > 0.5) > 0.97
    assert not labels[5:].any()


def test_streaks_of_few_views_are_no_texture():
    problem = scanned(rods([1] * 5), operators.ParallelBeam((SIDE, SIDE), np.arange(6) * 30.0))
    assert not varies(refine(problem, reconstruct(problem)))


def test_the_smeared_rim_of_a_wide_sample_is_no_phase():
    balls = [Ball(0, 0, 0, 54, 1.0), Ball(15, 9, 0, 10, -1.0), Ball(-14, -12, 0, 7, -1.0)]
    problem = scanned(balls, operators.ParallelBeam((124, 124), np.arange(90) * 2.0, bins=SIDE))
    outcome = refine(problem, reconstruct(problem), levels="auto")
    assert outcome.report.phase_values == pytest.approx((0, 1), abs=0.03)


def test_a_gradual_object_is_no_textured_one():
    radius = np.hypot(*np.indices((SIDE, SIDE)) - 47.5)
    field = samples.scene("gradual", (SIDE, SIDE), 1, size=12).truth * (1 - radius / 46).clip(0)
    problem = Problem(samples.noisy(SCAN(field), 0.01, 0)[0], SCAN)
    outcome = refine(problem, reconstruct(problem))
    assert not varies(outcome)
    assert not outcome.accepted


def test_phases_are_counted_in_a_small_object_with_a_dense_part():
    field = np.zeros((400, 400), np.float32)
    field[150:230, 150:230], field[230:250, 150:230], field[250:266, 150:230] = 1, 5, 7
    noise = np.random.default_rng(0).normal(0, 0.05, field.shape)
    found = Glance(ndimage.gaussian_filter(field + noise, 1), (1.0, 1.0)).plateaus
    assert found.values == pytest.approx((0, 1, 5, 7), abs=0.15)


@pytest.mark.parametrize(("grains", "lowest"), [(0.0, 0.0), (1.0, None)])
def test_the_inside_of_a_sample_has_no_lower_bound(grains, lowest):
    random, angles = np.random.default_rng(0), np.arange(180.0)
    field = grains * ndimage.gaussian_filter(random.standard_normal((256, 256)), 1.5)
    field[np.hypot(*np.indices(field.shape) - 127.5) < 30] += 1
    views = operators.ParallelBeam(field.shape, angles, bins=160)(field) + 30
    views += random.normal(0, 0.3, views.shape)
    problem = Settings(physics=operators.ParallelPhysics()).problem(operators.Setting(views))
    assert problem.bounds[0] == lowest
    assert problem.operator.shows_background(problem.data, None) == (lowest is not None)
