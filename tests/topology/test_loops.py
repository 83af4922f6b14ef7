import gudhi
import numpy as np
import pytest
from scipy import ndimage, special

from napari_edgerefine.topology import betti
from napari_edgerefine.topology.loops import doubtful_loops


def test_of_two_rungs_the_weaker_is_cut_and_a_patch_stays():
    probability = np.zeros((9, 30, 40))
    probability[3:6, 2:14, 5:8], probability[3:6, 2:14, 20:23] = 0.65, 0.55
    probability[3:6, 2:5] = probability[3:6, 12:] = 1
    probability[3:6, 20:23, 20:23] = 0.6
    mask = probability > 0.5
    cut = doubtful_loops(probability, 0.7, "full")
    assert (betti(mask), betti(mask & ~cut)) == ((1, 1, 0), (1, 0, 0))
    assert set(probability[cut]) == {0.55}


def test_a_doubtful_tunnel_is_plugged_and_a_sure_one_stays():
    probability = np.zeros((7, 12, 20))
    probability[2:5, 1:-1, 1:-1] = 1
    probability[2:5, 5, 5], probability[2:5, 5, 14] = 0.45, 0.05
    plugs = doubtful_loops(1 - probability, 0.7, "face")
    assert betti((probability > 0.5) | plugs) == (1, 1, 0)
    assert set(probability[plugs]) == {0.45}


@pytest.mark.parametrize("seed", range(5))
def test_the_loops_that_stay_are_those_that_persist_from_the_sure_level(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(28,) * 3), 1.5)
    probability = np.asfortranarray(special.expit(3 * (noise / noise.std() - 0.6)))
    cubes = gudhi.CubicalComplex(top_dimensional_cells=-probability)
    cubes.compute_persistence()
    born, died = -cubes.persistence_intervals_in_dimension(1).T
    mask = probability > 0.5
    objects, loops, _ = betti(mask & ~doubtful_loops(probability, 0.8, "full"))
    assert objects == betti(mask)[0]
    assert loops == np.sum((born > 0.8) & (died < 0.5)) < betti(mask)[1]
