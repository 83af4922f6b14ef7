"""Runs from the main dock, on a real viewer."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from qtpy.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QScrollArea

from napari_edgerefine import Problem, operators, refine
from napari_edgerefine.errors import DivergedError
from napari_edgerefine.operators import registry
from napari_edgerefine.progress import Progress
from napari_edgerefine.refinement.methods.registry import METHODS, LevelSet
from napari_edgerefine.widgets.refine.dock import find_dock


def shown(viewer):
    return [layer.name for layer in viewer.layers if layer.visible]


@pytest.fixture
def gate(monkeypatch):
    """Holds runs after their first preview, until it is set."""
    from napari_edgerefine import pipeline

    gate, real = threading.Event(), pipeline.run_steps

    def held(settings, inputs):
        while not gate.wait(0.005):
            yield Progress("waiting", 0.1, lambda: 2.0, inputs.smooth.copy)
        return (yield from real(settings, inputs))

    monkeypatch.setattr(pipeline, "run_steps", held)
    return gate


def test_a_run_gives_what_the_library_gives(viewer, ready, disc, wait):
    ready.run_button.click()
    assert wait(ready.worker).startswith("Accepted")
    problem = Problem(disc.data, operators.Blur.gaussian(disc.data.shape, 2.0))
    expected = refine(problem, disc.smooth, LevelSet(steps=20))
    assert shown(viewer) == ["data", "labels: data", "refined: data"]
    assert viewer.canvas.grid.enabled
    refined = viewer.layers["refined: data"]
    np.testing.assert_allclose(refined.data, expected.candidate, atol=1e-5)
    np.testing.assert_array_equal(viewer.layers["labels: data"].data, expected.labels)
    assert expected.report.verdict in ready.result_page.report.toPlainText()
    assert ready.result_page.fit_curve.points
    refined.contrast_limits = (0.25, 0.5)
    assert list(viewer.layers["data"].contrast_limits) == [0.25, 0.5]

    ready.result_page.difference_box.click()
    difference = viewer.layers["difference: data"].data
    np.testing.assert_allclose(difference, expected.candidate - disc.smooth, atol=1e-5)
    ready.result_page.profile_box.click()
    viewer.layers["profile line"].data = [np.array([[3, 20], [30, 20]])]
    distances, values = ready.result_page.profile_plot.curves["smooth"].getData()
    assert distances[-1] == 27
    assert set(values) == set(disc.smooth[3:31, 20])


def test_a_refused_candidate_is_marked_and_hidden_until_asked_for(viewer, ready, disc, wait):
    ramp = np.linspace(0, 1, 32, dtype=np.float32) + disc.data - disc.smooth
    viewer.layers["data"].data, viewer.layers["smooth"].data = ramp, ramp * 0 + ramp.mean(axis=0)
    ready.run_button.click()
    assert wait(ready.worker).startswith("Refused")
    assert shown(viewer) == ["data", "NOT REFINED: data"]
    ready.result_page.candidate_box.click()
    assert shown(viewer) == ["data", "REFUSED labels: data", "REFUSED candidate: data"]


def test_a_button_mends_a_refusal_and_the_misfit_is_a_layer(viewer, ready, wait):
    session, page = ready.session, ready.result_page
    support = np.zeros(viewer.layers["data"].data.shape, np.uint8)
    support[:, : support.shape[1] // 2] = 1
    session.sources.support.set_layer(viewer.add_labels(support, name="half"))
    ready.run_button.click()
    assert wait(ready.worker).startswith("Refused")
    page.misfit_box.click()
    misfit = viewer.layers["misfit: data"]
    assert misfit.visible
    assert not support.flat[misfit.data.argmax()]
    assert page.mend_button.text() == "Leave out the support, and run again"
    page.mend_button.click()
    assert wait(ready.worker).startswith("Accepted")
    assert shown(viewer) == ["data", "labels: data", "refined: data"]
    assert not any(word in layer.name for layer in viewer.layers for word in ("NOT", "misfit"))
    assert page.mend_button.isHidden()


def test_a_new_run_replaces_the_last_unless_it_was_renamed(viewer, ready, wait):
    for _ in range(2):
        ready.run_button.click()
        wait(ready.worker)
    assert len(viewer.layers) == 4
    viewer.layers["refined: data"].name = "keep me"
    ready.run_button.click()
    wait(ready.worker)
    assert len(viewer.layers) == 5


def test_cancel_removes_the_live_preview_and_a_second_press_starts_nothing(
    viewer, ready, gate, wait, qtbot
):
    ready.run_button.click()
    ready.jobs.run()
    qtbot.waitUntil(lambda: "refining…" in viewer.layers, timeout=60_000)
    assert [thread.name for thread in threading.enumerate()].count("edgerefine") == 1
    ready.bar.cancel_button.click()
    assert wait(ready.worker) == "Cancelled."
    assert [layer.name for layer in viewer.layers] == ["data", "smooth"]
    assert ready.run_button.isVisible()


def test_a_run_uses_its_snapshot_and_names_its_source(viewer, ready, disc, gate, wait):
    viewer.layers["data"].name = "=<b>a|b"
    ready.run_button.click()
    viewer.layers["=<b>a|b"].data[:] = 0
    viewer.layers["=<b>a|b"].name = "renamed"
    ready.session.sources.smooth.set_layer(viewer.layers["renamed"])
    viewer.layers.clear()
    gate.set()
    assert "=<b>a|b" in wait(ready.worker)
    assert viewer.layers[1].name == "refined: =<b>a|b"
    np.testing.assert_array_equal(ready.session.results.run.inputs.data, disc.data)
    assert np.mean(viewer.layers[0].data == (disc.truth > 0.5)) > 0.98


@pytest.mark.parametrize("closed", ["hidden", "removed", "window"])
def test_closing_stops_a_run(viewer, ready, gate, qtbot, closed):
    ready.run_button.click()
    qtbot.waitUntil(lambda: "refining…" in viewer.layers, timeout=60_000)
    if closed == "removed":
        viewer.window.remove_dock_widget(ready)
    else:
        (ready.window() if closed == "window" else ready.parent()).hide()
    qtbot.waitUntil(lambda: all(thread.name != "edgerefine" for thread in threading.enumerate()))
    assert "refining…" not in viewer.layers


@pytest.mark.parametrize(
    ("error", "message"),
    [(MemoryError(), "Out of memory"), (DivergedError("The fit diverged."), "diverged")],
)
def test_the_dock_works_after_a_failed_run(ready, wait, monkeypatch, error, message):
    def fail(*_):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(LevelSet, "sharpen", fail)
        ready.run_button.click()
        assert message in wait(ready.worker)
    ready.run_button.click()
    assert wait(ready.worker).startswith("Accepted")


def test_check_model_makes_a_start_and_shows_prediction_and_residual(viewer, ready, disc, wait):
    from scipy.ndimage import gaussian_filter

    ready.session.sources.smooth.set_layer(None)
    ready.data_page.check_button.click()
    assert "χ" in wait(ready.worker)
    assert shown(viewer)[0] == "data"
    assert shown(viewer)[-2:] == ["predicted", "residual"]
    start = ready.session.sources.smooth.layer.data
    np.testing.assert_allclose(
        viewer.layers["predicted"].data, gaussian_filter(start, 2), atol=0.03
    )


def test_a_start_made_here_is_not_used_for_other_physics(viewer, ready, wait):
    page = ready.data_page
    page.start_button.click()
    wait(ready.worker)
    page.truth.choice.set_layer(viewer.layers["smooth"])
    assert page.smooth.choice.layer.name == "data smooth"
    ready.session.physics.form.fields["sigma"].value = 3.0
    assert page.smooth.choice.layer is None


def test_compare_shows_one_table_and_one_grid(viewer, ready, wait):
    ready.method_page.compare_button.click()
    assert "accepted" in wait(ready.worker)
    table = ready.result_page.report.toPlainText()
    assert all(method.title in table for method in METHODS.values())
    assert len(shown(viewer)) == 1 + len(METHODS)


def test_the_width_of_a_gaussian_is_fitted_into_the_form(ready, wait):
    sigma = ready.session.physics.form.fields["sigma"]
    sigma.value = 1.4
    ready.data_page.width_button.click()
    wait(ready.worker)
    assert sigma.value == pytest.approx(2, rel=0.1)


def test_every_control_has_a_tooltip_and_fits_a_small_screen(viewer, ready, qtbot):
    viewer.window.resize(1366, 768)
    for key in registry.available():
        ready.session.physics.choose(key)
        for index in range(ready.tabs.count()):
            ready.tabs.setCurrentIndex(index)
            qtbot.wait(1)
            for area in ready.tabs.currentWidget().findChildren(QScrollArea):
                assert area.widget().minimumSizeHint().width() <= area.viewport().width()
    assert ready.minimumSizeHint().height() < 500
    assert ready.width() <= 400
    for page in map(ready.tabs.widget, range(ready.tabs.count())):
        for kind in (QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit):
            for control in page.findChildren(kind):
                inner = isinstance(control.parent(), QAbstractSpinBox)
                assert inner or control.toolTip() or control.isHidden(), control


def test_every_dock_of_the_manifest_opens(viewer):
    from npe2 import PluginManager, PluginManifest

    manifest = PluginManifest.from_distribution("napari-edgerefine")
    manifest.validate_imports()
    if "napari-edgerefine" not in PluginManager.instance():
        PluginManager.instance().register(manifest)
    for widget in manifest.contributions.widgets:
        viewer.window.add_plugin_dock_widget("napari-edgerefine", widget.display_name)
    assert len(viewer.window.dock_widgets) == 4
    assert find_dock(viewer) is not None


def test_opening_the_dock_imports_no_torch():
    script = (
        "import sys, napari; from napari_edgerefine.widgets.refine.dock import open_dock;"
        "viewer = napari.Viewer(show=False); open_dock(viewer); print('torch' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "False"
