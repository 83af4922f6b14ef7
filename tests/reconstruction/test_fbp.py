import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine import InputError, Problem, reconstruct, samples
from napari_edgerefine.operators import Blur, FanBeam, ParallelBeam

TRUTH = ndimage.gaussian_filter(np.pad(samples.scene("pores", (56, 56), cylinder=True).truth, 4), 2)
FAN = {"pixel": 0.5, "bins": 130, "pitch": 0.7, "source_origin": 45, "source_detector": 80}
UNEVEN = np.concatenate([np.arange(0, 60, 0.5), np.arange(60, 180, 2.5)])
SCANS = {
    "half turn": ParallelBeam((64, 64), np.arange(90) * 2, bins=96),
    "scaled and off centre": ParallelBeam((64, 64), np.arange(90) * 2, 0.3, 150, 0.2, 70.4),
    "uneven, descending": ParallelBeam((64, 64), UNEVEN[::-1], bins=96),
    "over a full turn": ParallelBeam((64, 64), np.arange(0, 450, 2), bins=96),
    "fan": FanBeam((64, 64), np.arange(120) * 3, **FAN),
    "fan, short scan": FanBeam((64, 64), 250 + np.arange(0, 240, 2), **FAN),
}


@pytest.mark.parametrize("name", SCANS)
def test_complete_scan_is_inverted_in_the_fields_units(name):
    found = reconstruct(Problem(SCANS[name](TRUTH), SCANS[name]), "fbp")
    assert np.sqrt(np.mean((found - TRUTH) ** 2)) < 0.02
    assert found[TRUTH > 0.5].mean() == pytest.approx(TRUTH[TRUTH > 0.5].mean(), rel=0.02)


def test_masked_views_and_dead_bins_leave_no_trace_in_a_stack():
    stack = 1e-9 * np.stack([TRUTH, TRUTH.T])
    scan = ParallelBeam(stack.shape, np.arange(120) * 1.5, bins=96)
    data, mask = scan(stack), np.ones(scan.data_shape, bool)
    data[::3], mask[::3], data[:, 1, 30] = 7, False, np.nan
    found = reconstruct(Problem(data, scan, mask=mask), "fbp")
    assert np.sqrt(np.mean((found - stack) ** 2)) < 0.02e-9


def test_other_physics_is_refused():
    with pytest.raises(InputError, match="needs projections"):
        reconstruct(Problem(TRUTH, Blur.gaussian(TRUTH.shape, 1)), "fbp")
