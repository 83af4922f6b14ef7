"""Changes of units, orientation and storage that must not change the answer."""

import numpy as np
import pytest

from napari_edgerefine import Problem, operators, refine

CASES = [
    ("blobs", (48, 64), 1),
    ("pores", (16, 24, 32), 2),
    ("gradual", (64, 48), 3),
    ("gradual", (40, 56), 4),
]


@pytest.fixture(params=CASES, ids=lambda case: case[0], scope="module")
def case(request, blurred_scene):
    kind, shape, seed = request.param
    problem, smooth, _ = blurred_scene(kind, shape, seed=seed)
    return problem.data.astype(float), smooth.astype(float), run(problem.data, smooth)


def run(data, smooth):
    return refine(
        Problem(data, operators.Blur.gaussian(data.shape, 2.0), bounds=(None, None)), smooth
    )


def assert_same(labels, outcome, expected):
    assert outcome.accepted == expected.accepted
    assert (labels == expected.labels).mean() >= 0.998


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e7), (250, -3000)])
def test_units(case, scale, offset):
    data, smooth, expected = case
    outcome = run(scale * data + offset, scale * smooth + offset)
    assert_same(outcome.labels, outcome, expected)
    values = (np.array(outcome.report.phase_values) - offset) / scale
    assert values == pytest.approx(expected.report.phase_values, abs=1e-3)


def test_flipped_and_permuted_axes(case):
    data, smooth, expected = case
    for change in (np.flip, np.transpose, lambda array: array[::-1]):
        outcome = run(change(data), change(smooth))
        assert_same(change(outcome.labels), outcome, expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16, ">f4", ">i2"])
def test_storage(case, dtype):
    data, smooth = (
        np.round(150 * array + 50).clip(0, 255).astype(np.float32) for array in case[:2]
    )
    stored = [np.asfortranarray(array.astype(dtype)) for array in (data, smooth)]
    for array in stored:
        array.flags.writeable = False
    np.testing.assert_array_equal(run(*stored).candidate, run(data, smooth).candidate)


def test_a_boolean_start(case):
    data, smooth, _ = case
    mask = smooth > 0.5
    np.testing.assert_array_equal(run(data, mask).labels, run(data, mask.astype(np.float32)).labels)


@pytest.mark.parametrize("pixel", [1e-6, 1e3])
def test_the_unit_of_length_in_a_scan(scanned_scene, pixel):
    problem, smooth, _ = scanned_scene()
    operator = operators.ParallelBeam(problem.shape, problem.operator.angles_deg, pixel=pixel)
    outcome = refine(Problem(problem.data, operator), smooth / pixel)
    assert_same(outcome.labels, outcome, refine(problem, smooth))
    assert sum(outcome.report.phase_volumes) == pytest.approx((64 * pixel) ** 2)
