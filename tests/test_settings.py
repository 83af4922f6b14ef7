import json
import subprocess
import sys

import numpy as np
import pytest

from napari_edgerefine import PhaseField
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators import BlurPhysics, ParallelBeam, ParallelPhysics, registry
from napari_edgerefine.operators.physics import Setting
from napari_edgerefine.refinement.methods.level_set.method import LevelSet
from napari_edgerefine.refinement.methods.registry import METHODS
from napari_edgerefine.refinement.phases.levels import VolumeFractions
from napari_edgerefine.refinement.verdict.acceptance import Acceptance
from napari_edgerefine.settings import Settings

CHOICES = [
    *({"physics": physics()} for physics in registry.available().values()),
    *({"method": method()} for method in METHODS.values()),
    {"physics": BlurPhysics(psf="gaussian", sigma=np.float32(0.5), sigma_z=2)},
    {"method": LevelSet(free_phases=(1,), fixed_phases=(0,), perimeter=0.5)},
    {"acceptance": Acceptance(fit_tolerance=1.3, held_out=False)},
    {"levels": (0.0, None, 1e-9), "threshold": (0.25, 0.5), "bounds": (0, None)},
    {"levels": "auto", "threshold": VolumeFractions(0.3), "spacing": (1, 0.5), "unit": "µm"},
    {"levels": 3, "threshold": 2, "noise": 1e9, "tv": 0, "start": "fbp", "air_support": True},
]


@pytest.mark.parametrize("choices", CHOICES)
def test_settings_survive_json(choices):
    settings = Settings(**choices)
    again = Settings.from_json(settings.to_json())
    assert again == settings
    assert {name: getattr(again, name) for name in choices} == choices


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"nosie": 1}, "no setting 'nosie'"),
        ({"physics": {"kind": "blur", "sigam": 1}}, "no setting 'sigam' here.*sigma"),
        ({"physics": {"kind": "sonar"}}, "'sonar'; choose one of blur"),
        ({"physics": {"kind": "blur", "na": 7}}, "na is 7"),
        ({"method": {"kind": "level_set", "steps": 2.5}}, "steps cannot be 2.5"),
        ({"acceptance": 3}, "not a set of acceptance settings"),
        ({"noise": float("nan")}, "noise cannot be nan"),
        ({"noise": True}, "noise cannot be True"),
        ({"levels": 1}, "levels cannot be 1"),
        ({"spacing": [1, 0]}, "spacing cannot be 0"),
        ({"format": 2}, "format is 2.*Update"),
    ],
)
def test_bad_settings_name_the_cause(values, cause):
    with pytest.raises(InputError, match=cause):
        Settings.from_json(json.dumps(values))


@pytest.mark.parametrize("text", ["", "[]", '{"noise": 1, "noise": 2}', "[" * 100_000])
def test_text_that_is_not_settings_is_refused(text):
    with pytest.raises(InputError, match="JSON"):
        Settings.from_json(text)


def test_the_problem_gets_every_setting(blurred_ball):
    physics = BlurPhysics(psf="gaussian", sigma=0.75)
    choices = {"noise": 2.0, "bounds": (0, 200), "tv": 0.5, "l1": 0.25, "response": "none"}
    settings = Settings(physics=physics, spacing=(0.5,), unit="µm", **choices)
    data = blurred_ball()
    problem = settings.problem(Setting(data, spacing=(3.0, 3.0), unit="mm"), mask=data < 100)
    assert {name: getattr(problem, name) for name in choices} == choices
    assert (problem.spacing, problem.unit) == ((0.5, 0.5), "µm")
    assert problem.operator.width == pytest.approx((1.5, 1.5), rel=0.05)
    np.testing.assert_array_equal(problem.mask, data < 100)


def test_a_scan_keeps_its_slice_distance_and_can_exclude_air(blurred_ball):
    disc = np.stack([blurred_ball((48, 48)) > 60] * 2)
    data = ParallelBeam(disc.shape, np.arange(12) * 15.0, 0.5)(disc)
    settings = Settings(physics=ParallelPhysics(), air_support=True)
    problem = settings.problem(Setting(data, spacing=(2.0, 0.5, 0.5)))
    assert problem.spacing == (2.0, 0.5, 0.5)
    assert problem.support[disc].all()
    assert not problem.support[:, 0, 0].any()


def test_settings_load_neither_torch_nor_qt():
    code = "import sys, napari_edgerefine.batch; assert not {'torch', 'qtpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_another_method_keeps_the_fixed_phases():
    saved = Settings(levels=(0, None, None), method=LevelSet(fixed_phases=(0,), smoothness=3))
    changed = saved.changed({"method.kind": "phase_field"})
    assert changed.method == PhaseField(fixed_phases=(0,))
    assert changed.phases == saved.phases
    assert saved.changed({"method.kind": "level_set"}) == saved
    overruled = saved.changed({"method.fixed_phases": (1,), "method.kind": "phase_field"})
    assert overruled.method.fixed_phases == (1,)


@pytest.mark.parametrize("levels", ["auto", 3, (0.0, None)])
def test_settings_give_their_phases_back(levels):
    settings = Settings(levels=levels, threshold="mass", method=LevelSet(free_phases=(1,)))
    assert Settings().with_phases(settings.phases) == settings
