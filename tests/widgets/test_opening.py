"""Files that leave a question open, and folders of slices."""

import csv

import dask.array as da
import h5py
import nibabel
import numpy as np
import pytest
import tifffile
from qtpy.QtWidgets import QInputDialog


def open_data(dock, path, answer, wait):
    answer(path)
    dock.data_page.data.open_button.click()
    wait(dock.worker)
    return dock.session.sources.data.layer


@pytest.mark.usefixtures("installed")
def test_one_of_several_arrays_is_picked(viewer, dock, answer, wait, monkeypatch, tmp_path):
    def pick(parent, title, label, choices, *_):
        (choice,) = (name for name in choices if "second" in name)
        return choice, accept

    with h5py.File(tmp_path / "two.h5", "w") as file:
        file["first"], file["group/second"] = np.eye(8), 2 * np.eye(9)
    monkeypatch.setattr(QInputDialog, "getItem", pick)
    for accept in (False, True):
        open_data(dock, tmp_path / "two.h5", answer, wait)
        viewer.open(tmp_path / "two.h5", plugin="napari-edgerefine")
        assert len(viewer.layers) == 2 * accept
    for layer in viewer.layers:
        np.testing.assert_array_equal(layer.data, 2 * np.eye(9))


def test_a_raw_file_is_asked_about_until_its_layout_fits(dock, answer, wait, monkeypatch, tmp_path):
    values = np.arange(6 * 7 * 8, dtype="<u2").reshape(6, 7, 8)
    values.tofile(tmp_path / "scan.raw")
    typed = iter(["uint8 6x7x8", "uint16 6x7x8"])
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: (next(typed), True))
    np.testing.assert_array_equal(open_data(dock, tmp_path / "scan.raw", answer, wait).data, values)


def test_a_folder_of_slices_opens_lazily(dock, answer, wait, monkeypatch, tmp_path):
    from napari_edgerefine.files.images import Image

    values = np.random.default_rng(0).integers(0, 255, (40, 8, 9), np.uint8)
    for number, plane in enumerate(values):
        tifffile.imwrite(tmp_path / f"slice{number}.tif", plane)
    planes, read = set(), Image._read

    def counted(image, region):
        planes.update(range(40)[region[0]])
        return read(image, region)

    monkeypatch.setattr(Image, "_read", counted)
    answer(tmp_path)
    dock.data_page.folder_button.click()
    wait(dock.worker)
    assert isinstance(dock.session.sources.data.layer.data, da.Array)
    assert len(planes) <= 3
    dock.data_page.data.editor.region.setText("9:12, :, :")
    np.testing.assert_array_equal(dock.session.request().inputs().data, values[9:12])
    assert len(planes) <= 6


def test_centroids_lie_where_the_layer_shows_them(viewer, dock, disc, answer, wait, tmp_path):
    affine = np.array([[0, -0.5, 0, 30], [0.5, 0, 0, -20], [0, 0, 1, 0], [0, 0, 0, 1]])
    stored = nibabel.Nifti1Image(disc.data.T, affine)
    stored.header.set_xyzt_units("mm")
    nibabel.save(stored, tmp_path / "disc.nii")
    layer = open_data(dock, tmp_path / "disc.nii", answer, wait)
    dock.data_page.data.editor.region.setText("2:, 3:")
    dock.run_button.click()
    wait(dock.worker)
    table = answer(tmp_path / "objects.csv")
    next(one for one in dock.result_page.save_menu.actions() if "Objects" in one.text()).trigger()
    wait(dock.worker)
    (row,) = csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines())
    centroid = [float(row[f"centroid {axis} (mm)"]) for axis in "yx"]
    centre = np.array((15, 17)) - 1 / 3
    np.testing.assert_allclose(centroid, (affine @ [*centre[::-1], 0, 1])[1::-1], atol=0.05)
    np.testing.assert_allclose(centroid, layer.data_to_world(centre), atol=0.05)


def test_all_frames_again_loses_and_doubles_nothing(viewer, dock, disc, answer, wait, tmp_path):
    def run_frames(steps):
        dock.session.method.form.fields["steps"].value = steps
        dock.method_page.frames_button.click()
        assert "of 2 frames were accepted" in wait(dock.worker)
        return (tmp_path / "summary.csv").read_text(encoding="utf-8-sig")

    viewer.add_image(np.stack([disc.data, disc.data.T]), axis_labels="tyx")
    dock.data_page.data.editor.axes[0].setValue(1)
    answer(tmp_path)
    first, layers = run_frames(20), list(viewer.layers)
    np.testing.assert_array_equal(layers[1].extent.world, layers[0].extent.world)
    assert (run_frames(20), list(viewer.layers)) == (first, layers)
    assert run_frames(10) == first
    assert len((tmp_path / "settings 2" / "summary.csv").read_text("utf-8").splitlines()) == 3
    assert len(viewer.layers) == 5
    assert all(layer in viewer.layers for layer in layers)
    assert layers[1].data.any(axis=(1, 2)).all()
