import numpy as np
import pytest
import torch

from napari_edgerefine.fitting.priors import TotalVariation


@pytest.mark.parametrize("softness", [0.05, None])
@pytest.mark.parametrize("shape", [(7, 9), (4, 5, 6), (1, 6, 5)])
def test_gradient_matches_finite_differences(shape, softness):
    values, direction = torch.tensor(np.random.default_rng(0).random((2, *shape)))
    variation = TotalVariation(0.7, (0.4, 1.0, 0.8)[: len(shape)], softness)
    gradient = torch.zeros_like(values)
    variation.add_gradient(values, gradient)
    rise = variation.penalty(values + 1e-6 * direction) - variation.penalty(
        values - 1e-6 * direction
    )
    assert float((gradient * direction).sum()) == pytest.approx(float(rise) / 2e-6, rel=1e-5)


def test_a_ramp_costs_its_physical_slope():
    ramp = 3.0 * torch.arange(200.0)[:, None].expand(200, 5)
    assert TotalVariation(1.0, (0.25, 1.0), 0.0).energy(ramp) == pytest.approx(
        0.75 * 1000, rel=0.005
    )
