import numpy as np
import pytest
from skimage.restoration import richardson_lucy

from napari_edgerefine import InputError, Problem, metrics, samples
from napari_edgerefine.operators import Blur, Function, Matrix
from napari_edgerefine.progress import finish
from napari_edgerefine.reconstruction.richardson_lucy import richardson_lucy_steps

SCENE = samples.scene("blobs", (96, 96))
BLUR = Blur.gaussian((96, 96), 2.5)


def solved(data, operator=BLUR, **options):
    steps = []
    return finish(richardson_lucy_steps(Problem(data, operator), **options), steps.append), steps


def test_fixed_steps_match_scikit_image_away_from_the_border():
    blur = Blur.gaussian((96, 96), 1, boundary="zero")
    data = blur(0.1 + SCENE.truth)
    expected = richardson_lucy(data, blur.psf, num_iter=4, clip=False)
    found, _ = solved(data, blur, steps=4)
    np.testing.assert_allclose(found[24:-24, 24:-24], expected[24:-24, 24:-24], atol=1e-4)


def test_noisier_data_stop_sooner_and_both_are_sharpened():
    counts = []
    for noise in (0.005, 0.08):
        data, _ = samples.noisy(samples.blurred(SCENE, 2.5), noise)
        found, steps = solved(data)
        assert found.min() >= 0
        assert metrics.psnr(found, SCENE.truth) > metrics.psnr(data, SCENE.truth) + 1.5
        counts.append(len(steps))
    assert counts[0] > counts[1]


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_result_follows_the_scale_and_ignores_missing_entries(scale):
    data = BLUR(0.1 + SCENE.truth)
    expected, _ = solved(data, steps=5)
    data[40, 40] = np.nan
    np.testing.assert_allclose(solved(scale * data, steps=5)[0] / scale, expected, atol=0.02)


def test_unsuitable_problems_are_refused():
    with pytest.raises(InputError, match="linear"):
        solved(SCENE.truth, Function((96, 96), lambda x: x * x))
    with pytest.raises(InputError, match="negative"):
        solved(-SCENE.truth)
    with pytest.raises(InputError, match="only adds"):
        solved(np.ones(4), Matrix((2, 2), -np.eye(4)))
