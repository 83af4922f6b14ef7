from dataclasses import replace

import numpy as np
import pytest

from napari_edgerefine import InputError, metrics, refine, refine_image, samples


@pytest.fixture(scope="module", params=["blur2d", "blur3d", "ct"])
def sample(request):
    return samples.load(request.param)


def test_truth_fits_to_the_noise_with_or_without_a_known_shape(sample):
    for setting in (sample.setting(), replace(sample.setting(), shape=None)):
        residual = sample.physics.build(setting)(sample.truth) - sample.data
        assert 0.97 < np.sqrt(np.mean(residual**2)) / sample.noise < 1.1
    assert len(sample.data_axes) == sample.data.ndim


def test_defaults_give_an_accepted_and_much_sharper_field(sample):
    outcome = refine(sample.problem(), sample.smooth, levels=sample.levels)
    assert outcome.accepted
    assert metrics.psnr(outcome.field, sample.truth) > metrics.psnr(sample.smooth, sample.truth) + 4


def test_unknown_sample_is_named():
    with pytest.raises(InputError, match="blur2d"):
        samples.load("teapot")


@pytest.mark.parametrize(("key", "level"), [("nuclei", 50), ("grey", 125)])
def test_a_bare_image_is_outlined_better_than_by_otsu(key, level):
    from skimage.filters import threshold_otsu

    sample = samples.load(key)
    truth, outcome = sample.truth > level, refine_image(sample.data)
    errors = [
        np.mean(found != truth)
        for found in (outcome.labels > 0, sample.data > threshold_otsu(sample.data))
    ]
    assert errors[0] < errors[1]
