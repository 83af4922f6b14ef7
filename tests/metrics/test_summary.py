import numpy as np
import pytest

from napari_edgerefine import metrics

TRUTH = np.pad(np.ones((10, 10)), 10)


def test_perfect_field_has_perfect_scores():
    scores = metrics.score(TRUTH, TRUTH)
    assert scores.pop("psnr") == np.inf
    assert list(scores.values()) == pytest.approx([1] * 6)


@pytest.mark.parametrize("sign", [1, -1])
def test_overlap_is_that_of_the_minority_whether_bright_or_dark(sign):
    scores = metrics.score(sign * 0.7 * np.roll(TRUTH, 5, 0), sign * TRUTH)
    found = [scores[name] for name in ("iou", "dice", "volume_matched_iou")]
    assert found == pytest.approx([1 / 3, 1 / 2, 1 / 3])


def test_threshold_can_be_given():
    assert metrics.score(0.3 * TRUTH, TRUTH)["iou"] == 0
    assert metrics.score(0.3 * TRUTH, TRUTH, threshold=0.2)["iou"] == 1
