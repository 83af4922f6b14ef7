import numpy as np
import pytest
import torch
from scipy import ndimage, signal

from napari_edgerefine import InputError
from napari_edgerefine.operators import Blur
from napari_edgerefine.operators.blur import convolution

MODES = {"reflect": "symmetric", "zero": "constant"}


def convolved(field, psf, boundary):
    padding = [(taps - 1 - taps // 2, taps // 2) for taps in psf.shape]
    return signal.convolve(np.pad(field, padding, MODES[boundary]), psf / psf.sum(), "valid")


def random_psf(random, shape, kind):
    if kind == "separable":
        return np.prod(np.meshgrid(*map(random.random, shape), indexing="ij"), axis=0)
    psf = random.random(shape)
    for axis in range(psf.ndim) if kind == "even" else ():
        psf = psf + np.flip(psf, axis)
    return psf


@pytest.mark.parametrize("kind", ["separable", "even", "general"])
@pytest.mark.parametrize("boundary", MODES)
def test_any_kernel_on_any_shape_is_a_true_convolution_with_an_exact_adjoint(kind, boundary):
    random = np.random.default_rng(0)
    for trial in range(16):
        ndim = 2 + trial % 2
        shape = random.integers(1, 70 if ndim == 2 else 12, ndim)
        taps = random.integers(1, 40 if ndim == 2 else 16, ndim) | (kind == "even")
        psf, field, data = random_psf(random, taps, kind), *random.random((2, *shape))
        blur = Blur(shape, psf, boundary, repair=False)
        expected = convolved(field, psf, boundary)
        np.testing.assert_allclose(blur(field), expected, atol=3e-6)
        returned = blur.adjoint(torch.tensor(data, dtype=torch.float32)).numpy()
        assert np.vdot(returned, field) == pytest.approx(np.vdot(data, expected), rel=1e-5)


@pytest.mark.parametrize("taps", [(3, 3), (5, 7), (6, 4), (11, 12), (5, 6, 7)])
@pytest.mark.parametrize(("boundary", "mode"), [("reflect", "reflect"), ("zero", "constant")])
def test_lopsided_psf_that_peaks_in_the_middle_matches_scipy(taps, boundary, mode):
    random = np.random.default_rng(1)
    for _ in range(8):
        psf, field = random.random(taps), random.random((17, 20, 23)[: len(taps)])
        psf[tuple(size // 2 for size in taps)] = 3
        expected = ndimage.convolve(field, psf / psf.sum(), mode=mode)
        np.testing.assert_allclose(Blur(field.shape, psf, boundary)(field), expected, atol=2e-6)


def test_gaussian_width_is_physical():
    field = np.random.default_rng(0).random((20, 40, 45))
    blur = Blur.gaussian(field.shape, (0.6, 0.2, 0), spacing=(0.5, 0.1, 0.1))
    np.testing.assert_allclose(blur(field), ndimage.gaussian_filter(field, (1.2, 2, 0)), atol=2e-6)
    assert blur.width == pytest.approx((1.2, 2, 0))
    assert blur.spacing == (0.5, 0.1, 0.1)


@pytest.mark.parametrize(
    ("kind", "engine"),
    [
        ("separable", convolution.Separable),
        ("even", convolution.Cosine),
        ("general", convolution.Fourier),
    ],
)
def test_structure_is_found_in_a_float32_kernel(kind, engine):
    psf = random_psf(np.random.default_rng(0), (9, 9, 9), kind)
    kernel = (psf / psf.sum()).astype(np.float32).astype(float)
    plan = convolution.plan(kernel / kernel.sum(), (16,) * 3, (16,) * 3, ((True, True),) * 3)
    assert isinstance(plan, engine)


def test_chunked_transforms_give_the_same_result(monkeypatch):
    monkeypatch.setattr(convolution, "_CACHED", 1000)
    random = np.random.default_rng(0)
    psf, field = random.random((5, 5, 5)), random.random((10, 12, 30))
    found = Blur(field.shape, psf, repair=False)(field)
    np.testing.assert_allclose(found, convolved(field, psf, "reflect"), atol=2e-6)


@pytest.mark.parametrize("kind", ["separable", "general"])
def test_a_cut_face_is_mirrored_and_an_outer_one_stays_dark(kind):
    random = np.random.default_rng(0)
    psf, field = random_psf(random, (9, 9), kind), random.random((30, 30))
    part, _ = Blur(field.shape, psf, "zero", repair=False).cropped((slice(0, 12), slice(0, 30)))
    mirrored = np.concatenate([field[:12], field[11::-1]])
    np.testing.assert_allclose(part(field[:12]), convolved(mirrored, psf, "zero")[:12], atol=2e-6)


def test_held_out_blocks_are_as_wide_as_the_blur():
    hidden = Blur.gaussian((180, 180), (4, 2)).held_out()
    assert hidden.mean() == pytest.approx(1 / 9)
    blocks = hidden.reshape(18, 10, 36, 5)
    assert np.array_equal(blocks.all(axis=(1, 3)), blocks.any(axis=(1, 3)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Blur((8, 8), np.zeros((3, 3))), "positive"),
        (lambda: Blur((8, 8), np.full((3, 3), np.nan)), "NaN"),
        (lambda: Blur((8, 8), np.ones((3, 3, 3))), "2 axes"),
        (lambda: Blur((8, 8), np.ones((3, 3)), "wrap"), "reflect"),
        (lambda: Blur((8, 8), np.ones((3, 3)), spacing=0.1, psf_spacing=100), "same unit"),
        (lambda: Blur.gaussian((8, 8), -1), "zero or above"),
        (lambda: Blur.gaussian((8, 8), (1, 1, 1)), "each of 2 axes"),
        (lambda: Blur.gaussian((8, 8), 200, spacing=0.1), "unit"),
        (lambda: Blur.gaussian((512, 512, 512), 200), "would span"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_large_image_matches_scipy():
    field = np.random.default_rng(0).random((2048, 2049), dtype=np.float32)
    error = Blur.gaussian(field.shape, 1)(field) - ndimage.gaussian_filter(field, 1)
    assert np.abs(error).max() < 2e-6
