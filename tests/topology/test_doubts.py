import numpy as np

from napari_edgerefine.topology import betti
from napari_edgerefine.topology.doubts import settled


def test_only_doubts_that_join_something_stand():
    given = np.zeros((40, 60), np.float32)
    given[10:17, :25] = given[10:17, 35:] = 1
    answer = given.copy()
    answer[12:15, 25:35] = answer[17:30, 10:12] = answer[30:33, 40:43] = 0.6
    answer[13, 5] = 0.4
    answer[13, 50] = 0.01
    mask = settled(given, answer) > 0.5
    assert betti(answer > 0.5) == (2, 2)
    assert betti(mask) == (1, 1)
    assert not mask[13, 50]
    assert not mask[18:].any()


def test_a_mask_keeps_its_edges_and_loses_its_specks():
    given = np.zeros((30, 30), np.float32)
    given[5:15, 5:25] = given[22, 22] = 1
    answer = np.zeros_like(given)
    answer[6:14, 6:24] = 1
    mask = settled(given, answer) > 0.5
    assert mask[5:15, 5:25].all()
    assert mask.sum() == 200
