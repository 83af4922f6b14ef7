import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine.imaging.flaws import find_flaws

SHAPES = [(64, 80), (6, 48, 40)]


def light(shape, sigma=1.5):
    noise = np.random.default_rng(1).normal(size=shape)
    return ndimage.gaussian_filter(1.0 * (ndimage.gaussian_filter(noise, 4) > 0), sigma)


def noisy(shape):
    return light(shape) + np.random.default_rng(0).normal(0, 0.04, shape)


@pytest.mark.parametrize("shape", SHAPES)
def test_sound_images_have_none(shape):
    random = np.random.default_rng(0)
    sharp = light(shape, 0.6) + random.normal(0, 0.01, shape)
    counts = 1.0 * random.poisson(3 * light(shape) + 0.02)
    whole = (40 * noisy(shape)).round()
    for image in (noisy(shape), light(shape), sharp, counts, whole, noisy(shape).clip(0)):
        assert find_flaws(image, None).describe() == ()


@pytest.mark.parametrize("shape", SHAPES)
def test_hot_and_dead_pixels_and_lines(shape):
    image, bad = noisy(shape) + 2, np.zeros(shape, bool)
    for place, value in ((np.s_[..., 9, 7], 9), (np.s_[..., 30, 0], 0), (np.s_[..., 21], 0)):
        image[place], bad[place] = value, True
    np.testing.assert_array_equal(find_flaws(image, None).outliers, bad)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("value", [-3024, 0.5])
def test_padding_outside_a_field_of_view(shape, value):
    outside = np.hypot(*np.ogrid[-1 : 1 : shape[-2] * 1j, -1 : 1 : shape[-1] * 1j]) > 0.93
    flaws = find_flaws(np.where(outside, value, noisy(shape)), None)
    np.testing.assert_array_equal(flaws.padding, np.broadcast_to(outside, shape))
    assert flaws.describe()[0].startswith(f"{flaws.padding.sum()} voxels")


def test_saturation_is_no_padding():
    image = noisy(SHAPES[0])
    flaws = find_flaws(image.clip(max=0.7), None)
    assert flaws.padding is None
    np.testing.assert_array_equal(flaws.saturated, image >= 0.7)
