import numpy as np
import pytest
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from napari_edgerefine import InputError, metrics

TRUTH = np.pad(np.ones((20, 20)), 14)
SOFT = ndimage.gaussian_filter(TRUTH, 3)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1e9, 1e12)])
def test_scores_match_scikit_image_at_any_scale(scale, offset):
    pair = scale * SOFT + offset, scale * TRUTH + offset
    assert metrics.psnr(*pair) == pytest.approx(peak_signal_noise_ratio(TRUTH, SOFT, data_range=1))
    expected = structural_similarity(SOFT, TRUTH, data_range=1)
    assert metrics.ssim(*pair) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("slices", [1, 2, 4, 5])
def test_thin_stacks_can_be_scored(slices):
    stack = np.stack([TRUTH] * slices)
    assert metrics.ssim(stack, stack) == pytest.approx(1)
    assert metrics.edge_f1(stack, stack) == 1


def test_edges_may_be_one_voxel_off_and_must_be_steep():
    step = np.tile(np.arange(20) >= 10, (6, 1))
    assert [metrics.edge_f1(np.roll(step, n, 1) & step, step) for n in (1, 2, 3)] == [1, 0.5, 0]
    assert metrics.edge_f1(SOFT, TRUTH) == 0


def test_constant_truth_is_refused():
    with pytest.raises(InputError, match="constant"):
        metrics.psnr(SOFT, np.ones_like(SOFT))
