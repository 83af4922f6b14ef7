import numpy as np
import pytest

from benchmarks import scenes
from benchmarks.robustness import average_precision, scores
from napari_edgerefine import Acceptance, InputError, TVSharpen, refine
from napari_edgerefine.robustness import robustness


def test_good_data_pin_everything_down(blurred_scene):
    problem, smooth, _ = blurred_scene("polygons", noise=0.005)
    result = robustness(problem, smooth, count=4)
    assert (result.agreement == 1).mean() > 0.99
    np.testing.assert_array_equal(result.betti, [[4, 0]] * 4)
    np.testing.assert_array_equal(result.survival, [1] * 4)
    assert result.objects.max() == 4


def test_low_agreement_marks_wrong_voxels_better_than_distance_does():
    wrong, by_agreement, by_distance = scores(scenes.ct_case("blobs", (64, 64), 16, 40), count=8)
    assert wrong > 0.005
    assert by_agreement > by_distance


def test_average_precision_by_hand():
    found = average_precision(np.array([3, 2, 2, 1]), np.array([True, False, True, False]))
    assert found == pytest.approx((1 + 2 / 3) / 2)


def test_one_run_is_refused(blurred_scene):
    with pytest.raises(InputError, match="at least 2 runs"):
        robustness(*blurred_scene()[:2], count=1)


def test_the_runs_follow_the_fit_tolerance(blurred_scene):
    problem, smooth, _ = blurred_scene()
    method, loose = TVSharpen(), Acceptance(3.0, held_out=False)
    labels = robustness(problem, smooth, method, count=2, strength=0, acceptance=loose).labels
    np.testing.assert_array_equal(labels, refine(problem, smooth, method, acceptance=loose).labels)
    assert (labels != robustness(problem, smooth, method, count=2, strength=0).labels).any()


def test_the_runs_on_a_short_arc_stay_near_an_object_that_it_fixes():
    case = scenes.ct_case("pores", (96, 96), 20, 60, seed=100, size=20)
    labels = robustness(case.problem(), case.smooth, count=2).labels
    assert np.mean((labels > 0) != (case.truth > 0.5)) < 0.05
