import dask.array as da
import nibabel
import numpy as np
import pytest
from qtpy.QtCore import Qt

from napari_edgerefine.operators import BlurPhysics
from napari_edgerefine.topology import Model, Training, betti, propose, repair
from napari_edgerefine.topology.shapes import membranes
from napari_edgerefine.widgets.refine.dock import open_dock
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

    dock.session.source.set_layer(broken)
    dock.repair_button.click()
    assert wait(dock.worker).startswith("Repaired")
    repaired = viewer.layers["repaired: …nes perturbed"].data
    saved = Model.load(tmp_path / "cells.safetensors")
    np.testing.assert_allclose(repaired, repair(broken.data, saved), atol=1e-5)
    before, after = betti(broken.data > 0.5), betti(repaired > 0.5)
    assert after[0] < before[0] / 2
    assert after[1] > before[1]
    assert f"Holes (β1): {before[1]} → {after[1]}" in dock.numbers.text()
    dock.before.setChecked(True)
    assert not any(layer.visible for layer in dock.session.layers.outputs.layers())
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


def faint_bar():
    bar = np.zeros((40, 60), np.float32)
    bar[18:22] = 1
    bar[:, 28:32] *= 0.2
    return bar


def test_a_softmax_is_found_and_its_class_map_lies_on_it(viewer, dock, wait):
    bar = faint_bar()
    place = {"scale": (1, 3, 3), "rotate": 30, "translate": (0, 5, 7)}
    source = viewer.add_image(np.stack([1 - bar, bar]), name="<b>", **place)
    assert dock.classes.currentData() == 0
    dock.repair_button.click()
    assert wait(dock.worker).startswith("Repaired <b>. Joins: 1. Removals: 0.")
    assert dock.numbers.text().startswith("Class 1\nObjects (β0): 2 → 1")
    classes, rings = viewer.layers["repaired: <b>"], viewer.layers["rings: <b>"]
    np.testing.assert_array_equal(classes.data, repair(source.data))
    [join] = rings.data
    np.testing.assert_allclose(join, (20, 30), atol=2)
    for layer in (classes, rings):
        np.testing.assert_allclose(layer.data_to_world(join), source.data_to_world((0, *join))[1:])


def test_changes_are_visited_rejected_and_taken_by_confidence(viewer, dock, qtbot, wait):
    viewer.open_sample("napari-edgerefine", "membranes")
    source = viewer.layers["membrane probability"]
    source.scale = (2, 2)
    dock.session.source.set_layer(source)
    dock.repair_button.click()
    wait(dock.worker)
    proposal, table = propose(source.data), dock.changes.table
    repaired, accepted = dock.session.layers.result, proposal.above()
    assert table.model().rowCount() == len(proposal.changes)

    cell = table.visualRect(table.model().index(2, 1)).center()
    qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=cell)
    centre = viewer.scene.camera.center[-2:]
    np.testing.assert_allclose(centre, 2 * np.array(proposal.changes[2].position))
    numbers = dock.numbers.text()
    qtbot.keyClick(table, Qt.Key.Key_Space)
    accepted[2] = False
    np.testing.assert_array_equal(repaired.data, proposal.probability(accepted))
    assert dock.numbers.text() != numbers

    dock.changes.slider.setValue(0)
    accepted = np.arange(len(accepted)) != 2
    np.testing.assert_array_equal(repaired.data, proposal.probability(accepted))
    dock.changes.reset_button.click()
    dock.changes.slider.setValue(100)
    np.testing.assert_array_equal(repaired.data, source.data)
    assert "is unchanged" in dock.worker.message

    viewer.layers.remove(repaired)
    assert (dock.numbers.text(), table.model().rowCount()) == ("", 0)


