import itertools

import numpy as np
import pytest
from skimage.filters import threshold_multiotsu

from napari_edgerefine import InputError
from napari_edgerefine.imaging import thresholds
from napari_edgerefine.imaging.thresholds import Histogram, multi_otsu, split_level


def mixture(classes, size=20_000, spread=0.25):
    random = np.random.default_rng(classes)
    return random.integers(classes, size=size) + random.normal(0, spread, size)


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_thresholds_match_scikit_image(classes):
    values = mixture(classes)
    expected = threshold_multiotsu(values, classes, nbins=128)
    assert multi_otsu(values, classes) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("classes", [2, 4, 6])
def test_split_of_a_histogram_is_the_best_of_all(classes):
    counts = np.random.default_rng(classes).integers(1, 30, 11)
    values = np.repeat(np.arange(11) + 0.5, counts)

    def spread(cuts):
        return sum(part.var() * part.size for part in np.split(values, values.searchsorted(cuts)))

    best = min(map(spread, itertools.combinations(range(1, 11), classes - 1)))
    assert spread(multi_otsu(Histogram(counts, np.arange(12)), classes)) == pytest.approx(best)


def test_threshold_is_centred_in_an_empty_gap():
    assert multi_otsu([0, 0, 0, 4, 4, 10], 3) == pytest.approx((2, 7), abs=0.02)


def test_a_few_hot_and_dead_voxels_do_not_matter():
    values = mixture(2)
    spoiled = np.concatenate([values, [1e6, 6e4, -1e5]])
    assert multi_otsu(spoiled)[0] == pytest.approx(multi_otsu(values)[0], abs=0.01)


def test_a_tiny_object_on_a_blank_field_is_no_outlier():
    field = np.zeros((200, 200))
    field[7, 7:9] = 5
    assert multi_otsu(field)[0] == pytest.approx(2.5)


def test_large_field_is_judged_from_a_sample_that_flips_do_not_change(monkeypatch):
    monkeypatch.setattr(thresholds, "_SAMPLE", 4000)
    field = mixture(2, 31 * 40 * 45).reshape(31, 40, 45)
    assert thresholds.sorted_values(field).size < 6000
    assert (
        multi_otsu(field)[0] == multi_otsu(field[::-1, :, ::-1])[0] == pytest.approx(0.5, abs=0.03)
    )


def test_matched_fraction_and_volume():
    ramp = np.arange(100.0)
    assert thresholds.mass_matched_fraction(ramp, 0, 198) == 0.25
    assert split_level(ramp, 0.8) == 79.5
    assert split_level(ramp, 0.2) == 19.5
    assert split_level(np.array([0, 0, 0, 0, 1]), 0.7) == 0.5


def test_too_few_distinct_values_are_named():
    with pytest.raises(InputError, match="2 distinct levels"):
        multi_otsu([0, 1, 1, 0], 3)
