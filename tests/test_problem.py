import numpy as np
import pytest

from napari_edgerefine import InputError, Problem, operators

IMAGE = np.random.default_rng(0).random((12, 16)).astype(np.float32)
BLUR = operators.Blur.gaussian(IMAGE.shape, 1.0)


def test_keeps_its_own_copy():
    data = IMAGE.copy()
    problem = Problem(data, BLUR)
    data[:] = 0
    np.testing.assert_array_equal(problem.data, IMAGE)


def test_masks_and_counts_invalid_entries():
    data = IMAGE.copy()
    data[0, :3] = np.nan, np.inf, -np.inf
    problem = Problem(data, BLUR)
    assert problem.mask.sum() == data.size - 3
    assert problem.notes == ("3 NaN or infinite entries of the data were masked.",)
    assert problem.replace(tv=1.0).notes == problem.notes


def test_takes_the_mask_of_a_masked_array():
    problem = Problem(np.ma.masked_greater(IMAGE, 0.9), BLUR)
    np.testing.assert_array_equal(problem.mask, IMAGE <= 0.9)


def test_mask_and_noise_broadcast():
    problem = Problem(IMAGE, BLUR, noise=np.full(16, 0.1), mask=np.arange(12)[:, None] > 1)
    assert problem.noise.shape == problem.mask.shape == IMAGE.shape
    assert problem.mask.sum() == 10 * 16


def test_default_bounds_follow_from_the_physics_and_the_data():
    assert Problem(IMAGE, BLUR).bounds == (0, None)
    assert Problem(IMAGE - 0.5, BLUR).bounds == (None, None)
    assert Problem(IMAGE, BLUR, bounds=(None, None)).bounds == (None, None)
    assert Problem(IMAGE - 0.5, operators.ParallelBeam((16, 16), range(12))).bounds == (0, None)


def test_cropped_keeps_what_belongs_to_the_region():
    region = (slice(2, 8), slice(4, 16))
    part = Problem(IMAGE, BLUR, noise=IMAGE + 1, mask=IMAGE > 0.1).cropped(region)
    assert part.shape == (6, 12)
    np.testing.assert_array_equal(part.noise, (IMAGE + 1)[region])
    np.testing.assert_array_equal(part.mask, (IMAGE > 0.1)[region])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": IMAGE.T}, r"shape \(16, 12\).*predicts \(12, 16\)"),
        ({"data": IMAGE * 1j}, "real numbers"),
        ({"data": IMAGE * np.nan}, "NaN or infinite"),
        ({"data": [[1, 2], [3]]}, "rectangular"),
        ({"operator": np.fft.fft2}, "operators.Function"),
        ({"noise": 0.0}, "positive"),
        ({"noise": np.ones(5)}, "broadcast"),
        ({"mask": np.zeros(16)}, "False everywhere"),
        ({"bounds": (1, 0)}, "lower must lie below"),
        ({"bounds": 0}, r"\(lower, upper\)"),
        ({"spacing": (1, 2, 3)}, "each of 2 axes"),
        ({"spacing": (1, -1)}, "positive"),
        ({"tv": -1}, "zero or above"),
        ({"response": "cubic"}, "choose one of"),
    ],
)
def test_bad_input_names_its_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        Problem(**{"data": IMAGE, "operator": BLUR, **changes})


def test_an_impossible_size_is_refused_before_any_copy():
    with pytest.raises(InputError, match=r"GB of memory.*tiles"):
        Problem(np.broadcast_to(np.float32(1), (20_000,) * 3))


def test_replacing_the_data_derives_the_bounds_and_the_mask_anew():
    light = np.abs(IMAGE) + 1.0
    light[0, 0] = np.nan
    problem = Problem(light, BLUR)
    assert problem.bounds == (0.0, None)
    negative = problem.replace(data=-np.abs(IMAGE) - 1.0)
    assert (negative.bounds, negative.mask, negative.notes) == ((None, None), None, ())
    assert Problem(light, BLUR, bounds=(0, 9)).replace(data=-light).bounds == (0, 9)


def test_replacing_the_operator_takes_its_spacing_unless_one_was_given():
    coarse, fine = (operators.Blur.gaussian(IMAGE.shape, 2.0, side) for side in (2.0, 0.5))
    assert Problem(IMAGE, coarse).replace(operator=fine).spacing == (0.5, 0.5)
    assert Problem(IMAGE, coarse, spacing=3).replace(operator=fine).spacing == (3, 3)


def test_a_crop_keeps_the_bounds_of_the_whole():
    data = np.ones(IMAGE.shape)
    data[6:] = -1
    assert Problem(data, BLUR).cropped(np.s_[:6, :]).replace(tv=1).bounds == (None, None)
