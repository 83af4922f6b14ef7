import numpy as np
import pytest

from napari_edgerefine.errors import InputError
from napari_edgerefine.topology import Perturbation, betti, perturb_labels, propose, repair
from napari_edgerefine.topology.labels import are_labels


def instances(count, dtype):
    rows, columns = np.indices((150, 160))
    ids = 1 + rows // 10 * 16 + columns // 10
    return (ids * (ids <= count) * (rows % 10 < 6) * (columns % 10 < 7)).astype(dtype)


def tube_in_classes():
    classes = np.zeros((40, 120), np.int16)
    classes[18:22] = 1 + np.arange(120) // 10
    return classes


@pytest.mark.parametrize(("count", "dtype"), [(65, "u1"), (200, "u1"), (65, "i4"), (65, "f4")])
def test_instance_ids_come_back_as_they_were(count, dtype):
    labels = instances(count, dtype)
    np.testing.assert_array_equal(repair(labels), labels)


def test_stored_probabilities_are_no_labels():
    soft = np.random.default_rng(0).integers(0, 256, (40, 40), np.uint8)
    flat = np.uint8([0, 51, 255]).repeat(10)[None].repeat(10, axis=0)
    assert not any(map(are_labels, (soft, soft // 4, flat, 255 * (flat > 0).astype("u1"))))


def test_a_mended_gap_takes_the_classes_beside_it():
    broken = tube_in_classes()
    broken[:, 58:62] = 0
    repaired = repair(broken)
    np.testing.assert_array_equal(repaired, tube_in_classes())
    assert repaired.dtype == broken.dtype


def test_one_id_in_two_pieces_is_joined_and_two_ids_are_not():
    rods = np.zeros((130, 70), np.uint8)
    for row in range(9):
        rods[8 + 13 * row : 12 + 13 * row, 5:32] = 2 * row + 1
        rods[8 + 13 * row : 12 + 13 * row, 35:62] = 2 * row + 2
    rods[rods == 2] = 1
    for options in ({}, {"keep_clean": False}):
        repaired = repair(rods, **options)
        assert (betti(repaired == 1), betti(repaired)) == ((1, 0), (17, 0))


def test_no_id_is_lost_even_on_request():
    labels = tube_in_classes()
    labels[5, 5], labels[5, 40] = 40, 1
    proposal = propose(labels, keep_clean=False)
    assert (proposal.labels()[5, 5], proposal.labels()[5, 40]) == (40, 0)
    assert {change.label for change in proposal.changes} == {1, 40}


def test_labels_without_a_zero_need_their_background_named():
    labels = 1 + (tube_in_classes() > 0).astype(np.uint8)
    for function in (repair, perturb_labels):
        with pytest.raises(InputError, match=r"\(1, 2\) hold no 0"):
            function(labels)
    with pytest.raises(InputError, match="No voxel"):
        repair(labels, background=3)
    broken = labels.copy()
    broken[:, 58:61] = 1
    np.testing.assert_array_equal(repair(broken, background=1), labels)


def test_perturbed_labels_keep_their_ids():
    labels = instances(65, "u2")
    broken = perturb_labels(labels, Perturbation(noise=0.5))
    kept = (broken > 0) & (labels > 0)
    np.testing.assert_array_equal(broken[kept], labels[kept])
    assert len(np.unique(broken)) > 60
    assert (broken[labels > 0] == 0).any()
    assert broken[labels == 0].any()
