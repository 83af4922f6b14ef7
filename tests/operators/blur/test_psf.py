import numpy as np
import pytest
import tifffile
from scipy import ndimage

from napari_edgerefine.operators import Blur

FIELD = ndimage.gaussian_filter(np.random.default_rng(0).random((40, 44)), 0.7)
EXPECTED = ndimage.gaussian_filter(FIELD, (2, 1.5), truncate=6)


def bell(shape=(25, 25), shift=(0, 0), sigma=(2, 1.5)):
    axes = zip(shape, shift, sigma, strict=True)
    return np.outer(*(np.exp(-0.5 * ((np.arange(n) - n // 2 - d) / s) ** 2) for n, d, s in axes))


def centroid(psf):
    return np.subtract(ndimage.center_of_mass(psf), np.array(psf.shape) // 2)


@pytest.mark.parametrize(
    ("psf", "note"),
    [
        (bell((24, 26)), "scaled"),
        (bell((24, 26), (-0.5, -0.5)), "recentred"),
        (1e-9 * bell(), "scaled"),
        ((40_000 * bell()).round().astype(">u2"), "scaled"),
        (900 * bell() + 100, "background of 100"),
        (bell((31, 31), (4, -3)), r"lay (4, -3)"),
        (bell(shift=(0.3, -0.2)), "lay (0.3, -0.2)"),
        (500 * bell((32, 32), (2.4, -1.3)) + 210, "recentred"),
        (np.fft.ifftshift(bell()), "corner"),
        (np.fft.ifftshift(bell((40, 44))), "corner"),
        (bell((101, 128))[None], "scaled"),
    ],
)
def test_awkward_psf_blurs_like_the_clean_one_and_says_what_was_done(psf, note):
    original = psf.copy()
    blur = Blur(FIELD.shape, psf)
    np.testing.assert_allclose(blur(FIELD), EXPECTED, atol=3e-4)
    assert note in " ".join(blur.notes)
    assert np.array_equal(psf, original)


@pytest.mark.parametrize("seed", range(4))
def test_noise_on_the_background_adds_no_halo(seed):
    counts = np.random.default_rng(seed).poisson(3000 * bell((64, 64), (3.3, -0.4)) + 100)
    blur = Blur(FIELD.shape, counts)
    assert max(blur.psf.shape) < 25
    assert centroid(blur.psf) == pytest.approx((0, 0), abs=0.06)
    np.testing.assert_allclose(blur(FIELD), EXPECTED, atol=4e-3)


Y, X = np.mgrid[-10:11, -10:11]
CLEAN = {
    "cut short": bell((9, 9), sigma=(3, 3)),
    "barely falling": bell((11, 11), sigma=(9, 9)),
    "long tails": 1 / (1 + (X**2 + Y**2) / 4),
    "box": np.ones((9, 9)),
    "disc": 1.0 * (np.hypot(X, Y) < 6),
    "ring": np.exp(-((np.hypot(X, Y) - 5) ** 2)),
    "streak": np.eye(9),
    "skewed": np.exp(-(Y**2) / 4 - X**2 / np.where(X > 0, 8, 4)),
    "sharp and skewed": np.exp(-(Y**2) - X**2 / np.where(X > 0, 2, 0.6)),
    "with a ghost": bell((21, 21)) + 0.3 * bell((21, 21), (2, 4)),
    "one-sided": np.exp(-X / 2.0) * (X >= 0) * (Y == 0),
}


@pytest.mark.parametrize("name", CLEAN)
def test_clean_centred_psf_is_only_normalised(name):
    psf = CLEAN[name] / CLEAN[name].sum()
    blur = Blur(FIELD.shape, psf)
    assert blur.notes == ()
    np.testing.assert_allclose(blur(FIELD), ndimage.convolve(FIELD, psf), atol=2e-6)


@pytest.mark.parametrize("size", [0.05, 0.07, 0.13])
def test_psf_of_another_voxel_size_is_resampled(size):
    psf = bell((61, 61), sigma=(0.2 / size, 0.15 / size))
    blur = Blur(FIELD.shape, psf, spacing=0.1, psf_spacing=size)
    np.testing.assert_allclose(blur(FIELD), EXPECTED, atol=1e-3)
    assert "resampled" in " ".join(blur.notes)


def test_psf_larger_than_the_image_loses_no_intensity():
    blur = Blur((6, 7), CLEAN["long tails"])
    np.testing.assert_allclose(blur(np.ones((6, 7))), 1, atol=1e-6)
    assert "larger than the image" in " ".join(blur.notes)


def test_plane_psf_blurs_each_slice():
    stack = np.stack([FIELD, 0 * FIELD])
    np.testing.assert_allclose(Blur(stack.shape, bell())(stack), [EXPECTED, 0 * FIELD], atol=1e-5)


def test_width_ignores_a_faint_halo():
    psf = bell((81, 81)) + 0.01 * bell((81, 81), sigma=(15, 15))
    assert Blur((99, 99), psf).width == pytest.approx((2, 1.5), rel=0.02)


def test_measured_bead_is_cleaned_and_centred(shared):
    blur = Blur((64, 64, 64), tifffile.imread(shared / "data/measured_psf/psf.tif"))
    assert "background of 14" in " ".join(blur.notes)
    assert centroid(blur.psf * (blur.psf > 0.3 * blur.psf.max())) == pytest.approx([0] * 3, abs=0.2)


def test_widefield_haze_is_not_taken_for_background(shared):
    blur = Blur((64, 64, 64), tifffile.imread(shared / "data/bead/kernel.tif"))
    assert "background" not in " ".join(blur.notes)
    assert centroid(blur.psf * (blur.psf > 0.1 * blur.psf.max())) == pytest.approx([0] * 3, abs=0.2)
