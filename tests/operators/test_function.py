import numpy as np
import pytest
import torch
from scipy import ndimage

from napari_edgerefine import InputError, Problem, refine
from napari_edgerefine.operators import Blur, Function

FIELD = torch.linspace(0.1, 1, 30).reshape(5, 6)


def gradient(operator):
    predicted, pullback = operator.linearise(FIELD)
    return pullback(torch.ones_like(predicted))


def test_module_is_neither_trained_nor_changed():
    module = torch.nn.Sequential(torch.nn.Linear(6, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout())
    before = {name: value.clone() for name, value in module.state_dict().items()}
    operator = Function((5, 6), module)
    assert torch.equal(gradient(operator), gradient(operator))
    assert module.training
    assert all(each.grad is None and each.requires_grad for each in module.parameters())
    assert all(torch.equal(value, before[name]) for name, value in module.state_dict().items())


def test_parameter_in_a_closure_gets_no_gradient():
    gain = torch.nn.Parameter(torch.tensor(3.0))
    assert torch.equal(gradient(Function((5, 6), lambda x: gain * x)), torch.full((5, 6), 3.0))
    assert gain.grad is None


def test_float64_function_works():
    matrix = np.random.default_rng(0).random((6, 3))
    operator = Function((5, 6), lambda x: x @ torch.from_numpy(matrix))
    np.testing.assert_allclose(operator(FIELD), FIELD.numpy() @ matrix, rtol=1e-6)
    assert gradient(operator).dtype == torch.float32


def test_function_may_change_its_argument_or_return_a_scalar():
    field = FIELD.clone()
    assert Function((5, 6), lambda x: x.mul_(2).sum()).forward(field).shape == (1,)
    assert torch.equal(field, FIELD)


def test_function_can_build_on_a_built_in_operator():
    blur = Blur.gaussian((5, 6), 1)
    found = gradient(Function((5, 6), lambda x: blur.forward(x) ** 2))
    torch.testing.assert_close(found, 2 * blur.normal(FIELD))


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda x: x.numpy(), "torch operations only"),
        (lambda x: x.detach().numpy(), "returned a ndarray"),
        (lambda x: x.detach(), "not differentiable"),
        (lambda x: (x > 0.5).float(), "not differentiable"),
        (torch.round, "not differentiable"),
        (torch.fft.fft2, "complex"),
        (lambda x: x @ torch.ones(4, 4), r"shape \(5, 6\)"),
        (np.eye(3), "give a function"),
    ],
)
def test_unusable_function_is_explained(fn, message):
    with pytest.raises(InputError, match=message):
        Function((5, 6), fn)


def test_whole_views_are_held_out_but_not_whole_rows_of_an_image():
    views = Function((5, 6), lambda x: x.sum(0) * torch.arange(12.0)[:, None])
    assert np.flatnonzero(views.held_out()).tolist() == [3, 7, 11]
    assert views.held_out().shape == (12, 1)
    assert Function((5, 6), torch.square).held_out().shape == (5, 6)


def test_an_operator_that_has_served_a_refinement_still_passes_gradients():
    data = ndimage.gaussian_filter(np.pad(np.ones((80, 80)), 40), 2)
    blur = Blur.gaussian(data.shape, 2)
    refine(Problem(data, blur, noise=0.01), data)
    for operator in (blur, blur.coarsened((2, 2)).operator):
        field = torch.ones(operator.shape, requires_grad=True)
        operator.forward(field).sum().backward()
        np.testing.assert_allclose(field.grad, 1, atol=1e-4)
