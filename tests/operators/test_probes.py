"""What the four instruments with surface probes have in common."""

import numpy as np
import pytest
import torch

from napari_edgerefine import InputError, operators
from napari_edgerefine.operators import Setting

CASES = {
    "dot": (operators.DiffuseOpticsPhysics(detector_size=1.0), (4, 3, 3), (5, 8, 7)),
    "disc": (operators.ImpedancePhysics(), (6, 12), (11, 13)),
    "rectangle": (operators.ImpedancePhysics(body="rectangle", difference=True), (6, 12), (9, 7)),
    "photoacoustic": (operators.PhotoacousticsPhysics(interval=0.5), (9, 12), (5, 8, 7)),
    "thermography": (operators.ThermographyPhysics(interval=20, plateau=1), (9, 8, 7), (5, 8, 7)),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture
def operator(case):
    physics, data_shape, shape = case
    return physics.build(Setting(np.ones(data_shape), shape, (0.8, 1.0, 1.2)[: len(shape)]))


def random_field(operator, seed):
    values = np.random.default_rng(seed).uniform(0.5, 3, operator.shape)
    return torch.tensor(values * (operator.background or 1), dtype=torch.float32)


def test_the_gradient_matches_finite_differences(operator):
    field = random_field(operator, 0)
    predicted, pullback = operator.linearise(field)
    step = 0.01 * (random_field(operator, 1) - field)
    change = (operator.forward(field + step) - operator.forward(field - step)) / 2
    assert predicted.shape == operator.data_shape
    assert float((pullback(change) * step).sum()) == pytest.approx(
        float(change.square().sum()), rel=2e-3, abs=0
    )


def test_autograd_passes_through(operator):
    field = random_field(operator, 0).requires_grad_()
    operator.forward(field).square().sum().backward()
    predicted, pullback = operator.linearise(field.detach())
    torch.testing.assert_close(field.grad, pullback(2 * predicted))


def test_results_do_not_depend_on_earlier_calls(operator):
    field = random_field(operator, 0)
    predicted, pullback = operator.linearise(field)
    weights = predicted.clone()
    gradient = pullback(weights)
    predicted.zero_()
    operator.linearise(random_field(operator, 1))[1](weights)
    assert torch.equal(operator.forward(field), weights)
    assert torch.equal(pullback(weights), gradient)


def test_some_data_are_held_out_and_most_are_kept(operator):
    assert 0 < np.broadcast_to(operator.held_out(), operator.data_shape).mean() <= 0.25


def test_a_field_at_zero_gives_finite_data(operator):
    assert np.isfinite(operator(np.zeros(operator.shape))).all()


def test_the_form_gives_the_grid_until_there_is_a_field(case):
    physics, data_shape, shape = case
    with pytest.raises(InputError, match="set the grid and the voxel size"):
        physics.build(Setting(np.ones(data_shape)))
    sized = type(physics)(grid=shape, voxel=(0.5,) * len(shape))
    operator = sized.build(Setting(np.ones(data_shape), spacing=(9.0,) * len(data_shape)))
    assert (operator.shape, operator.spacing) == (shape, (0.5,) * len(shape))


def test_a_field_with_the_wrong_number_of_axes_is_named(case):
    physics, data_shape, shape = case
    with pytest.raises(InputError, match=f"needs {len(shape)} axes"):
        physics.build(Setting(np.ones(data_shape), (6,) * (5 - len(shape))))
