import numpy as np
import pytest

from napari_edgerefine import InputError, samples
from napari_edgerefine.refinement.phases.levels import VolumeFractions, estimate_levels

SCENE = samples.scene("blobs", (96, 96), size=24)
FIELD = samples.noisy(samples.blurred(SCENE, 2), 0.01)[0].astype(float)
NESTED = samples.blurred(samples.scene("nested", (96, 96), size=30), 1)


def test_values_and_thresholds_of_blurred_phases_are_found():
    two, three = estimate_levels(FIELD), estimate_levels(NESTED, 3)
    assert two.values == pytest.approx((0, 1), abs=0.03)
    assert two.thresholds == pytest.approx((0.5,), abs=0.06)
    assert three.values == pytest.approx((0, 0.5, 1), abs=0.03)
    assert three.thresholds == pytest.approx((0.25, 0.75), abs=0.04)


@pytest.mark.parametrize("rule", ["auto", "otsu", "midpoint", "mass", VolumeFractions(0.3)])
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e7), (255, -3)])
def test_levels_follow_scale_offset_and_flips(rule, scale, offset):
    plain = estimate_levels(FIELD, 2, rule)
    moved = estimate_levels((scale * FIELD + offset)[::-1].T, 2, rule)
    found = (np.array(moved.values + moved.thresholds) - offset) / scale
    assert found == pytest.approx(plain.values + plain.thresholds, abs=1e-6)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "f2", "f4", "i8"])
def test_type_does_not_matter(dtype):
    counts = (200 * FIELD + 20).round()
    assert estimate_levels(counts.astype(dtype)) == estimate_levels(counts)


def test_given_values_are_kept_and_the_others_estimated():
    found = estimate_levels(FIELD, (-0.1, None))
    assert found.values == (-0.1, estimate_levels(FIELD).values[1])
    assert estimate_levels(FIELD, (0, 0.8)).thresholds == (0.4,)
    assert estimate_levels(FIELD > 0.5).values == (0, 1)


def test_object_fainter_than_its_known_value_is_still_found():
    found = estimate_levels(FIELD, (0, 4))
    assert found.values == (0, 4)
    assert found.thresholds == estimate_levels(FIELD).thresholds


@pytest.mark.parametrize(("field", "values"), [(FIELD, (0, 1.3)), (NESTED, (0, 0.5, 1))])
def test_mass_matched_phases_keep_the_mean(field, values):
    found = estimate_levels(field, values, "mass")
    sharp = np.array(values)[np.digitize(field, found.thresholds)]
    assert sharp.mean() == pytest.approx(field.mean(), abs=1e-3)


@pytest.mark.parametrize("shares", [VolumeFractions(0.5, 0.3, 0.2), VolumeFractions([0.3, 0.2])])
def test_volume_matched_phases_have_their_shares(shares):
    labels = np.digitize(FIELD, estimate_levels(FIELD, 3, shares).thresholds)
    assert np.bincount(labels.ravel()) / FIELD.size == pytest.approx((0.5, 0.3, 0.2), abs=1e-3)


def test_explicit_thresholds_are_kept():
    assert estimate_levels(FIELD, 2, 0.3).thresholds == (0.3,)
    assert estimate_levels(NESTED, 3, [0.2, 0.7]).thresholds == (0.2, 0.7)


@pytest.mark.parametrize(
    ("field", "levels", "threshold", "message"),
    [
        (np.full((8, 8), 3), 2, "auto", "constant"),
        (np.where(FIELD > 0.9, np.nan, FIELD), 2, "auto", "NaN"),
        (FIELD, 2, 7.0, "Phase 1 is empty"),
        (FIELD > 0.5, 3, (0.3, 0.6), "Phase 1 is empty"),
        (FIELD, (5, 9), "auto", "do not bracket"),
        (FIELD, (0, 255), "auto", "do not bracket"),
        (1 - FIELD, (0.98, None), "auto", "do not bracket"),
        (1 - FIELD, (0.98, 1.02), "auto", "do not bracket"),
        (FIELD, (0, 0.4), 0.6, "do not bracket"),
        (FIELD, (1, 0), "auto", "ascending"),
        (FIELD, 1, "auto", "from 2 to"),
        (FIELD, "three", "auto", "from 2 to"),
        (FIELD, 3, 0.5, "3 phases need 2"),
        (FIELD, 2, "yen", "choose"),
        (FIELD, 2, VolumeFractions(0.2, 0.2), "do not suit"),
    ],
)
def test_unusable_choices_are_named(field, levels, threshold, message):
    with pytest.raises(InputError, match=message):
        estimate_levels(field, levels, threshold)
