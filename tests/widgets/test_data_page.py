"""What users bring to the main dock as layers."""

import threading

import dask.array as da
import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QEvent
from qtpy.QtGui import QFocusEvent
from qtpy.QtWidgets import QApplication
from scipy.ndimage import gaussian_filter
from skimage.transform import radon

from napari_edgerefine import operators
from napari_edgerefine.operators import registry


def run(dock, wait):
    dock.run_button.click()
    message = wait(dock.worker)
    assert dock.worker.tone in ("good", "bad"), message
    return dock.session.results.run


def test_outputs_lie_on_their_input_and_sizes_are_physical(viewer, ready, wait):
    for layer in viewer.layers:
        layer.scale, layer.translate, layer.rotate = (0.25, 0.25), (3, -4), 20
        layer.affine = [[2, 0, 1], [0, 2, 5], [0, 0, 1]]
        layer.units, layer.axis_labels = ("um", "um"), ("row", "column")
    ready.session.physics.form.fields["sigma"].value = 1.0
    result = run(ready, wait)
    assert result.outcome.accepted
    assert (result.spacing, result.unit) == ((0.5, 0.5), "µm")
    smooth = viewer.layers["smooth"]
    for layer in (viewer.layers["refined: data"], viewer.layers["labels: data"]):
        np.testing.assert_allclose(layer.data_to_world((5, 30)), smooth.data_to_world((5, 30)))
        assert (layer.units, layer.axis_labels) == (smooth.units, smooth.axis_labels)


def test_types_and_scales_of_layers_give_the_same_labels(viewer, ready, disc, wait):
    expected = run(ready, wait).outcome

    def read_only_and_strided(values):
        values = np.repeat(values, 2, axis=1)[:, ::2]
        values.flags.writeable = False
        return values

    for convert in (
        lambda values: (values * 20_000 + 3000).astype(">u2"),
        lambda values: values.astype(np.float16),
        lambda values: values * 1e-9,
        lambda values: values.astype(float) * 1e9 + 1e12,
        read_only_and_strided,
    ):
        viewer.layers["data"].data = convert(disc.data)
        viewer.layers["smooth"].data = convert(disc.smooth)
        outcome = run(ready, wait).outcome
        assert outcome.accepted == expected.accepted
        assert np.mean(outcome.labels != expected.labels) < 0.003
        np.testing.assert_array_equal(viewer.layers["data"].data, convert(disc.data))


def test_faults_of_layers_are_named_or_masked(viewer, ready, disc, wait):
    viewer.layers["data"].data[3, 4:7] = np.nan
    run(ready, wait)
    assert "3 NaN" in ready.result_page.report.toPlainText()
    for smooth, cause in (
        (np.where(disc.truth > 0.5, np.inf, 0), "NaN or infinite"),
        (np.ones((32, 32)), "constant"),
        (disc.smooth[:20], "shape"),
    ):
        viewer.layers["smooth"].data = smooth
        ready.run_button.click()
        assert cause in wait(ready.worker)
    red = np.full((32, 32, 3), (200, 0, 0), np.uint8)
    ready.session.sources.data.set_layer(viewer.add_image(red, rgb=True))
    assert "Split RGB" in ready.worker.message


def test_a_lazy_layer_is_read_in_the_background_at_the_chosen_part(viewer, ready, disc, wait):
    readers = []

    def read(block):
        readers.append(threading.current_thread())
        return block

    values = np.zeros((3, 2, 40, 40), np.float32)
    values[1, 1, 8:, :32] = disc.data
    lazy = da.from_array(values, chunks=(1, 1, 40, 40)).map_blocks(read, dtype=np.float32)
    layer = viewer.add_image(lazy, axis_labels="tcyx", contrast_limits=(0, 1), visible=False)
    page = ready.data_page
    page.smooth.choice.set_layer(None)
    page.data.choice.set_layer(layer)
    page.data.editor.axes[0].setValue(1)
    page.data.editor.axes[1].setValue(1)
    page.data.editor.region.setText("8:, :32")
    readers.clear()
    request = ready.session.request()
    assert not readers
    np.testing.assert_array_equal(request.inputs().data, disc.data)
    np.testing.assert_array_equal(run(ready, wait).inputs.data, disc.data)
    assert tuple(viewer.layers[-1].data_to_world((0, 0, 0, 0))) == (1, 1, 8, 0)


