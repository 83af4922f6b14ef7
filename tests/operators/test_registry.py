import subprocess
import sys
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

from napari_edgerefine import InputError
from napari_edgerefine.operators import Identity, Physics, Setting, registry

SETTING = Setting(np.zeros((4, 5)))
PLUGIN = """
from napari_edgerefine.operators import IdentityPhysics

class Sonar(IdentityPhysics):
    key, title = "sonar", "Sonar"
"""


@pytest.fixture(autouse=True)
def fresh_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.setattr(registry, "_installed", cache(registry._installed.__wrapped__))


@pytest.mark.parametrize("given", [Identity((4, 5)), lambda setting: Identity(setting.data.shape)])
def test_operator_or_factory_is_offered_until_withdrawn(given):
    registry.register_operator("My scanner (v2)", given)
    physics = registry.available()["my_scanner_v2"]
    assert physics.title == "My scanner (v2)"
    assert physics().build(SETTING).shape == (4, 5)
    registry.unregister("my_scanner_v2")
    assert "my_scanner_v2" not in registry.available()


def test_unusable_registrations_are_refused():
    @dataclass(frozen=True)
    class Unfinished(Physics):
        key = title = "unfinished"

    with pytest.raises(InputError, match="build method"):
        registry.register(Unfinished)
    with pytest.raises(InputError, match="register_operator"):
        registry.register(Identity((4, 5)))
    with pytest.raises(InputError, match="built-in"):
        registry.register_operator("Blur", Identity((4, 5)))
    with pytest.raises(InputError, match="Function"):
        registry.register_operator("Bare", lambda setting: np.sin)().build(SETTING)


def test_entry_points_are_offered_and_a_broken_one_is_skipped(tmp_path, monkeypatch):
    (tmp_path / "sonar_plugin.py").write_text(PLUGIN)
    info = tmp_path / "sonar-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: sonar\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[napari_edgerefine.physics]\nsonar = sonar_plugin:Sonar\nbroken = sonar_plugin:Gone\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(UserWarning, match="'broken' was skipped"):
        assert registry.available()["sonar"].title == "Sonar"


def test_listing_physics_and_samples_loads_no_torch():
    script = (
        "import sys; from napari_edgerefine import operators, samples;"
        "[physics() for physics in operators.available().values()]; samples.SAMPLES;"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
