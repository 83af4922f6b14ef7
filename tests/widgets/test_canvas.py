"""What the main dock draws in the viewer."""

import inspect

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from napari_edgerefine.widgets.model.layers.snapshots import take_snapshot


def panels(viewer):
    layers = list(map(inspect.unwrap, viewer.layers))
    cells = viewer.canvas.grid.iter_viewboxes(layers)
    return [[layers[index].name for index in cell if layers[index].visible] for _, cell in cells]


def run(dock, wait):
    dock.session.method.form.fields["steps"].value = 20
    dock.run_button.click()
    assert wait(dock.worker).startswith("Accepted")


def test_an_image_and_run_give_outlines_on_it_beside_the_field(viewer, dock, disc, wait):
    image, changes = viewer.add_image(disc.data, name="mine"), []
    image.events.visible.connect(lambda event: changes.append(event))
    viewer.add_image(disc.truth, name="other")
    expected = [["other", "mine", "labels: mine"], ["refined: mine"]]
    for _ in range(2):
        run(dock, wait)
        assert panels(viewer) == expected
        for tab in (1, 0, 3):
            dock.tabs.setCurrentIndex(tab)
            wait(dock.session.phases.reader)
        dock.data_page.check_button.click()
        wait(dock.worker)
        assert [cell[-1] for cell in panels(viewer) if cell][-3:] == [
            "mine",
            "predicted",
            "residual",
        ]
    run(dock, wait)
    assert viewer.layers["labels: mine"].contour == 1
    viewer.layers.remove("other")
    assert panels(viewer) == [["mine", "labels: mine"], ["refined: mine"]]
    dock.result_page.difference_box.click()
    assert panels(viewer) == [["mine", "labels: mine"], ["difference: mine"]]
    assert not changes


def test_a_typed_voxel_size_reaches_the_results_and_leaves_the_image(viewer, ready, wait, enter):
    image = viewer.layers["data"]
    image.translate, image.rotate = (3, 4), 20
    enter(ready.data_page.geometry_rows.editors["spacing"], "0.25")
    enter(ready.data_page.geometry_rows.editors["unit"], "um")
    assert ready.data_page.physics.chooser.form.labels["sigma"].text() == "σ (µm)"
    run(ready, wait)
    assert tuple(image.scale) == (1, 1)
    for layer in (viewer.layers["labels: data"], viewer.layers["refined: data"]):
        assert (tuple(layer.scale), str(layer.units[0])) == ((0.25, 0.25), "micrometer")
        np.testing.assert_allclose(layer.data_to_world((5, 30)), image.data_to_world((5, 30)))
        assert (take_snapshot(layer).spacing, take_snapshot(layer).unit) == ((0.25, 0.25), "µm")


def test_the_profile_and_the_preview_box_lie_in_the_plane_on_screen(viewer, dock, wait, qtbot):
    ball = np.linalg.norm(np.indices((14, 18, 22)).T - (7, 9, 11), axis=-1).T < 5
    noise = np.random.default_rng(0).normal(0, 0.02, ball.shape)
    viewer.add_image(gaussian_filter(ball * 1.0, 1.5) + noise, scale=(2, 2, 2), units=("mm",) * 3)
    # The viewer then counts in µm.
    viewer.add_points([[0, 0, 0]], units=("um",) * 3, visible=False)
    run(dock, wait)
    dock.result_page.profile_box.click()
    viewer.dims.set_point(2, 24_000)
    viewer.dims.order = (2, 0, 1)
    qtbot.waitUntil(lambda: viewer.layers["profile line"].data[0][0, 2] == 12)
    np.testing.assert_array_equal(
        viewer.layers["profile line"].data, [[[6.5, 0, 12], [6.5, 17, 12]]]
    )
    assert dock.result_page.profile_plot.curves["refined"].getData()[0][-1] == pytest.approx(34)

    dock.tabs.setCurrentWidget(dock.phases_page)
    dock.phases_page.preview_box.click()
    qtbot.waitUntil(lambda: "preview" in viewer.layers, timeout=60_000)
    assert set(viewer.layers["preview box"].data[0][:, 2]) == {12}
    assert viewer.layers["preview"].data.shape[2] == 9
