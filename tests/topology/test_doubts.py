import numpy as np

from napari_edgerefine.topology import betti
from napari_edgerefine.topology.doubts import is_clean_mask, settled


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


def test_a_mask_is_clean_until_the_network_is_sure_of_a_gap_or_several_specks():
    line = np.zeros((20, 30), np.float32)
    line[2] = 1
    cut, specks = line.copy(), line.copy()
    cut[2, 10:15] = 0
    assert is_clean_mask(cut, 0.9 * line + 0.1 * cut)
    assert not is_clean_mask(cut, line)
    assert not is_clean_mask(0.99 * line, line)
    specks[10:13, [5, 15]] = 1
    assert is_clean_mask(specks, line)
    specks[10:13, 25] = 1
    assert not is_clean_mask(specks, line)
