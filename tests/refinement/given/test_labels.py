import numpy as np
import pytest

from napari_edgerefine import InputError, Problem, operators, reconstruct, refine, refine_image


def assert_true_to(cells, outcome):
    table = outcome.table()
    assert table["object"].tolist() == cells.ids
    assert table["supported"].all()
    # Radii to a fifth of a pixel, where the labels were off by one or more.
    np.testing.assert_allclose(
        np.sqrt(table["area"] / np.pi), np.sqrt(cells.areas / np.pi), atol=0.2
    )


def test_rough_labels_are_refined_and_keep_their_ids_and_shared_boundary(cells):
    outcome = refine_image(cells.image, labels=cells.rough)
    assert_true_to(cells, outcome)
    both = (outcome.objects > 0) & (cells.rough > 0)
    assert np.array_equal(outcome.objects[both], cells.rough[both])
    assert outcome.table()["area"].sum() == pytest.approx(outcome.report.phase_volumes[1], rel=1e-4)


def test_each_object_has_its_own_brightness_in_a_scan(cells):
    beam = operators.ParallelBeam(cells.field.shape, np.arange(0, 180, 6))
    data = beam(cells.field.astype(np.float32))
    problem = Problem(data + np.random.default_rng(0).normal(0, 0.15, data.shape), beam)
    assert_true_to(cells, refine(problem, reconstruct(problem), labels=cells.rough))


def test_dark_objects_and_another_background(cells):
    even = np.clip(cells.image, 0, 2)[:34, :36]
    outcome = refine_image(2 - even, labels=1 + (cells.rough[:34, :36] > 0), background=1)
    assert outcome.table()["object"].tolist() == [2]
    assert outcome.table(0)["area"] == pytest.approx(cells.areas[:1], rel=0.02)


def test_a_label_on_nothing_is_left_as_drawn_and_an_object_without_one_stays_out(cells):
    labels = np.where(cells.rough == 3, 0, cells.rough)
    labels[28:36, 68:78] = 5
    outcome = refine_image(cells.image, labels=labels)
    table = outcome.table()
    assert table["object"][~table["supported"]].tolist() == [5]
    assert np.array_equal(outcome.objects == 5, labels == 5)
    assert table["area"][0] == 80
    assert not outcome.labels[cells.rough == 3].any()
    assert table["area"][1:] == pytest.approx(cells.areas[1:], rel=0.05)


def test_a_mask_has_its_pieces_numbered(cells):
    assert refine_image(cells.image, labels=255 * (cells.rough > 0)).objects.max() == 4


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rough: 1 + (rough > 0), "hold 1, 2 and no 0. Say which value is the background"),
        (lambda rough: rough[1:], "shape"),
        (lambda rough: rough / 7, "whole numbers"),
        (lambda rough: 0 * rough, "no object"),
        (lambda rough: -rough, "ids are 0 to"),
        (lambda rough: np.pad(np.ones((6, 30), int), ((30, 34), (40, 14))), "wrong place"),
    ],
)
def test_bad_labels_are_refused_with_their_cause(cells, change, cause):
    with pytest.raises(InputError, match=cause):
        refine_image(cells.image, labels=change(cells.rough))
