import subprocess
import sys

import numpy as np
import pytest

from napari_edgerefine.topology import betti, perturb, perturb_labels
from napari_edgerefine.topology.shapes import membranes
from napari_edgerefine.widgets.topology import previews
from napari_edgerefine.widgets.topology.preview_dock import PreviewDock

CELLS = membranes((20, 40, 50), np.random.default_rng(0), cell=16).astype(np.uint8)


@pytest.fixture
def dock(viewer):
    dock = PreviewDock(viewer)
    viewer.window.add_dock_widget(dock)
    return dock


def test_the_shown_slice_changes_at_once_and_the_volume_follows(viewer, dock, qtbot, monkeypatch):
    monkeypatch.setattr(previews, "_SLAB_VOXELS", 1)
    source = viewer.add_labels(CELLS.copy(), scale=(2, 1, 1), translate=(10, 3, 4))
    dock.sliders["noise"].setValue(0.4)
    qtbot.waitUntil(lambda: dock.up_to_date)
    perturbed, _, mask = dock.layers
    np.testing.assert_array_equal(mask.extent.world, source.extent.world)

    viewer.dims.order = (1, 0, 2)
    viewer.dims.set_point(1, 3 + 17)
    dock.gallery.tiles[5].click()
    expected = perturb(CELLS, dock.settings)
    assert dock.settings.seed == 5
    np.testing.assert_allclose(perturbed.data[:, 17], expected[:, 17], atol=1e-5)
    assert not np.allclose(perturbed.data[:, 25], expected[:, 25])

    qtbot.waitUntil(lambda: dock.up_to_date)
    np.testing.assert_allclose(perturbed.data, expected, atol=1e-5)
    after = perturbed.data > 0.5
    np.testing.assert_array_equal(mask.data == previews.LOST, (CELLS > 0) & ~after)
    np.testing.assert_array_equal(mask.data == previews.GAINED, (CELLS == 0) & after)
    assert f"Loops (β1): {betti(CELLS)[1]} → {betti(after)[1]}" in dock.numbers.text()
    np.testing.assert_array_equal(source.data, CELLS)


def test_deleted_layers_come_back_or_take_the_preview_with_them(viewer, dock, qtbot):
    dock.preview_button.click()
    assert "Open a Labels or Image layer" in dock.worker.message
    source = viewer.add_image(900 * CELLS[0].astype(np.uint16) + 100)
    dock.sliders["strength"].setValue(0)
    qtbot.waitUntil(lambda: dock.up_to_date)
    viewer.layers.remove("preview map")
    assert dock.numbers.text() == ""
    dock.sliders["threshold"].setValue(0.4)
    qtbot.waitUntil(lambda: dock.up_to_date)
    np.testing.assert_array_equal(viewer.layers["preview map"].data, CELLS[0])
    dock.sliders["order"].setValue(5)
    viewer.layers.remove(source)
    qtbot.waitUntil(lambda: len(viewer.layers) == 0)


def test_ids_survive_the_preview(viewer, dock, qtbot):
    labels = 1 + CELLS * (1 + np.arange(50, dtype=np.uint8) // 4)
    viewer.add_labels(labels, name="walls")
    dock.background.setValue(1)
    dock.sliders["blobs"].setValue(0.5)
    qtbot.waitUntil(lambda: dock.up_to_date)
    dock.keep_button.click()
    kept = viewer.layers["walls perturbed labels"].data
    np.testing.assert_array_equal(kept, perturb_labels(labels, dock.settings, background=1))
    np.testing.assert_array_equal(np.unique(kept), np.unique(labels))


def test_the_gallery_is_continuous_or_binary(dock):
    def shades():
        image = dock.gallery.tiles[0].icon().pixmap(52, 52).toImage()
        return len({image.pixel(x, y) for x in range(52) for y in range(52)})

    assert shades() > 50
    dock.gallery.binary.setChecked(True)
    assert shades() == 2


def test_opening_the_docks_does_not_import_torch():
    code = """
import sys
from napari.components import ViewerModel
from qtpy.QtWidgets import QApplication
from napari_edgerefine.widgets.topology import preview_dock, repair_dock, robustness_dock
app, viewer = QApplication([]), ViewerModel()
docks = preview_dock.PreviewDock, repair_dock.RepairDock, robustness_dock.RobustnessDock
opened = [dock(viewer) for dock in docks]
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
