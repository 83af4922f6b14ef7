import numpy as np
import pytest
from scipy.spatial import distance

from napari_edgerefine import InputError, metrics


@pytest.mark.parametrize("seed", range(3))
def test_scores_match_scipy_and_numpy(seed):
    mask, truth = np.random.default_rng(seed).random((2, 400)) < 0.4
    assert metrics.iou(mask, truth) == pytest.approx(1 - distance.jaccard(mask, truth))
    assert metrics.dice(mask, truth) == pytest.approx(1 - distance.dice(mask, truth))
    assert metrics.mcc(mask, truth) == pytest.approx(np.corrcoef(mask, truth)[0, 1])


def test_empty_masks_agree_but_do_not_correlate():
    empty = np.zeros((3, 3))
    assert (metrics.iou(empty, empty), metrics.dice(empty, empty)) == (1, 1)
    assert metrics.mcc(empty, empty) == 0


def test_volume_matched_iou_ignores_contrast_and_shares_ties():
    ramp = np.arange(10.0)
    assert metrics.volume_matched_iou(1e-3 * ramp - 5, ramp > 5) == 1
    assert metrics.volume_matched_iou(ramp, (ramp > 3) & (ramp < 8)) == pytest.approx(1 / 3)
    assert metrics.volume_matched_iou(0 * ramp, ramp > 4) == pytest.approx(1 / 3)


def test_shapes_must_match():
    with pytest.raises(InputError, match="same grid"):
        metrics.iou(np.ones((3, 3)), np.ones(3))
