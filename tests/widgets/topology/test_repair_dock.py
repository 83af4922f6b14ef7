import dask.array as da
import numpy as np
import pytest

from napari_edgerefine.topology import Model, Training, betti, repair
from napari_edgerefine.topology.shapes import membranes
from napari_edgerefine.widgets.topology import repair_dock


@pytest.fixture
def dock(viewer):
    dock = repair_dock.RepairDock(viewer)
    viewer.window.add_dock_widget(dock)
    return dock


def test_from_preview_to_a_trained_and_applied_repair(viewer, qtbot, wait, tmp_path, monkeypatch):
    viewer.open_sample("napari-edgerefine", "membranes")
    clean = viewer.layers["clean membranes"].data.copy()
    _, preview = viewer.window.add_plugin_dock_widget("napari-edgerefine", "Topology preview")
    preview.sliders["locality"].setValue(0.9)
    preview.sliders["blobs"].setValue(0.3)
    qtbot.waitUntil(lambda: preview.up_to_date, timeout=30_000)
    preview.keep_button.click()
    broken = viewer.layers["clean membranes perturbed"]

    _, dock = viewer.window.add_plugin_dock_widget("napari-edgerefine", "Topology repair")
    dock.training.form.set_value(Training(steps=20))
    dock.training.train_button.click()
    assert "Repair now uses these weights" in wait(dock.worker)
    losses = dock.training.curves["held out"].getData()[1]
    assert losses[-1] < losses[0]
    monkeypatch.setattr(repair_dock, "ask_save", lambda *_: tmp_path / "cells.safetensors")
    dock.save_button.click()

    dock.source.set_layer(broken)
    dock.repair_button.click()
    assert wait(dock.worker).startswith("Repaired")
    repaired = viewer.layers["clean membranes perturbed repaired"].data
    saved = Model.load(tmp_path / "cells.safetensors")
    np.testing.assert_allclose(repaired, repair(broken.data, saved), atol=1e-5)
    before, after = betti(broken.data > 0.5), betti(repaired > 0.5)
    assert after[0] < before[0] / 2
    assert after[1] > before[1]
    assert f"Holes (β1): {before[1]} → {after[1]}" in dock.numbers.text()
    dock.before.setChecked(True)
    assert not any(layer.visible for layer in dock.layers)
    np.testing.assert_array_equal(viewer.layers["clean membranes"].data, clean)


def test_cancel_keeps_the_best_weights(viewer, dock, qtbot, wait):
    rng = np.random.default_rng(0)
    viewer.add_labels(np.stack([membranes((96, 96), rng, 30) for _ in range(5)]).astype("u1"))
    dock.training.use.setCurrentIndex(dock.training.use.findData("slices"))
    dock.training.form.set_value(Training(steps=200, start="scratch"))
    dock.training.train_button.click()
    curve = dock.training.curves["held out"]
    qtbot.waitUntil(lambda: curve.yData is not None and len(curve.yData) > 1, timeout=120_000)
    dock.bar.cancel_button.click()
    assert wait(dock.worker).startswith("Stopped at step")
    model = dock.weights.currentData()
    assert (model.ndim, model.record["validation_loss"]) == (2, curve.yData.min())


def test_classes_are_marked_where_they_lie(viewer, dock, wait):
    bar = np.zeros((40, 60), np.float32)
    bar[18:22] = 1
    bar[:, 28:32] *= 0.2
    source = viewer.add_image(np.stack([1 - bar, bar]), name="<b>", scale=(1, 3, 3), rotate=30)
    dock.classes.setCurrentIndex(1)
    dock.repair_button.click()
    assert wait(dock.worker) == "Repaired <b>. Joins: 1. Removals: 0."
    assert dock.numbers.text().startswith("Class 1\nObjects (β0): 2 → 1")
    rings = dock.layers[-1]
    [join] = rings.data
    np.testing.assert_allclose(join, (1, 20, 30), atol=2)
    assert join[0] == 1
    np.testing.assert_allclose(rings.data_to_world(join), source.data_to_world(join))


def test_bad_input_gets_a_message_and_no_layers(viewer, dock, wait, tmp_path):
    layer = viewer.add_image(np.linspace(-4, 4, 400).reshape(20, 20))
    dock.repair_button.click()
    assert "not a probability map" in wait(dock.worker)
    dock.training.train_button.click()
    assert "Threshold it first" in wait(dock.worker)
    dock.open_weights(tmp_path / "missing.safetensors")
    assert "cannot be read" in wait(dock.worker)
    assert list(viewer.layers) == [layer]


def test_a_volume_beyond_the_memory_is_refused(viewer, dock):
    huge = da.zeros((10**7, 256, 256), chunks=(10**5, 256, 256), dtype="u1")
    viewer.add_image(huge, contrast_limits=(0, 1), visible=False)
    dock.repair_button.click()
    assert "Choose a region" in dock.worker.message


def test_a_grey_picture_saved_as_rgb_is_repaired_and_the_selected_layer_is_preselected(
    viewer, wait
):
    grey = np.zeros((48, 64), np.uint8)
    grey[20:24, :30] = grey[20:24, 34:] = 250
    viewer.add_image(np.zeros((48, 64)), name="other")
    viewer.add_image(np.stack([grey] * 3, axis=-1), rgb=True, name="wall")
    _, dock = viewer.window.add_plugin_dock_widget("napari-edgerefine", "Topology repair")
    dock.repair_button.click()
    assert wait(dock.worker).startswith("Repaired wall")
    np.testing.assert_allclose(viewer.layers["wall repaired"].data, repair(grey), atol=1e-5)
