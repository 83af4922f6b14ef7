import pytest

from napari_edgerefine import InputError, Problem, fit_gaussian_width, operators, samples


@pytest.mark.parametrize(
    ("shape", "sigmas", "spacing", "guess"),
    [((96, 96), (2.5, 2.5), (0.2, 0.2), 0.2), ((24, 32, 32), (1.2, 1.8, 1.8), (3, 1, 1), 4.0)],
)
def test_finds_the_physical_width(shape, sigmas, spacing, guess):
    data, _ = samples.noisy(samples.blurred(samples.scene("blobs", shape), sigmas), 0.02)
    found = fit_gaussian_width(Problem(data, operators.Blur.gaussian(shape, guess, spacing)))
    assert found == pytest.approx([s * side for s, side in zip(sigmas, spacing, strict=True)], 0.08)


def test_needs_a_blur(scanned_scene):
    with pytest.raises(InputError, match="Only a blur"):
        fit_gaussian_width(scanned_scene()[0])
