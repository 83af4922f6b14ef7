"""What every operator promises. A physics joins these tests by being registered with a sample."""

import pickle
from functools import cache

import numpy as np
import pytest
import torch
from scipy import ndimage, sparse

from napari_edgerefine import InputError, operators, samples
from napari_edgerefine.operators import LinearOperator, Setting
from napari_edgerefine.samples.scenes import block_means


def tilted(shape, even=False):
    grids = np.indices(shape) - np.reshape(shape, (-1,) + (1,) * len(shape)) // 2
    slant = 0 if even else 0.5 * grids[0] * grids[-1]
    return 1 / (1 + (np.square(grids).sum(0) + slant) / 5) ** 2


ANGLES = np.arange(0, 180, 1.5)
#: Operators that no sample covers, with odd sizes to catch off-by-one faults.
BUILDERS = {
    "identity": lambda: operators.IdentityPhysics().build(Setting(np.zeros((20, 31)))),
    "fan": lambda: operators.FanPhysics(source_origin=90, source_detector=140, centre=25.3).build(
        Setting(np.zeros((80, 53)), (37, 41))
    ),
    "parallel stack": lambda: operators.ParallelBeam((7, 33, 29), ANGLES, 0.5, 45, 0.4, 21.2),
    "rolled cone": lambda: operators.ConeBeam(
        (37, 27, 25), ANGLES[::6], source_origin=90, source_detector=140, centre=13.3, roll_deg=2
    ),
    "tilted blur": lambda: operators.Blur((41, 50), tilted((11, 13))),
    "tilted blur, zero": lambda: operators.Blur((21, 26, 31), tilted((5, 7, 9)), "zero"),
    "even blur": lambda: operators.Blur((30, 37), tilted((15, 15), even=True)),
    "gaussian, zero": lambda: operators.Blur.gaussian((45, 71), (2, 3), boundary="zero"),
    "tank": lambda: operators.Tank(64, operators.current_patterns("opposite", 6, 16)),
    "function": lambda: operators.Function((12, 15), lambda x: (x * x).cumsum(0)),
    "matrix": lambda: operators.Matrix((9, 8), np.random.default_rng(0).random((90, 72))),
    "sparse matrix": lambda: operators.Matrix((9, 8), sparse.eye(90, 72) + sparse.eye(90, 72, 3)),
}
ACCELERATORS = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}


@cache
def built(name):
    if name in BUILDERS:
        operator = BUILDERS[name]()
        field = ndimage.gaussian_filter(np.random.default_rng(0).random(operator.shape), 4)
        field = (field - field.min()) / np.ptp(field)
        field *= 1 if operator.natural_bounds[1] is None else 0.9 * operator.natural_bounds[1]
    else:
        sample = samples.load(name)
        operator, field = sample.problem().operator, ndimage.gaussian_filter(sample.truth, 2)
    return operator, torch.tensor(field, dtype=torch.float32)


@pytest.fixture(params=[*BUILDERS, *samples.SAMPLES])
def case(request):
    return built(request.param)


def noise(shape, seed):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def dot(first, second):
    return float((first.double() * second.double()).sum())


def miss(found, expected):
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def test_every_built_in_physics_is_covered():
    sampled = {samples.load(name).physics.key for name in samples.SAMPLES}
    assert {physics.key for physics in operators.registry.BUILT_IN} <= sampled | set(BUILDERS)


def test_results_are_fresh_float32_and_arguments_are_unchanged(case):
    operator, field = case
    argument, weights = field.clone(), noise(operator.data_shape, 0)
    predicted, pullback = operator.linearise(argument)
    gradient = pullback(weights)
    assert (predicted.shape, gradient.shape) == (operator.data_shape, operator.shape)
    assert predicted.dtype == gradient.dtype == torch.float32
    expected = predicted.clone(), gradient.clone()
    predicted.zero_(), gradient.zero_()
    assert torch.equal(argument, field)
    assert torch.equal(weights, noise(operator.data_shape, 0))
    assert miss(operator.forward(argument).detach(), expected[0]) < 1e-4
    assert miss(pullback(weights), expected[1]) < 1e-3


