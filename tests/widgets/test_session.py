"""The main dock's model, without a window."""

import ast
import time
from pathlib import Path

import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers._source import layer_source

from napari_edgerefine.files.exports.object_table import save_objects, world_table
from napari_edgerefine.files.images import read_image, write_image
from napari_edgerefine.files.saved.runs import load_run
from napari_edgerefine.files.saved.settings_files import Recipe
from napari_edgerefine.operators import Blur
from napari_edgerefine.operators.blur.form import BlurPhysics
from napari_edgerefine.refinement.phases.choice import Phases
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.widgets import model
from napari_edgerefine.widgets.contributions import write_layer
from napari_edgerefine.widgets.model.actions import Actions
from napari_edgerefine.widgets.model.batches import Batch
from napari_edgerefine.widgets.model.bundles import Bundle
from napari_edgerefine.widgets.model.layers.outputs import add_layers, add_output
from napari_edgerefine.widgets.model.session import DEFAULTS, Session


@pytest.fixture
def session(disc):
    viewer = ViewerModel()
    viewer.add_image(disc.data.copy(), name="data")
    session = Session(viewer)
    session.physics.set_value(BlurPhysics(psf="gaussian", sigma=2.0))
    session.method.form.fields["steps"].value = 20
    return session


def finish(worker):
    while worker.busy:
        time.sleep(0.005)
        worker.poll()
    assert worker.tone != "error", worker.message


def area_after_run(session):
    Actions(session).run()
    finish(session.worker)
    run = session.results.run
    return run.outcome.labels.sum() * np.prod(run.spacing)


