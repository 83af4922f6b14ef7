import json

import numpy as np
import pytest

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.saved.lengths import LENGTH_POWERS
from napari_edgerefine.files.saved.settings_files import (
    Attached,
    Recipe,
    load_settings,
    read_attachment,
    save_settings,
)
from napari_edgerefine.operators import BlurPhysics, ParallelPhysics, registry
from napari_edgerefine.operators.physics import Setting
from napari_edgerefine.settings import Settings

PSF = np.outer([1, 2, 1], [1, 4, 1]).astype(np.uint16)
SETTING = Setting(np.zeros((4, 4)), None, (0.2, 0.2), "µm", {"psf": PSF}, {"psf": (0.1, 0.1)})
SETTINGS = Settings(physics=BlurPhysics(), levels=(0, None))


def test_settings_travel_with_their_psf_and_voxel_size(tmp_path):
    save_settings(tmp_path / "here/tuned.json", SETTINGS, SETTING)
    recipe = load_settings((tmp_path / "here").rename(tmp_path / "there") / "tuned.json")
    assert recipe.settings == SETTINGS.replace(spacing=(0.2, 0.2), unit="µm")
    np.testing.assert_array_equal(recipe.attachments["psf"], PSF)
    assert recipe.attachment_spacings == {"psf": (0.1, 0.1)}
    assert recipe.spacings_in("nm")["psf"] == pytest.approx((100, 100))


def test_a_taken_name_stops_all_writing(tmp_path):
    (tmp_path / "tuned.json").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        save_settings(tmp_path / "tuned.json", SETTINGS, SETTING)
    assert [path.name for path in tmp_path.iterdir()] == ["tuned.json"]


def test_a_missing_attachment_is_named(tmp_path):
    save_settings(tmp_path / "tuned.json", SETTINGS, SETTING)
    (tmp_path / "tuned.psf.npy").unlink()
    with pytest.raises(InputError, match=r"tuned\.psf\.npy: There is no such file"):
        load_settings(tmp_path / "tuned.json")


@pytest.mark.parametrize(("unit", "right_angle"), [("degrees", 90), ("radians", np.pi / 2)])
@pytest.mark.parametrize("text", ["angle (deg)\n0\n90", f"angle (rad)\n0\n{np.pi / 2}"])
def test_angles_with_a_stated_unit_are_converted_once(tmp_path, text, unit, right_angle):
    (tmp_path / "a.csv").write_text(text)
    found = read_attachment(ParallelPhysics(angle_unit=unit), "angles", tmp_path / "a.csv")
    np.testing.assert_allclose(found.values, [0, right_angle])


def test_mutated_settings_give_only_input_error(tmp_path, mutations, wrong_values):
    path = tmp_path / "tuned.json"
    save_settings(path, SETTINGS, SETTING)
    content, refused = path.read_bytes(), 0
    variants = [*mutations(content, 200), *wrong_values(json.loads(content))]
    for variant in variants:
        path.write_bytes(variant)
        try:
            settings = load_settings(path).settings
        except InputError as error:
            refused += "tuned" in str(error)
        else:
            assert Settings.from_json(settings.to_json()) == settings
    assert len(variants) / 2 < refused < len(variants)


def test_a_table_of_times_gives_the_times(tmp_path):
    (tmp_path / "a.csv").write_text("time,temp_degC\n0.1,30\n0.3,28")
    found = read_attachment(registry.available()["thermography"](), "times", tmp_path / "a.csv")
    assert found.values.tolist() == [0.1, 0.3]


def test_lengths_are_converted_to_the_unit_of_the_data():
    physics = registry.available()["dot"](absorption=0.01, detector_size=2.0)
    sources = {"sources": Attached(np.array([[0.0, 10, 20]]))}
    recipe = Recipe(Settings(physics=physics, spacing=(1, 1, 1), unit="mm"), sources)
    assert recipe.on(None, None) is recipe
    moved = recipe.on((0.2, 0.2, 0.2), "cm")
    assert (moved.settings.spacing, moved.settings.unit) == (None, None)
    assert moved.settings.physics.absorption == pytest.approx(0.1)
    assert moved.settings.physics.detector_size == pytest.approx(0.2)
    np.testing.assert_allclose(moved.attachments["sources"], [[0, 1, 2]])


def test_a_psf_keeps_the_voxel_size_that_it_was_sampled_at():
    recipe = Recipe(SETTINGS.replace(spacing=(0.1, 0.1), unit="µm"), {"psf": Attached(PSF)})
    assert recipe.on((200, 200), "nm").spacings_in("nm") == {"psf": (100, 100)}


def test_widths_in_pixels_stay_so_on_a_calibrated_image(tmp_path):
    settings = Settings(physics=BlurPhysics(psf="gaussian", sigma=2.0))
    save_settings(tmp_path / "a.json", settings, Setting(np.zeros((4, 4, 4))))
    recipe = load_settings(tmp_path / "a.json")
    assert recipe.on(None, None).settings == settings
    physics = recipe.on((0.5, 0.1, 0.1), "µm").settings.physics
    assert (physics.sigma_z, physics.sigma) == (1.0, 0.2)


def test_every_option_that_is_a_length_is_known_as_one():
    marks = ("unit of the voxel", "pixel's unit", "unit of length", "in length")
    hints = [item for kind in registry.available().values() for item in kind.hints().items()]
    lengths = {name for name, hint in hints if any(mark in hint.help.lower() for mark in marks)}
    assert {"sigma", "pitch", "absorption"} <= lengths <= set(LENGTH_POWERS)


def test_an_uncalibrated_run_of_the_first_release_is_in_pixels(tmp_path):
    settings = Settings(physics=BlurPhysics(psf="gaussian", sigma=2.0))
    (tmp_path / "settings.json").write_text(settings.to_json())
    assert load_settings(tmp_path).on((0.1, 0.1), "µm").settings.physics.sigma == 2
    (tmp_path / "run.json").write_text("{}")
    assert load_settings(tmp_path).on((0.1, 0.1), "µm").settings.physics.sigma == 0.2