def test_pullback_matches_finite_differences(case):
    operator, field = case
    direction = 0.02 * field * torch.linspace(0.2, 1, field.shape[-1])
    change = (operator.forward(field + direction) - operator.forward(field - direction)) / 2
    weights = change * (1 + 0.5 * noise(change.shape, 1))
    gradient = operator.linearise(field)[1](weights)
    assert dot(gradient, direction) == pytest.approx(dot(weights, change), rel=0.01)


def test_linear_operators_pass_the_dot_test_and_have_a_true_normal(case):
    operator, _ = case
    if not isinstance(operator, LinearOperator):
        pytest.skip("not linear")
    coarse = operator.coarsened((2,) * len(operator.shape))
    for each in (operator, coarse.operator) if coarse else (operator,):
        field, data = noise(each.shape, 2), noise(each.data_shape, 3)
        predicted = each.forward(field)
        scale = float(predicted.norm() * data.norm())
        assert abs(dot(predicted, data) - dot(field, each.adjoint(data))) < 1e-6 * scale
        assert miss(each.normal(field), each.adjoint(predicted)) < 1e-5


def test_autograd_passes_through_forward(case):
    operator, field = case
    leaf, weights = field.clone().requires_grad_(), noise(operator.data_shape, 4)
    (operator.forward(leaf) * weights).sum().backward()
    assert miss(leaf.grad, operator.linearise(field)[1](weights)) < 1e-3


@pytest.mark.parametrize("steps", [(2, 2, 2), (1, 2, 3)])
def test_coarse_operator_predicts_the_block_means(case, steps):
    operator, field = case
    factors = steps[-field.ndim :]
    coarse = operator.coarsened(factors)
    if coarse is None:
        pytest.skip("no coarse form")
    # Fading at the faces, where a last coarse voxel may stick out of the field.
    window = np.prod(np.meshgrid(*map(np.hanning, field.shape), indexing="ij"), axis=0)
    values = field.numpy() * (window if isinstance(operator, LinearOperator) else 1)
    padding = [(0, -size % f) for size, f in zip(field.shape, factors, strict=True)]
    pooled = block_means(np.pad(values, padding, "edge"), factors)
    assert miss(coarse.operator(pooled), block_means(operator(values), coarse.data_factors)) < 0.04


def test_cropped_operator_agrees_beyond_its_margin(case):
    operator, field = case
    margins = operator.margin()
    if all(margin is None for margin in margins):
        with pytest.raises(InputError):
            operator.cropped(tuple(slice(1, size) for size in operator.shape))
        return
    region = tuple(slice(0 if margin is None else 3, None) for margin in margins)
    part, entries = operator.cropped(region)
    inner = tuple(slice(margin, None) for margin in margins)
    found, expected = part(field[region]), operator(field)[entries]
    assert found.shape == expected.shape
    assert miss(found[inner], expected[inner]) < 2e-3


def test_a_modest_and_repeatable_share_is_held_out(case):
    operator, _ = case
    hidden = operator.held_out()
    assert hidden.dtype == bool
    assert 0.04 < np.broadcast_to(hidden, operator.data_shape).mean() < 0.26
    assert np.array_equal(hidden, operator.held_out())


@pytest.mark.parametrize("name", ["blur3d", "tilted blur", "even blur", "fan", "sparse matrix"])
def test_operators_travel_to_other_processes_without_their_caches(name):
    operator, field = built(name)
    expected = operator(field)
    packed = pickle.dumps(operator)
    assert len(packed) < 200_000
    assert np.array_equal(pickle.loads(packed)(field), expected)


@pytest.mark.parametrize("device", ACCELERATORS)
def test_accelerator_agrees_with_the_cpu(case, device):
    if not ACCELERATORS[device]:
        pytest.skip(f"no {device} device")
    operator, field = case
    weights = noise(operator.data_shape, 5)
    expected, pullback = operator.linearise(field)
    found, device_pullback = operator.linearise(field.to(device))
    assert found.device.type == device
    assert miss(found.cpu(), expected) < 1e-3
    assert miss(device_pullback(weights.to(device)).cpu(), pullback(weights)) < 5e-3