def test_the_model_imports_neither_qt_nor_its_views():
    for path in Path(model.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                name = getattr(node, "module", node.names[0].name)
                assert "qt" not in name.lower(), path
                assert ".widgets" not in name or ".widgets.model" in name, path


def double_scale(layer):
    layer.scale = (2, 2)


def move(layer):
    layer.translate = (5, 7)


def replace_values(layer):
    layer.data = layer.data[:, ::-1].copy()


def edit_in_place(layer):
    layer.data[:] = layer.data[:, ::-1].copy()


@pytest.mark.parametrize("change", [double_scale, move, replace_values, edit_in_place])
@pytest.mark.parametrize("source", ["made", "sample"])
def test_a_start_is_not_used_for_changed_data(session, disc, change, source):
    if source == "made":
        Actions(session).make_start()
        finish(session.worker)
    else:
        bundle = Bundle("disc", session.settings(), Inputs(disc.data, smooth=disc.smooth))
        add_layers(session.viewer, bundle.layers())
    assert session.request().smooth is not None
    layer = session.sources.data.layer
    change(layer)
    request = session.request()
    assert request.smooth is None
    assert request.inputs().view["affine"] == [
        [layer.scale[0], 0, layer.translate[0]],
        [0, layer.scale[1], layer.translate[1]],
        [0, 0, 1],
    ]


def test_a_second_run_measures_in_the_new_scale(session):
    Actions(session).make_start()
    finish(session.worker)
    assert area_after_run(session) == pytest.approx(np.pi * 9**2, rel=0.03)
    layer = session.sources.data.layer
    layer.scale, layer.units = (0.5, 0.5), ("um", "um")
    assert area_after_run(session) == pytest.approx(np.pi * 4.5**2, rel=0.03)
    assert session.results.run.unit == "µm"


def test_a_start_whose_data_changed_while_it_was_made_is_not_picked(session):
    Actions(session).make_start()
    move(session.sources.data.layer)
    finish(session.worker)
    assert session.sources.smooth.layer is None


def test_a_width_shows_its_unit_and_follows_the_voxel_size(session, disc):
    sigma, general = session.physics.form.fields["sigma"], session.general.fields
    assert (sigma.label, sigma.value) == ("σ (px)", 2)
    for text in ("0", "0.", "0.1", "0.13"):
        general["spacing"].type(text)
    general["unit"].type("um")
    assert (sigma.label, sigma.value) == ("σ (µm)", 0.26)
    session.sources.data.set_part(region="4:20, :")
    assert sigma.value == 0.26
    # Another calibrated image keeps its own voxel size, and the optics keep their width.
    other = session.viewer.add_image(disc.data, scale=(65, 65), units=("nm", "nm"))
    session.sources.data.set_layer(other)
    assert (sigma.label, sigma.value, session.settings().spacing) == ("σ (nm)", 260, None)
    session.sources.data.set_part(region="::2, ::2")
    assert sigma.value == 260
    general["spacing"].type("260")
    assert (sigma.value, session.settings().unit) == (520, "nm")


def test_loaded_settings_leave_a_calibrated_image_its_voxel_size(session):
    layer = session.sources.data.layer
    layer.scale, layer.units = (100, 100), ("nm", "nm")
    physics = BlurPhysics(psf="gaussian", sigma=0.3)
    session.apply(Recipe(Settings(physics=physics, spacing=(0.05, 0.05), unit="um")))
    assert session.settings().physics.sigma == pytest.approx(300)
    assert session.request().problem().spacing == (100, 100)


def test_a_drag_fixes_an_automatic_number_of_phases(session, disc):
    phases = session.phases
    phases.set(Phases.of("auto"))
    phases.read(session.sources.field)
    finish(phases.reader)
    assert session.settings().levels == "auto"
    count = len(phases.levels.values)
    phases.drag_threshold(0, 0.2)
    assert (session.settings().levels, session.settings().threshold[0]) == (count, 0.2)


def test_a_typed_voxel_size_passes_only_to_an_image_of_the_same_shape(session, disc):
    session.general.fields["spacing"].type("0.5")
    for values, spacing, sigma in ((disc.truth, (0.5,), 1), (disc.data[1:], None, 2)):
        session.sources.data.set_layer(session.viewer.add_image(values))
        assert (session.settings().spacing, session.settings().physics.sigma) == (spacing, sigma)


def test_a_default_width_stays_a_number_of_voxels(session, disc):
    session.physics.set_value(BlurPhysics(psf="gaussian"))
    for size, unit in ((20, "um"), (3.2, "mm")):
        layer = session.viewer.add_image(disc.data, scale=(size, size), units=(unit, unit))
        session.sources.data.set_layer(layer)
        assert session.settings().physics.sigma == pytest.approx(BlurPhysics().sigma * size)


def opened(session, path, values, *size, **keywords):
    """A file as napari's own reader gives it."""
    write_image(path, values, *size, **keywords)
    with layer_source(path=str(path), reader_plugin="napari"):
        return session.viewer.add_image(values, name=path.stem)


@pytest.mark.parametrize("cleared", [False, True])
def test_settings_pass_on_to_the_next_file_only_if_it_is_alike(session, disc, tmp_path, cleared):
    session.phases.rename(1, "cell")
    area_after_run(session)
    entered, data = session.settings(), session.sources.data
    opened(session, tmp_path / "mask.tif", (disc.truth > 0.5).astype(np.uint16))
    assert data.layer.name == "data"
    opened(session, tmp_path / "alike.tif", disc.data.T)
    opened(session, tmp_path / "psf.tif", disc.smooth)
    assert (data.layer.name, session.settings()) == ("alike", entered)
    area_after_run(session)
    if cleared:
        session.viewer.layers.clear()
    opened(session, tmp_path / "volume.tif", np.stack([disc.data] * 6))
    assert (data.layer.name, session.settings()) == ("volume", DEFAULTS)


def test_a_file_keeps_its_voxel_size_under_another_reader(session, disc, tmp_path):
    frames = np.stack([disc.data] * 2)
    layer = opened(session, tmp_path / "a.tif", frames, (0.5, 0.25), "µm", axes="TYX")
    session.sources.data.set_layer(layer)
    session.sources.data.set_part(region="2:, ::2")
    session.physics.set_value(BlurPhysics())
    area_after_run(session)
    run = session.results.run
    assert (run.spacing, run.unit, tuple(layer.scale)) == ((0.5, 0.5), "µm", (1, 1, 1))
    centre = [world_table(run)[f"centroid_{axis}"][0] for axis in "yx"]
    assert centre == pytest.approx([14.67 * 0.5, 16.67 * 0.25], abs=0.1)

    place = session.results.last.origin
    result = add_output(session.viewer, "labels", run.outcome.labels, place.placement, "labels")
    result.metadata = place.metadata
    result.axis_labels = ("t", "y", "x")
    saved = read_image(*write_layer(str(tmp_path / "b.tif"), *result.as_layer_data_tuple()[:2]))
    assert (saved.spacing, saved.unit) == ((0.5, 0.5), "µm")
    layer.scale = (1, 3, 3)
    assert session.sources.data.peek().spacing == (3, 6)


def test_a_name_that_is_typed_after_the_run_reaches_its_report_and_table(session, tmp_path):
    area_after_run(session)
    session.measuring.watch(session.results.last, None)
    session.phases.rename(1, "=<b>grain")
    finish(session.measuring.worker)
    assert "=&lt;b&gt;grain" in session.measuring.numbers.report.to_html()
    save_objects(tmp_path / "a.csv", session.measuring.painted_run(session.results.run)())
    assert ",'=<b>grain," in (tmp_path / "a.csv").read_text("utf-8")


def test_a_batch_takes_the_settings_and_the_psf_of_the_dock(session, disc, tmp_path):
    psf = Blur.gaussian((32, 32), 2.0).psf
    session.physics.set_value(BlurPhysics(psf="measured"))
    session.sources.attached["psf"].set(session.viewer.add_image(psf))
    write_image(tmp_path / "good.tif", disc.data)
    batch = Batch(session)
    batch.set_files([tmp_path / "absent.tif", tmp_path / "good.tif"])
    batch.run(lambda: tmp_path / "out")
    finish(session.worker)
    assert session.worker.message.startswith("1 accepted, 0 refused, 1 failed.")
    run = load_run(tmp_path / "out" / "good")
    assert run.settings.method.steps == 20
    np.testing.assert_array_equal(run.inputs.attachments["psf"], psf)


def test_a_start_outlives_a_choice_of_what_to_measure(session):
    Actions(session).make_start()
    finish(session.worker)
    session.general.fields["split"].value = True
    assert session.request().smooth is not None
