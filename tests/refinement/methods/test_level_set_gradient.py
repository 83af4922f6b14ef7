import pytest
import torch

from napari_edgerefine.refinement.methods.level_set.model import ramp_scales, render

SHAPE = (6, 7)


def noise(*shape, seed):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("confined", [False, True])
def test_the_written_gradient_is_autograds(count, confined):
    ramps = (0.4 * noise(count - 1, *SHAPE, seed=0)).requires_grad_()
    phases = noise(count, *SHAPE, seed=1).requires_grad_()
    weights, support = noise(*SHAPE, seed=2), noise(*SHAPE, seed=3) > 0 if confined else None
    t = (ramps + 0.5).clamp(0, 1)
    field = phases[-1]
    for j in reversed(range(count - 1)):
        step = (3 * t[j] ** 2 - 2 * t[j] ** 3) * (support if confined and j == 0 else 1)
        field = phases[j] + step * (field - phases[j])
    by_ramp, by_phase = torch.autograd.grad(field, [ramps, phases], weights)

    drawn = render(ramps.detach().clone(), list(phases.detach()), support)
    torch.testing.assert_close(drawn.field, field)
    torch.testing.assert_close(torch.stack(list(drawn.pullback(weights.clone()))), by_phase)
    torch.testing.assert_close(6 * drawn.bands, by_ramp)


def test_autograd_through_the_model_matches_finite_differences():
    def field(functions, values):
        return render(functions * ramp_scales(functions)[0], list(values), None).field

    inputs = noise(2, *SHAPE, seed=0).requires_grad_(), noise(3, seed=1).requires_grad_()
    assert torch.autograd.gradcheck(field, inputs)
