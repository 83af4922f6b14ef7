import numpy as np
import pytest
import torch

from napari_edgerefine.fitting import network
from napari_edgerefine.fitting.network import CoordinateNetwork


def awake(shape, seed=0):
    """A network whose output layer is no longer zero."""
    net = CoordinateNetwork(shape, (1.0,) * len(shape), torch.device("cpu"), seed)
    assert not net().any()
    net.parameters(1.0)[-2][0].fill_(1.0)
    return net


def test_it_is_seeded_privately():
    before = torch.get_rng_state()
    first, again, other = (awake((9, 7), seed)() for seed in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), before)


def test_annealing_lets_the_short_waves_in_last():
    net = awake((64, 64))
    roughness = [float(net(opened).diff(n=2).std()) for opened in (0.0, 0.5, 1.0)]
    assert (np.diff(np.log(roughness)) > np.log(2)).all()


@pytest.mark.parametrize("shape", [(1, 40), (50, 30), (3, 40, 41)])
def test_a_large_grid_is_interpolated_from_fewer_points(monkeypatch, shape):
    monkeypatch.setattr(network, "MOST_POINTS", 300)
    assert np.prod(network._point_counts(shape)) <= 300
    assert awake(shape)().shape == shape
