import numpy as np
import pytest
import torch
from scipy import ndimage

from napari_edgerefine.imaging.filters import filled, local_maximum, softened


@pytest.mark.parametrize("widths", [(0.7, 0.7), (1.5, 0.0), (6.0, 2.5)])
def test_softening_is_nearly_gaussian(widths):
    image = np.pad(np.ones((30, 20), np.float32), 25)
    found = softened(torch.from_numpy(image), widths).numpy()
    np.testing.assert_allclose(found, ndimage.gaussian_filter(image, widths), atol=0.05)


@pytest.mark.parametrize("reaches", [(1, 1, 1), (0, 5, 2), (9, 3, 30)])
def test_the_local_maximum_is_that_of_a_box(reaches):
    values = np.random.default_rng(0).random((6, 17, 20))
    expected = ndimage.maximum_filter(values, 2 * np.array(reaches) + 1, mode="nearest")
    np.testing.assert_array_equal(local_maximum(torch.from_numpy(values), reaches), expected)


def test_gaps_are_filled_from_nearby():
    ramp = torch.arange(60.0).expand(40, 60)
    known = torch.ones_like(ramp, dtype=torch.bool)
    known[10:13, 40:43] = False
    assert (filled(ramp.masked_fill(~known, torch.nan), known) - ramp).abs().max() < 1.5
