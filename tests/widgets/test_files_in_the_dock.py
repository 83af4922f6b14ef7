"""Samples, scans, saved runs, series and tiles, through the window."""

import csv
import json

import dask.array as da
import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from npe2 import PluginManager
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent
from scipy.ndimage import gaussian_filter

from napari_edgerefine import memory, operators
from napari_edgerefine.widgets.refine.dock import find_dock

PLUGIN = "napari-edgerefine"


pytestmark = pytest.mark.usefixtures("installed")


def save(dock, title, wait):
    entries = {entry.text(): entry for entry in dock.result_page.save_menu.actions()}
    entries[title].trigger()
    return wait(dock.worker)


def test_a_dropped_tank_fills_in_the_dock(viewer, tank_file, wait, installed):
    viewer.open(tank_file(-1, 1, dropped=2)[0], plugin=None)
    dock = find_dock(viewer)
    dock.session.physics.set_value(operators.TankPhysics(size=32))
    dock.run_button.click()
    assert wait(dock.worker).startswith("Accepted")
    (labels,) = (layer for layer in viewer.layers if layer.name.startswith("labels"))
    assert labels.data.max() == 2
    np.testing.assert_allclose(np.multiply(labels.data.shape, labels.scale), 230)


def test_from_a_dropped_scan_to_a_saved_report(viewer, disc, wait, answer, tmp_path):
    angles = np.arange(0, 360, 15.0)
    geometry = {
        "pixel": 0.5,
        "bins": 40,
        "pitch": 1.0,
        "source_origin": 100,
        "source_detector": 200,
    }
    sinogram = operators.FanBeam((32, 32), angles, **geometry)(disc.truth * 0.05)
    sinogram += np.random.default_rng(0).normal(0, 0.004, sinogram.shape)
    parameters = {
        "angles": angles,
        "distanceSourceOrigin": 100.0,
        "distanceSourceDetector": 200.0,
        "pixelSizePost": 1.0,
        "effectivePixelSizePost": 0.5,
        "geometryType": "Cone",
    }
    scan = {"CtDataFull": {"sinogram": sinogram, "parameters": parameters}}
    scipy.io.savemat(tmp_path / "scan.mat", scan)
    viewer.open(tmp_path / "scan.mat", plugin=None)
    dock = find_dock(viewer)
    dock.run_button.click()
    assert wait(dock.worker).startswith("Accepted")
    labels = viewer.layers["labels: scan"]
    area = labels.data.sum() * np.prod(labels.scale)
    assert area == pytest.approx(np.pi * 4.5**2, rel=0.05)
    report = answer(tmp_path / "report.html")
    assert save(dock, "Report…", wait) == f"Saved {report}"
    assert "Accepted" in report.read_text(encoding="utf-8")


def test_raw_counts_show_as_sinograms_and_keep_their_mask(viewer, tmp_path):
    attenuation = np.random.default_rng(0).random((6, 2, 9))
    counts = 1000 * np.exp(-attenuation) + 10
    counts[4, 1, 3] = 0
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file["exchange/data"], file["exchange/theta"] = counts, np.arange(6) * 30.0
        file["exchange/data_white"] = np.full((1, 2, 9), 1010.0)
        file["exchange/data_dark"] = np.full((1, 2, 9), 10.0)
    (layer,) = viewer.open(tmp_path / "scan.h5", plugin=PLUGIN)
    assert layer.data.shape == (2, 6, 9)
    dock = find_dock(viewer)
    dock.data_page.data.editor.region.setText(":, ::2, :")
    problem = dock.session.request().problem()
    assert np.argwhere(~problem.mask).tolist() == [[2, 1, 3]]
    np.testing.assert_allclose(
        problem.data[problem.mask], attenuation[::2][problem.mask], atol=1e-5
    )
    np.testing.assert_array_equal(
        dock.session.request().inputs().attachments["angles"], [0, 60, 120]
    )


def test_from_optics_to_object_volumes(viewer, dock, wait, answer, enter, tmp_path):
    spacing, shape = (0.3, 0.13, 0.13), (12, 28, 28)
    grid = np.moveaxis(np.indices(shape), 0, -1)
    ball = np.linalg.norm((grid - (5.5, 13, 14)) * spacing, axis=-1) < 1
    psf = operators.widefield_psf(
        (23, 55, 55), (300, 130, 130), na=1.4, wavelength=461, index=1.515
    )
    counts = np.random.default_rng(0).poisson(operators.Blur(shape, psf, "zero")(ball * 2000) + 100)
    tifffile.imwrite(tmp_path / "stack.tif", counts.astype(np.uint16))
    viewer.open(tmp_path / "stack.tif")
    page = dock.data_page
    enter(page.geometry_rows.editors["spacing"], "0.3, 0.13, 0.13")
    enter(page.geometry_rows.editors["unit"], "um")
    form = page.physics.chooser.form
    form.editors["psf"].setCurrentText("widefield")
    enter(form.editors["na"], "1.4")
    enter(form.editors["wavelength"], "461")
    viewer.dims.set_point(0, 0)
    dock.run_button.click()
    assert wait(dock.worker).startswith("Accepted")
    assert viewer.layers["labels: stack"].data[round(viewer.dims.point[0])].any()
    table = answer(tmp_path / "objects.csv")
    save(dock, "Objects…", wait)
    (found,) = csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines())
    volume = next(float(value) for name, value in found.items() if name.startswith("volume"))
    assert volume == pytest.approx(ball.sum() * np.prod(spacing), rel=0.1)

    answer(tmp_path / "mesh")
    save(dock, "Mesh…", wait)
    assert (tmp_path / "mesh.ply").read_bytes().startswith(b"ply")
    assert "exists" in save(dock, "Mesh…", wait)


