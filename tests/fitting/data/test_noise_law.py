import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine import samples
from napari_edgerefine.fitting.data.noise_law import estimate_noise


def signal(shape, blur=2.0):
    return ndimage.gaussian_filter(samples.scene("blobs", shape).truth.astype(float), blur)


@pytest.mark.parametrize("shape", [(128, 128), (24, 40, 40), (2, 97, 101)])
@pytest.mark.parametrize("sigma", [0.005, 0.1])
def test_gaussian_noise(shape, sigma):
    law = estimate_noise(signal(shape) + np.random.default_rng(0).normal(0, sigma, shape))
    assert law.sigma == pytest.approx(sigma, rel=0.05)
    assert law.slope == 0


def test_sharp_edges_are_not_noise():
    data = signal((200, 200), blur=0) + np.random.default_rng(0).normal(0, 0.01, (200, 200))
    assert estimate_noise(data).sigma == pytest.approx(0.01, rel=0.2)


def test_photon_counts_with_a_camera_gain():
    rate, gain = 5 + 400 * signal((256, 256)), 3.0
    counts = gain * np.random.default_rng(0).poisson(rate) + 100
    law = estimate_noise(counts)
    assert law.slope == pytest.approx(gain, rel=0.1)
    assert np.median(law.deviation(counts, None) / (gain * np.sqrt(rate))) == pytest.approx(
        1, abs=0.07
    )
    assert estimate_noise(counts, model="gaussian").slope == 0


def test_masked_entries_and_padding_are_ignored():
    data = signal((128, 128)) + np.random.default_rng(0).normal(0, 0.02, (128, 128))
    data[:, :70], data[:20, 70:] = 0, 1e6 * np.random.default_rng(1).random((20, 58))
    assert estimate_noise(data, data < 10).sigma == pytest.approx(0.02, rel=0.1)
