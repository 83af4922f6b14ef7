import numpy as np
import pytest

from napari_edgerefine.operators.xray.angles import Coverage


@pytest.mark.parametrize("start", [0, 140, -45, 700])
@pytest.mark.parametrize("sign", [1, -1])
def test_limited_arc_hides_both_of_its_ends(start, sign):
    hidden = Coverage(start + sign * np.arange(91.0)).held_out()
    assert np.flatnonzero(hidden).tolist() == [0, 1, 2, 3, 4, 86, 87, 88, 89, 90]


def test_sparse_scan_hides_an_eighth_of_its_views_far_apart():
    assert np.flatnonzero(Coverage(np.arange(16) * 11.25).held_out()).tolist() in ([3, 11], [4, 12])


def test_dense_scan_hides_runs_together_with_their_opposite_views():
    hidden = Coverage(np.arange(720) / 2).held_out()
    assert np.array_equal(hidden[:360], hidden[360:])
    assert 0.1 < hidden.mean() < 0.15
    assert np.count_nonzero(hidden[1:] & ~hidden[:-1]) * 10 == hidden.sum()


def test_views_share_the_half_turn_by_their_spacing():
    shares = Coverage(np.array([0, 20, 60, 120, 180.0])).shares()
    assert shares.tolist() == pytest.approx([20, 30, 50, 60, 20])


def test_missing_wedge_is_given_to_no_view():
    assert Coverage(np.arange(0, 60, 2.0)).shares() == pytest.approx([2] * 30)
