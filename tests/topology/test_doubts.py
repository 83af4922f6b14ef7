import numpy as np

from napari_edgerefine.topology import betti
from napari_edgerefine.topology.doubts import settled


def test_doubtful_objects_and_holes_go_and_doubtful_links_stand():
    given = np.zeros((40, 60), np.float32)
    given[10:17, :25] = given[10:17, 35:] = 1
    answer = given.copy()
    answer[12:15, 25:35] = answer[30:33, 40:43] = 0.6
    answer[13, 5] = 0.4
    answer[13, 50] = 0.01
    mask = settled(given, answer)
    assert betti(answer > 0.5) == (2, 2)
    assert betti(mask) == (1, 1)
    assert not mask[13, 50]
    assert not mask[18:].any()
