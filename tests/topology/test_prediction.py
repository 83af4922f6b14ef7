import numpy as np
import pytest
import torch

from napari_edgerefine.progress import finish
from napari_edgerefine.topology import Model
from napari_edgerefine.topology.prediction import predict_steps


@pytest.mark.parametrize(("shape", "tile"), [((421, 37), 320), ((9, 13, 203), 144)])
def test_tiles_leave_no_seam(shape, tile):
    network = Model.default(len(shape)).network()
    given = np.random.default_rng(0).random(shape, np.float32) ** 3
    steps = []
    tiled = finish(predict_steps(network, given, tile), steps.append)
    assert len(steps) > 2  # one per tile
    np.testing.assert_allclose(tiled, finish(predict_steps(network, given)), atol=1e-4)


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_network_sees_no_further_than_its_reach(ndim):
    network = Model.default(ndim).network()
    length = 2 * network.reach + 4 * network.stride
    generator = torch.Generator().manual_seed(0)
    given = torch.rand(1, 1, length, *(network.stride,) * (ndim - 1), generator=generator)
    start = length // 2 // network.stride * network.stride
    network(given.requires_grad_())[:, :, start : start + network.stride].sum().backward()
    seen = given.grad[0, 0].flatten(1).any(dim=1).nonzero()
    assert start - network.reach <= seen.min() < start - network.reach / 2
    assert seen.max() < start + network.stride + network.reach
