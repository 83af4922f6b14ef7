import numpy as np
import pytest
from scipy import signal, special

from napari_edgerefine import InputError
from napari_edgerefine.operators import confocal_psf, widefield_psf

LENS = {"na": 0.2, "wavelength": 0.5, "index": 1.33}


def airy(radii, wavelength=0.5):
    phase = np.maximum(2 * np.pi * LENS["na"] / wavelength * np.abs(radii), 1e-9)
    return (2 * special.j1(phase) / phase) ** 2


def radii(size, pixel):
    return pixel * np.hypot(*(np.indices((size, size)) - size // 2))


def test_low_aperture_focus_is_the_airy_pattern():
    psf = widefield_psf((81, 81), 0.1, **LENS)
    np.testing.assert_allclose(psf / psf.max(), airy(radii(81, 0.1)), atol=4e-3)
    assert psf.sum() == pytest.approx(1)


def test_low_aperture_axis_is_a_squared_sinc():
    line = widefield_psf((60, 3, 3), (2, 0.05, 0.05), **LENS)[:, 1, 1]
    depths = 2.0 * (np.arange(60) - 30)
    expected = np.sinc(depths * LENS["na"] ** 2 / (2 * LENS["index"] * 0.5)) ** 2
    np.testing.assert_allclose(line / line.max(), expected, atol=8e-3)


def test_every_plane_of_a_high_aperture_psf_holds_the_same_light():
    planes = widefield_psf((7, 161, 161), (0.2, 0.1, 0.1), na=1.3, wavelength=0.5, index=1.515)
    np.testing.assert_allclose(planes.sum(axis=(1, 2)), 1 / 7, rtol=0.01)


def test_large_pixels_average_the_pattern():
    fine = airy(radii(9 * 15, 0.1)).reshape(9, 15, 9, 15).sum(axis=(1, 3))
    np.testing.assert_allclose(widefield_psf((9, 9), 1.5, **LENS), fine / fine.sum(), atol=3e-3)


@pytest.mark.parametrize("pinhole", [0, 1, 2.5])
def test_confocal_is_excitation_times_emission_through_the_pinhole(pinhole):
    psf = confocal_psf((81, 81), 0.1, excitation=0.4, pinhole=pinhole, **LENS)
    opening = radii(81, 0.1) <= pinhole * 0.61 * 0.5 / LENS["na"]
    passed = signal.fftconvolve(airy(radii(161, 0.1)), opening, "valid")
    expected = airy(radii(81, 0.1), 0.4) * passed
    np.testing.assert_allclose(psf / psf.max(), expected / expected.max(), atol=8e-3)


def test_impossible_optics_and_mixed_units_are_named():
    with pytest.raises(InputError, match="NA below"):
        widefield_psf((9, 9), 0.1, na=1.4, wavelength=0.5, index=1.33)
    with pytest.raises(InputError, match="same unit"):
        widefield_psf((65, 65), 130, **LENS)
