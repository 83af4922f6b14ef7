import json

import numpy as np
import pytest

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.saved.settings_files import (
    load_settings,
    read_attachment,
    save_settings,
)
from napari_edgerefine.operators import BlurPhysics, ParallelPhysics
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
