import functools
import gc
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import QApplication, QFileDialog
from scipy.ndimage import gaussian_filter


@pytest.fixture(scope="module")
def _thawed_afterwards():
    yield
    gc.unfreeze()


@pytest.fixture
def viewer(make_napari_viewer_proxy, qtbot, request, _thawed_afterwards):
    """A real, shown viewer behind the public-only proxy that docks get."""
    # napari collects garbage at every removal of a layer. Leave older objects out of that.
    gc.freeze()
    viewer = make_napari_viewer_proxy(show=True)
    if "painted" not in request.fixturenames:
        for widget in QApplication.allWidgets():
            if isinstance(widget, QOpenGLWidget):
                widget.setUpdatesEnabled(False)
    yield viewer
    viewer.window.remove_dock_widget("all")
    qtbot.waitUntil(
        lambda: all(thread.name != "edgerefine" for thread in threading.enumerate()), timeout=60_000
    )


@pytest.fixture
def painted():
    """Lets the canvas paint, which without a graphics card is most of a test's time."""


@pytest.fixture
def wait(qtbot):
    """Wait until a `Worker` is idle, and return its message."""

    def wait_for(worker):
        qtbot.waitUntil(lambda: not worker.busy, timeout=300_000)
        return worker.message

    return wait_for


@pytest.fixture
def dock(viewer):
    from napari_edgerefine.widgets.refine.dock import open_dock

    return open_dock(viewer)


@pytest.fixture(scope="session")
def disc():
    """A small disc and its blurred, noisy image, made without this package."""
    rows, columns = np.mgrid[:96, :96] / 3
    fine = np.hypot(rows - 15, columns - 17) < 9
    truth = fine.reshape(32, 3, 32, 3).mean(axis=(1, 3)).astype(np.float32)
    noise = np.random.default_rng(0).normal(0, 0.02, truth.shape)
    data = (gaussian_filter(truth, 2) + noise).astype(np.float32)
    return SimpleNamespace(truth=truth, data=data, smooth=gaussian_filter(data, 1))


@pytest.fixture
def ready(viewer, dock, disc):
    """The main dock, filled in for the blurred disc and set to take few steps."""
    from napari_edgerefine.operators.blur.form import BlurPhysics

    sources = dock.session.sources
    sources.data.set_layer(viewer.add_image(disc.data.copy(), name="data"))
    sources.smooth.set_layer(viewer.add_image(disc.smooth.copy(), name="smooth"))
    dock.session.physics.set_value(BlurPhysics(psf="gaussian", sigma=2.0))
    dock.phases_page.count.setValue(2)
    dock.session.method.form.fields["steps"].value = 20
    return dock


@pytest.fixture
def answer(monkeypatch):
    """Answer the next file dialogs with a path."""

    def set_answer(path):
        for name in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QFileDialog, name, lambda *_: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path)], ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))
        return path

    return set_answer


@pytest.fixture
def enter(qtbot):
    """Type text into a field, as a user does."""

    def type_text(edit, text):
        edit.selectAll()
        qtbot.keyClick(edit, Qt.Key.Key_Delete)
        qtbot.keyClicks(edit, text)
        qtbot.keyClick(edit, Qt.Key.Key_Return)

    return type_text


@pytest.fixture
def installed(viewer):
    """napari's fixtures hide every plugin."""
    from npe2 import PluginManager, PluginManifest

    if "napari-edgerefine" not in PluginManager.instance():
        PluginManager.instance().register(PluginManifest.from_distribution("napari-edgerefine"))


@pytest.fixture(scope="session")
def _simulated():
    from napari_edgerefine.samples import catalogue

    return functools.cache(catalogue.load)


@pytest.fixture
def quick_samples(installed, _simulated, monkeypatch):
    """Samples are simulated once, and start from their blurred truth: a reconstruction is slow."""
    from napari_edgerefine.samples import catalogue
    from napari_edgerefine.samples.sample import Sample

    monkeypatch.setattr(catalogue, "load", _simulated)
    monkeypatch.setattr(Sample, "smooth", property(lambda one: gaussian_filter(one.truth, 0.7)))
    return catalogue
