import numpy as np

from napari_edgerefine.topology import betti
from napari_edgerefine.topology.loops import doubtful_loops


def test_of_two_rungs_the_weaker_is_cut_and_a_patch_stays():
    probability = np.zeros((9, 30, 40))
    probability[3:6, 2:14, 5:8], probability[3:6, 2:14, 20:23] = 0.6, 0.55
    probability[3:6, 2:5] = probability[3:6, 12:] = 1
    probability[3:6, 20:23, 20:23] = 0.6
    mask = probability > 0.5
    cut = doubtful_loops(mask, probability > 0.7, probability)
    assert (betti(mask), betti(mask & ~cut)) == ((1, 1, 0), (1, 0, 0))
    assert set(probability[cut]) == {0.55}
