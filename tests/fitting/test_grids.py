import numpy as np
import torch
from scipy import fft, ndimage

from napari_edgerefine.fitting.dct import DCT
from napari_edgerefine.fitting.grids import enlarge, shrink, slope, smoothed

VALUES = np.random.default_rng(0).random((7, 10, 13)).astype(np.float32)
TENSOR = torch.from_numpy(VALUES)


def test_slope_matches_numpy():
    expected = np.linalg.norm(np.gradient(VALUES, 2.0, 1.0, 0.5), axis=0)
    np.testing.assert_allclose(slope(TENSOR, (0.5, 1.0, 2.0)), expected, atol=1e-5)


def test_smoothing_matches_scipy():
    expected = VALUES
    for axis in range(3):
        expected = ndimage.convolve1d(expected, [0.25, 0.5, 0.25], axis)
    np.testing.assert_allclose(smoothed(TENSOR, 1), expected, atol=1e-6)


def test_a_ramp_survives_the_round_trip_on_an_odd_grid():
    ramp = torch.arange(13.0)[:, None] + 2 * torch.arange(11.0)
    back = enlarge(shrink(ramp, (2, 2)), (2, 2), (13, 11))
    torch.testing.assert_close(back[1:-2, 1:-2], ramp[1:-2, 1:-2])


def test_cosines_match_scipy():
    cosines = DCT(VALUES.shape, (1.0,) * 3, np.pi, TENSOR.device)
    modes = cosines.analyse(TENSOR[None])
    np.testing.assert_allclose(modes[0], fft.dctn(VALUES, norm="ortho"), atol=1e-4)
    np.testing.assert_allclose(cosines.synthesise(modes)[0], VALUES, atol=1e-5)