def test_a_psf_file_is_resampled_from_its_scale(viewer, ready, wait, answer, tmp_path):
    for layer in viewer.layers:
        layer.scale, layer.units = (200, 200), ("nm", "nm")
    point = np.pad([[1.0]], 20)
    psf = (gaussian_filter(point, 4) * 5000).astype(np.float32)
    path = answer(tmp_path / "psf.tif")
    tifffile.imwrite(path, psf, imagej=True, resolution=(10, 10), metadata={"unit": "um"})
    physics = ready.data_page.physics
    physics.chooser.form.editors["psf"].setCurrentText("measured")
    physics.inputs["psf"].open_button.click()
    wait(ready.worker)
    point = np.zeros((32, 32))
    point[16, 16] = 1
    blurred = ready.session.request().problem().operator(point)
    np.testing.assert_allclose(blurred, gaussian_filter(point, 2), atol=2e-3)
    run(ready, wait)
    assert "resampled" in ready.result_page.report.toPlainText()


def test_a_support_is_taken_from_shapes_or_labels_on_any_grid(viewer, ready):
    page, (rows, columns) = ready.data_page, np.mgrid[:32, :32]
    page.draw_button.click()
    assert "Draw one or more" in ready.worker.message
    page.support.choice.layer.add_ellipses(np.array([[15, 17], [10.4, 12.4]]))
    inside = np.hypot((rows - 15) / 10.4, (columns - 17) / 12.4) < 1
    np.testing.assert_array_equal(ready.session.request().problem().support, inside)
    coarse = np.ones((4, 5), int)
    page.support.choice.set_layer(viewer.add_labels(coarse, scale=(4, 4), translate=(9.5, 5.5)))
    inside = (rows >= 8) & (rows < 24) & (columns >= 4) & (columns < 24)
    np.testing.assert_array_equal(ready.session.request().problem().support, inside)


def test_projections_take_an_angle_file_a_centre_and_air(
    viewer, dock, disc, wait, answer, tmp_path
):
    angles = np.arange(0, 180, 6)
    sinogram = np.pad(radon(disc.truth, angles).T, ((0, 0), (5, 0)))
    page = dock.data_page
    viewer.add_image(sinogram + np.random.default_rng(0).normal(0, 0.05, sinogram.shape))
    dock.session.physics.choose("parallel")
    answer(tmp_path / "angles.csv").write_text("angle\n" + "\n".join(map(str, angles)))
    page.physics.inputs["angles"].open_button.click()
    page.centre_button.click()
    wait(dock.worker)
    assert dock.session.settings().physics.centre == pytest.approx(21, abs=0.2)
    page.model_rows.editors["air_support"].click()
    page.data.editor.region.setText("::2, :")
    support = dock.session.request().problem().support
    assert support[18, 18]
    assert not support[-1].any()
    np.testing.assert_array_equal(
        dock.session.request().inputs().attachments["angles"], angles[::2]
    )
    page.data.choice.set_layer(viewer.add_image(sinogram.T))
    dock.run_button.click()
    assert "transposed" in wait(dock.worker)


def test_points_come_from_a_layer_or_a_table(viewer, dock, answer, tmp_path):
    page = dock.data_page
    dock.session.physics.choose("photoacoustic")
    key, points = next(iter(page.physics.inputs.items()))
    page.data.choice.set_layer(viewer.add_image(np.zeros((2, 9))))
    field = viewer.add_image(np.zeros((8, 8, 8)), scale=(2, 1, 1), translate=(10, 0, 5))
    page.smooth.choice.set_layer(field)
    points.picker.choice.set_layer(viewer.add_points([[10, 1, 7], [14, 3, 5]]))
    np.testing.assert_array_equal(dock.session.request().attachments[key], [[0, 1, 2], [4, 3, 0]])
    points.picker.choice.set_layer(None)
    answer(tmp_path / "sensors.csv").write_text("z,y,x\n0,1,2\n0,3,4\n")
    points.open_button.click()
    np.testing.assert_array_equal(dock.session.request().attachments[key], [[0, 1, 2], [0, 3, 4]])


def test_physics_registered_from_the_console_appears_and_runs(viewer, ready, disc, wait, request):
    halved = operators.Function((32, 32), lambda field: field / 2)
    physics = registry.register_operator("Half <b>light", halved)
    request.addfinalizer(lambda: registry.unregister(physics.key))
    box = ready.data_page.physics.chooser.box
    QApplication.sendEvent(box, QFocusEvent(QEvent.Type.FocusIn))
    box.setCurrentText("Half <b>light")
    viewer.layers["data"].data = (disc.truth + disc.data - disc.smooth) / 2
    assert run(ready, wait).outcome.report.phase_values[1] == pytest.approx(1, abs=0.05)


def test_an_image_alone_is_refined_without_physics(viewer, dock, disc, wait):
    viewer.add_image(disc.data)
    dock.session.physics.choose("identity")
    run(dock, wait)
    assert "no physics" in dock.result_page.report.toPlainText().lower()
