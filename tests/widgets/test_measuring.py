import csv

import numpy as np
import pytest
from qtpy.QtCore import Qt
from scipy.ndimage import gaussian_filter

from napari_edgerefine import pipeline

Y, X = np.indices((48, 80))
DEPTHS = np.stack([9 - np.hypot(Y - y, X - x) for y, x in ((14, 14), (32, 40), (16, 64))])
IMAGE = gaussian_filter((DEPTHS + 0.5).clip(0, 1).sum(0), 1.3)
IMAGE = IMAGE + np.random.default_rng(0).normal(0, 0.02, IMAGE.shape)
AREA = np.pi * 81 * 0.25


@pytest.fixture
def listed(dock, qtbot):
    """Wait until the table lists these ids, and return its areas."""
    model = dock.result_page.objects.model

    def areas(ids):
        def rows():
            return [model.entry(row) for row in range(model.rowCount())]

        qtbot.waitUntil(lambda: [row["object"] for row in rows()] == ids, timeout=60_000)
        return [row["area"] for row in rows()]

    return areas


def test_given_labels_are_listed_painted_and_corrected(
    viewer, dock, wait, listed, answer, qtbot, tmp_path, monkeypatch
):
    place = {"scale": (0.5, 0.5), "translate": (100, 0)}
    viewer.add_image(IMAGE, **place)
    rough = viewer.add_labels(5 * (DEPTHS[0] > -1) + 8 * (DEPTHS[1] > 1), **place)
    sources, panel = dock.session.sources, dock.result_page.objects
    sources.smooth.set_layer(rough)
    assert (sources.smooth.layer, sources.labels.layer) == (None, rough)
    dock.run_button.click()
    assert wait(dock.worker).startswith("Accepted")
    assert listed([5, 8]) == pytest.approx([AREA] * 2, rel=0.02)
    layer = dock.session.measuring.layer
    assert layer.features["index"].tolist() == [5, 8]

    dock.result_page.views.setCurrentWidget(panel)
    cell = panel.view.visualRect(panel.model.index(1, 0)).center()
    qtbot.mouseClick(panel.view.viewport(), Qt.MouseButton.LeftButton, pos=cell)
    assert viewer.scene.camera.center[1:] == pytest.approx((116, 20), abs=0.1)
    assert layer.selected_label == 8

    layer.fill((14, 14), 0)
    listed([8])
    layer.undo()
    listed([5, 8])
    layer.brush_size = 3
    layer.paint((16, 64), 2)
    table = answer(tmp_path / "objects.csv")
    next(one for one in dock.result_page.save_menu.actions() if one.text() == "Objects…").trigger()
    wait(dock.worker)
    rows = csv.DictReader(table.read_text("utf-8-sig").splitlines())
    assert [row["object"] for row in rows] == ["2", "5", "8"]

    with monkeypatch.context() as patch:
        patch.delattr(pipeline, "run_steps")
        dock.run_button.click()
        assert wait(dock.worker).startswith("Accepted")
    assert listed([2, 5, 8]) == pytest.approx([AREA] * 3, rel=0.02)
    assert np.count_nonzero(layer.data == 2) < 10

    dock.session.method.form.fields["smoothness"].value = 2.0
    dock.run_button.click()
    wait(dock.worker)
    listed([2, 5, 8])
    panel.forget_button.click()
    wait(dock.worker)
    listed([5, 8])


def test_a_drawn_region_bounds_the_numbers(viewer, dock, wait, listed, qtbot):
    viewer.add_image(IMAGE, scale=(0.5, 0.5))
    section = dock.data_page.measuring
    section.draw_button.click()
    section.region.choice.layer.add_rectangles(np.array([[-0.5, -0.5], [47.5, 51.5]]))
    dock.run_button.click()
    wait(dock.worker)
    assert listed([1, 2]) == pytest.approx([AREA] * 2, rel=0.02)
    dock.result_page.objects.kind_box.setCurrentIndex(1)
    assert listed([1]) == pytest.approx([24 * 26 - 2 * AREA], rel=0.005)
