import numpy as np
import pytest

from napari_edgerefine.topology import betti
from napari_edgerefine.topology.neighbourhoods import Neighbourhoods


@pytest.mark.parametrize("ndim", [2, 3])
def test_flipping_a_simple_voxel_keeps_the_betti_numbers(ndim):
    rng, around, simple_ones = np.random.default_rng(0), Neighbourhoods((3,) * ndim), 0
    centre = np.array([3**ndim // 2])
    for _ in range(300):
        mask = rng.random((3,) * ndim) < rng.uniform(0.1, 0.9)
        codes = around.codes(mask, centre)
        simple = around.parts(codes, "full") == 1 == around.parts(~codes, "face")
        flipped = mask.copy()
        flipped.flat[centre] ^= True
        assert simple == (betti(mask) == betti(flipped))
        simple_ones += simple
    assert 50 < simple_ones < 250
