import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine.topology import betti, find_changes
from napari_edgerefine.topology.changes import Mark, critical_voxels


def test_joins_and_removals_are_told_from_moved_edges():
    before = np.zeros((30, 60), bool)
    before[10:13, 2:58] = before[22:25, 40:43] = True
    before[:, 20:24] = False
    after = np.zeros_like(before)
    after[9:13, 2:56] = True
    changes = find_changes(before, after)
    [(row, column)] = changes.joins
    assert 9 <= row < 13
    assert 20 <= column < 24
    assert len(changes.removals) == 1
    assert (changes.marks[22:25, 40:43] == Mark.REMOVAL).all()
    assert changes.marks[11, 22] == Mark.JOIN
    assert changes.marks[9, 45] == Mark.GROWN
    assert changes.marks[11, 57] == Mark.TRIMMED
    np.testing.assert_array_equal(changes.marks > 0, before != after)


def test_a_patched_sheet_is_one_join():
    after = np.zeros((7, 15, 15), bool)
    after[3] = True
    before = after.copy()
    before[:, 5:9, 5:9] = False
    changes = find_changes(before, after)
    assert (len(changes.joins), len(changes.removals)) == (1, 0)


@pytest.mark.parametrize("shape", [(30, 30), (12, 12, 12)])
def test_all_other_changes_keep_the_topology(shape):
    for seed in range(10):
        noise = np.random.default_rng(seed).standard_normal((2, *shape))
        old, new = (ndimage.gaussian_filter(part, 0.8) > 0.1 for part in noise)
        critical = critical_voxels(old, new)
        assert betti(new ^ critical) == betti(old)
        assert critical.sum() < (old != new).sum() / 2


def test_equal_masks_have_no_changes():
    changes = find_changes(np.eye(5), np.eye(5))
    assert not changes.marks.any()
    assert changes.joins.shape == changes.removals.shape == (0, 2)
