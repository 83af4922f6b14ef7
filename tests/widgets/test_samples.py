"""Samples, one after another, in one window."""

import inspect
import itertools
import os
import re

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel

from napari_edgerefine import pipeline
from napari_edgerefine.widgets.model.bundles import TAG
from napari_edgerefine.widgets.model.layers.coordinates import world_factors
from napari_edgerefine.widgets.model.layers.outputs import add_layers
from napari_edgerefine.widgets.model.opening import simulated_layers
from napari_edgerefine.widgets.model.session import DEFAULTS
from napari_edgerefine.widgets.refine.dock import RefineDock, find_dock, open_dock

PLUGIN = "napari-edgerefine"
LAYOUTS = ["ct", "blur2d", "blur3d"]


def tour(keys):
    """The keys in an order in which each follows each other one exactly once."""
    unvisited = {key: [other for other in keys if other != key] for key in keys}
    trail, order = [keys[0]], []
    while trail:
        if unvisited[trail[-1]]:
            trail.append(unvisited[trail[-1]].pop())
        else:
            order.append(trail.pop())
    return order


@pytest.fixture(params=["window", "model"])
def stage(request, viewer, quick_samples, qtbot):
    """A viewer, its dock and the samples to pair.

    napari takes over a second to add a sample to a window and remove it. So the window gets one
    sample of each layout, or all with ALL_PAIRS=1, and the dock meets all on napari's bare model.
    """
    keys = list(quick_samples.SAMPLES)
    if request.param == "window":
        return viewer, open_dock(viewer), keys if os.environ.get("ALL_PAIRS") else LAYOUTS
    model = ViewerModel()
    dock = RefineDock(model)
    qtbot.addWidget(dock)
    dock.show()
    return model, dock, keys


def test_every_sample_opens_and_runs_after_every_other(stage, quick_samples, wait, monkeypatch):
    viewer, dock, keys = stage
    runs, first, run_steps = {}, {}, pipeline.run_steps

    def once_per_sample(settings, inputs):
        """Only a sample's first run is computed. Every later one must ask for the very same."""
        if key not in runs:
            first[key] = inputs
            runs[key] = yield from run_steps(settings, inputs)
        assert settings == runs[key].settings
        for name in ("data", "smooth", "truth", "mask", "support", "attachments", "spacing"):
            np.testing.assert_equal(getattr(inputs, name), getattr(first[key], name))
        return runs[key]

    monkeypatch.setattr(pipeline, "run_steps", once_per_sample)
    order, last = tour(keys), []
    assert set(itertools.pairwise(order)) == set(itertools.permutations(keys, 2))
    for key in order:
        added, sample = add_layers(viewer, simulated_layers(key)), quick_samples.load(key)
        assert dock.worker.message.startswith("Ready")
        assert dock.session.settings().levels == sample.levels
        if key not in runs:
            found, expected = dock.session.request().problem(), sample.problem()
            np.testing.assert_array_equal(found.data, expected.data)
            np.testing.assert_allclose(*(one.operator(sample.truth) for one in (found, expected)))
            assert (found.spacing, found.unit) == (pytest.approx(expected.spacing), expected.unit)
        dock.session.method.form.fields["steps"].value = 1
        dock.session.acceptance.fields["held_out"].value = False
        dock.run_button.click()
        assert wait(dock.worker).startswith(("Accepted", "Refused"))
        assert ("PSNR" in dock.result_page.report.toPlainText()) != sample.bare
        image = viewer.layers[dock.session.results.last.origin.name]
        shown = [layer for layer in viewer.layers if layer.visible and TAG in layer.metadata]
        assert shown == [image]
        assert image in added
        # Samples differ a thousandfold in size, and each must fill its panel.
        size = np.ptp(image.extent.world, axis=0) * world_factors(viewer, image.units)
        filled = size[-2:] * viewer.scene.camera.zoom / viewer.canvas.viewbox_size(viewer.layers)
        assert 0.8 < filled.max() < 1
        np.testing.assert_allclose(
            dock.session.outputs.get("labels").extent.world, image.extent.world
        )
        with viewer.layers.batched_update():
            for layer in last:
                viewer.layers.remove(inspect.unwrap(layer))
        last = added


@pytest.mark.usefixtures("painted", "quick_samples")
def test_a_sample_gives_an_accepted_result_with_one_click(viewer, wait):
    viewer.open_sample(PLUGIN, "nuclei")
    dock = find_dock(viewer)
    assert dock.session.settings() == DEFAULTS
    dock.run_button.click()
    found = re.fullmatch(
        r"Accepted.* 2 phases; blur σ \(y, x\) = (.*), (.*) µm.", wait(dock.worker)
    )
    assert [float(width) for width in found.groups()] == pytest.approx([1.6 * 0.325] * 2, rel=0.25)
    assert len(viewer.layers) == 3


@pytest.mark.usefixtures("quick_samples")
def test_a_file_opened_after_a_sample_inherits_nothing(viewer, disc, qtbot, tmp_path):
    viewer.open_sample(PLUGIN, "ct")
    session = find_dock(viewer).session
    tifffile.imwrite(tmp_path / "mine.tif", disc.data)
    viewer.open(tmp_path / "mine.tif")
    assert session.settings() == DEFAULTS
    assert [layer.name for layer in session.sources.layers()] == ["mine"]
    qtbot.waitUntil(lambda: [layer.name for layer in viewer.layers if layer.visible] == ["mine"])
    session.physics.choose("parallel")
    assert session.physics.value == session.physics.kind()
    assert not session.request().attachments
    session.sources.data.set_layer(viewer.layers["ct data"])
    assert len(session.request().attachments["angles"]) == 18
