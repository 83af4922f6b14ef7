import numpy as np
import pytest
import torch
from scipy import ndimage

from napari_edgerefine.imaging.spectra import Spectra
from napari_edgerefine.imaging.widths import BlurFamily


def drawing(shape):
    noise = np.random.default_rng(0).normal(size=shape)
    return (ndimage.gaussian_filter(noise, 3) > 0).astype(np.float32)


def fitted(image, crisp, start, psf=None):
    spectra = Spectra(image.shape, (1.0,) * image.ndim, torch.device("cpu"))
    seen, drawn = (spectra.analyse(torch.from_numpy(each)) for each in (image, crisp))
    return BlurFamily(spectra, psf).fit(seen * drawn, drawn, start)


@pytest.mark.parametrize("start", [0.6, 5.0])
def test_each_axis_gets_its_own_width_from_any_start(start):
    crisp, widths = drawing((30, 40, 36)), (2.4, 1.0, 1.4)
    image = 7 * ndimage.gaussian_filter(crisp, widths) + 3
    assert fitted(image, crisp, (start,) * 3) == pytest.approx(widths, rel=0.05)


def test_a_psf_of_another_shape_is_stretched():
    def cusp(scale):
        kernel = np.exp(-np.hypot(*np.ogrid[-20:21, -20:21]) / scale)
        return kernel / kernel.sum()

    crisp = drawing((96, 96))
    image, start = ndimage.convolve(crisp, cusp(1.5)), (1.2, 1.2)
    wide, right = (fitted(image, crisp, start, cusp(scale)) for scale in (2.0, 1.5))
    assert wide == pytest.approx(right, rel=0.1)
    assert right == pytest.approx((1.5 * 0.589,) * 2, rel=0.15)


def test_the_spectrum_of_white_noise_is_its_variance():
    noise = 3 * torch.randn(200, 150, generator=torch.Generator().manual_seed(0))
    spectra = Spectra(noise.shape, (1.0, 1.0), noise.device)
    assert spectra.power(spectra.analyse(noise))[-12:] == pytest.approx(9, rel=0.15)