def test_labels_keep_their_ids_and_the_image_decides(viewer, dock, wait):
    truth = np.where(faint_bar() > 0, 9, 1).astype(np.uint16)
    labels = viewer.add_labels(np.where(faint_bar() == 1, 9, 1).astype(np.uint16), name="ids")
    labels.data[:, :8] = labels.data[:, -8:] = truth[:, :8] = truth[:, -8:] = 1
    dock.repair_button.click()
    assert "background" in wait(dock.worker)
    dock.background.setValue(1)
    dock.repair_button.click()
    assert wait(dock.worker).startswith("ids is unchanged. Offered but not made: 1.")
    noise = np.random.default_rng(0).normal(0, 1, truth.shape)
    dock.session.image.set_layer(viewer.add_image(truth + noise))
    dock.repair_button.click()
    assert wait(dock.worker).startswith("Repaired ids. Joins: 1.")
    np.testing.assert_array_equal(dock.session.layers.result.data, truth)


def test_a_refinement_is_handed_over_and_back_in_one_click(viewer, dock, wait, disc):
    dock.refinement_button.click()
    assert "no refinement yet" in dock.worker.message
    main = open_dock(viewer)
    main.session.sources.data.set_layer(viewer.add_image(disc.data.copy(), name="data"))
    main.session.physics.set_value(BlurPhysics(psf="gaussian", sigma=2.0))
    main.session.method.form.fields["steps"].value = 20
    main.run_button.click()
    wait(main.session.worker)
    dock.refinement_button.click()
    wait(dock.worker)
    assert "Objects (β0): 1 → 1" in dock.numbers.text()
    mask = dock.session.layers.outputs.get("labels").data
    assert (mask != main.session.results.run.outcome.labels).mean() < 0.02
    dock.refine_button.click()
    wait(main.session.worker)
    np.testing.assert_array_equal(main.session.results.run.inputs.labels, mask)
    dock.refinement_button.click()
    wait(dock.worker)
    refined = main.session.results.run.outcome.objects
    np.testing.assert_array_equal(dock.session.layers.outputs.get("labels").data, refined)


def test_repaired_labels_are_refined_on_the_image_and_never_on_the_map(viewer, dock, wait, disc):
    viewer.add_labels(np.where(disc.truth > 0.5, 7, 1).astype(np.uint8))
    dock.background.setValue(1)
    dock.repair_button.click()
    wait(dock.worker)
    dock.refine_button.click()
    assert "Pick it under Image" in dock.worker.message
    dock.session.image.set_layer(viewer.add_image(disc.data.copy()))
    dock.refine_button.click()
    main = open_dock(viewer).session
    wait(main.worker)
    assert np.unique(main.results.run.outcome.objects).tolist() == [0, 7]


def test_bad_input_gets_a_message_and_no_layers(viewer, dock, wait, tmp_path):
    layer = viewer.add_image(np.linspace(-4, 4, 400).reshape(20, 20))
    dock.repair_button.click()
    assert "not a probability map" in wait(dock.worker)
    dock.training.train_button.click()
    assert "Threshold it first" in wait(dock.worker)
    dock.open_weights(tmp_path / "missing.safetensors")
    assert "cannot be read" in wait(dock.worker)
    assert list(viewer.layers) == [layer]


def test_a_nifti_map_is_opened_and_its_repair_saved_in_the_same_place(dock, wait, answer, tmp_path):
    affine = np.array([[-0.5, 0, 0, 9], [0, 0.5, 0, -4], [0, 0, 0.5, 2], [0, 0, 0, 1]])
    volume = np.pad(np.stack([faint_bar()] * 4), ((4, 4), (0, 0), (0, 0)))
    nibabel.save(nibabel.Nifti1Image(volume.T, affine), answer(tmp_path / "map.nii"))
    dock.picker.open_button.click()
    dock.repair_button.click()
    wait(dock.worker)
    (tmp_path / "mask-changes.csv").write_text("mine")
    answer(tmp_path / "mask.nii.gz")
    dock.export_button.click()
    assert wait(dock.worker).endswith("mask-changes.new.csv")
    saved = nibabel.load(tmp_path / "mask.nii.gz")
    np.testing.assert_allclose(saved.affine, affine, atol=1e-6)
    np.testing.assert_array_equal(saved.get_fdata().T, repair(volume) > 0.5)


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
    np.testing.assert_allclose(viewer.layers["repaired: wall"].data, repair(grey), atol=1e-5)
