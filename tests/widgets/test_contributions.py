"""The reader and the writer, through napari's own lookup."""

from pathlib import Path

import h5py
import mrcfile
import nibabel
import numpy as np
import pytest
import scipy.io
import tifffile
from napari.layers import Image, Labels
from npe2 import PluginManager

from napari_edgerefine.files.images import SUFFIXES, read_image
from napari_edgerefine.files.placement import layer_keywords

PLUGIN = "napari-edgerefine"
VOLUME = np.random.default_rng(0).integers(0, 99, (5, 6, 7)).astype(np.int16)


@pytest.fixture(autouse=True)
def plugins():
    manager = PluginManager.instance()
    if PLUGIN not in manager:
        manager.discover()


def test_only_hdf5_is_claimed_beside_naparis_own_reader(tmp_path):
    names = [f"a{suffix}" for suffix in SUFFIXES] + ["run.json", "dry_run.json", "a.log", ""]
    lookup = PluginManager.instance().iter_compatible_readers
    readers = {name: {each.plugin_name for each in lookup(str(tmp_path / name))} for name in names}
    asked = {name for name, found in readers.items() if found == {PLUGIN, "napari"}}
    assert asked == {"a.h5", "a.hdf5", "a.hdf"}
    assert all(readers[name] == {PLUGIN} for name in ("a.mat", "a.mrc", "a_rec.log", "run.json"))
    assert not readers["dry_run.json"] | readers["a.log"]


def test_claimed_files_that_are_no_scans_open_too(viewer, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["stack"] = VOLUME
    scipy.io.savemat(tmp_path / "a.mat", {"stack": np.moveaxis(VOLUME, 0, 2)})
    mrcfile.write(tmp_path / "a.mrc", VOLUME, voxel_size=2)
    for number, plane in enumerate(VOLUME):
        tifffile.imwrite(tmp_path / f"a_rec{number}.tif", plane)
    (tmp_path / "a_rec.log").write_text("[Reconstruction]\nPixel Size (um)=3")
    for name, side in (("a.h5", 1), ("a.mat", 1), ("a.mrc", 2), ("a_rec.log", 3)):
        (layer,) = viewer.open(tmp_path / name, plugin=PLUGIN)
        np.testing.assert_array_equal(layer.data, VOLUME)
        assert tuple(layer.scale) == (side,) * 3
        viewer.layers.clear()
    mrcfile.write(tmp_path / "b.mrc", VOLUME)
    both = [tmp_path / "a.mrc", tmp_path / "b.mrc"]
    assert len(viewer.open(both, stack=True, plugin=PLUGIN)) == 2


@pytest.mark.parametrize("name", ["a.ome.tif", "a.nii.gz"])
@pytest.mark.parametrize("kind", [Image, Labels])
def test_a_saved_layer_keeps_its_calibration_and_place(tmp_path, kind, name):
    place = {"scale": (0.5, 0.2, 0.1), "translate": (1, 2, 3), "rotate": 30, "units": "mm"}
    layer = kind(VOLUME.astype(int), **place, affine=np.diag([1, -1, 1, 1]))
    (path,) = layer.save(str(tmp_path / name))
    image = read_image(path)
    assert (image.spacing, image.unit) == (pytest.approx((0.5, 0.2, 0.1)), "mm")
    again = Image(image.load(), **layer_keywords(image))
    np.testing.assert_array_equal(again.data, VOLUME)
    place = layer.data_to_world((4, 5, 6))
    np.testing.assert_allclose(again.data_to_world((4, 5, 6)), place, atol=1e-5)
    if Path(path).suffix == ".gz":
        np.testing.assert_allclose(nibabel.load(path).affine[:3] @ (6, 5, 4, 1), place[::-1], 1e-5)


def test_frames_and_colours_are_saved_as_such(tmp_path):
    movie = Image(VOLUME, axis_labels=("t", "y", "x"), scale=(9, 2, 2), units=("s", "nm", "nm"))
    image = read_image(*movie.save(str(tmp_path / "a.ome.tif")))
    assert (image.axes, image.spacing, image.unit) == ("TYX", (2, 2), "nm")
    photo = Image(VOLUME[..., :3].astype(np.uint8), rgb=True)
    image = read_image(*photo.save(str(tmp_path / "a.ome.tif")))
    assert (image.axes, image.spacing, image.affine) == ("YXS", None, None)
