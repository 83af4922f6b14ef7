import pytest
import torch

from napari_edgerefine import LevelSet
from napari_edgerefine.fitting.priors import TotalVariation
from napari_edgerefine.refinement.methods.level_set.bending import BendingPrior
from napari_edgerefine.refinement.methods.level_set.model import RAMP, MultiphaseLevelSet
from napari_edgerefine.refinement.setup import set_up


class Recorder:
    def step(self, gradient, sizes):
        self.gradient = gradient.clone()
        return gradient * 0


@pytest.mark.parametrize("phases", [2, 3])
def test_the_written_gradient_is_autograds(blurred_scene, phases):
    problem, smooth, _ = blurred_scene()
    objective = set_up(problem, smooth, LevelSet(), 2, "auto", "cpu").task.objective
    random = torch.Generator().manual_seed(0)
    functions = torch.randn(phases - 1, *problem.shape, generator=random)
    priors = [BendingPrior(3.0, 1.0, objective.sides)] * (phases - 1)
    values, flat = torch.linspace(0, 1, phases), TotalVariation(0.0, objective.scales, 0.1)
    model = MultiphaseLevelSet(
        objective, functions, values, torch.ones(phases), {}, flat, priors, 1.0
    )
    model.choose_steps()
    model._mode_damper, model._value_damper = Recorder(), Recorder()
    model.render(0.0)
    modes, steepness = model._modes.ahead.clone(), model._steepness.clone()
    weights = torch.randn(problem.shape, generator=random)
    model.update(weights.clone())

    ramp = (model._dct.synthesise(modes) * steepness).requires_grad_()
    t = (ramp + 0.5).clamp(0, 1)
    leaves = values.clone().requires_grad_()
    field = leaves[-1]
    for phase in reversed(range(phases - 1)):
        field = leaves[phase] + (3 * t[phase] ** 2 - 2 * t[phase] ** 3) * (field - leaves[phase])
    by_ramp, by_value = torch.autograd.grad(field, [ramp, leaves], weights)
    by_mode = model._dct.analyse(by_ramp / RAMP) + model._prior * modes
    torch.testing.assert_close(model._value_damper.gradient[0], by_value, rtol=1e-4, atol=1e-3)
    torch.testing.assert_close(model._mode_damper.gradient, by_mode, rtol=1e-4, atol=1e-3)