def test_a_saved_run_reopens_and_runs_again_to_the_same_result(
    viewer, ready, wait, answer, tmp_path, qtbot
):
    for layer in viewer.layers:
        layer.translate, layer.rotate = (3, 4), 15
    ready.phases_page.table.modes[1].setCurrentText("free")
    ready.run_button.click()
    wait(ready.worker)
    first, corner = ready.session.results.run, viewer.layers[-1].data_to_world((31, 0))
    folder = answer(tmp_path / "run")
    save(ready, "Whole run…", wait)
    assert "A run is saved here" in save(ready, "Whole run…", wait)
    viewer.layers.clear()
    viewer.window.remove_dock_widget(ready)

    viewer.open(folder / "run.json", plugin=None)
    dock = find_dock(viewer)
    qtbot.waitUntil(lambda: dock.session.results.run is not None)
    assert dock.session.settings() == first.settings
    assert first.outcome.report.verdict in dock.result_page.report.toPlainText()
    np.testing.assert_allclose(viewer.layers[-1].data_to_world((31, 0)), corner)
    dock.run_button.click()
    wait(dock.worker)
    np.testing.assert_array_equal(
        dock.session.results.run.outcome.candidate, first.outcome.candidate
    )

    viewer.layers.clear()
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(str(folder))])
    buttons = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    dock.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, *buttons))
    wait(dock.worker)
    assert dock.session.sources.smooth.layer.name == "run smooth"


def test_settings_are_saved_and_loaded_with_their_psf(viewer, ready, wait, answer, tmp_path):
    physics, psf = ready.session.physics, gaussian_filter(np.pad([[1.0]], 7), 2)
    physics.form.fields["psf"].value = "measured"
    ready.session.sources.attached["psf"].set(viewer.add_image(psf))
    before = ready.session.settings()
    answer(tmp_path / "settings.json")
    ready.batch_page.save_button.click()
    wait(ready.worker)
    assert json.loads((tmp_path / "settings.json").read_text())["method"]["steps"] == 20
    viewer.layers.pop()
    physics.choose("fan")
    ready.batch_page.load_button.click()
    wait(ready.worker)
    assert ready.session.settings() == before
    np.testing.assert_array_equal(ready.session.request().inputs().attachments["psf"], psf)


def test_all_frames_run_past_a_bad_one(viewer, ready, disc, wait, answer, tmp_path):
    frames = np.stack([disc.data, np.full((32, 32), np.nan), disc.data.T])
    ready.session.sources.smooth.set_layer(None)
    ready.session.sources.data.set_layer(
        viewer.add_image(frames, axis_labels="tyx", scale=(5, 1, 1))
    )
    answer(tmp_path)
    ready.method_page.frames_button.click()
    assert wait(ready.worker).startswith("2 of 3 frames")
    labels = viewer.layers[-2]
    assert tuple(labels.scale) == (5, 1, 1)
    assert np.mean(labels.data[2] == (disc.truth.T > 0.5)) > 0.98
    assert not labels.data[1].any()
    assert (tmp_path / "summary.csv").exists()


def test_a_volume_too_large_is_refused_at_once_and_tiles_are_offered(viewer, ready):
    huge = da.zeros((9000, 1000, 1000), dtype=np.uint8, chunks=(1, 1000, 1000))
    ready.session.sources.smooth.set_layer(None)
    ready.session.sources.data.set_layer(
        viewer.add_image(huge, contrast_limits=(0, 1), visible=False)
    )
    ready.run_button.click()
    assert not ready.worker.busy
    assert "GB" in ready.worker.message
    assert ready.offer_button.isVisible()


def test_the_offered_tiles_give_a_result(viewer, ready, disc, wait, answer, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(memory, "available_bytes", lambda: 1000)
        ready.run_button.click()
    answer(tmp_path / "tiled")
    ready.offer_button.click()
    assert wait(ready.worker).startswith("Accepted")
    assert np.mean(np.asarray(viewer.layers["labels: data"].data) == (disc.truth > 0.5)) > 0.98


def test_other_files_are_left_to_other_readers(tmp_path):
    for path in (tmp_path, tmp_path / "a.tif", tmp_path / "a.zarr", tmp_path / "a.json"):
        readers = PluginManager.instance().iter_compatible_readers([str(path)])
        assert PLUGIN not in {reader.plugin_name for reader in readers}
