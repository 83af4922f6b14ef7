"""How long the main dock makes its user wait. Needs a screen: `xvfb-run -a` gives one.

The canvas is kept from painting, since a software renderer
would dominate every figure.
"""

import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, Qt, QTimer
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from scipy.ndimage import gaussian_filter

ROWS = []


def record(work, seconds, target=""):
    ROWS.append(f"| {work} | {seconds * 1000:.0f} ms | {target} |")


def wait_until(condition):
    """The time until `condition` holds, and the longest stall on the way."""
    gaps = event_gaps(condition)
    return gaps.sum(), gaps.max()


def event_gaps(condition):
    """Run the event loop until `condition` holds, and time each of its turns."""
    loop, timer, ticks = QEventLoop(), QTimer(), [time.perf_counter()]

    def tick():
        ticks.append(time.perf_counter())
        if condition():
            loop.quit()

    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start(5)
    loop.exec()
    timer.stop()
    return np.diff(ticks)


def settle():
    end = time.perf_counter() + 0.3
    wait_until(lambda: time.perf_counter() > end)


@contextmanager
def timed(work, target=""):
    settle()
    start = time.perf_counter()
    yield
    record(work, time.perf_counter() - start, target)


def blurred_volume(shape):
    random = np.random.default_rng(0)
    truth = (gaussian_filter(random.standard_normal(shape, np.float32), 5) > 0).astype(np.float32)
    return gaussian_filter(truth, 2) + 0.02 * random.standard_normal(shape, np.float32)


def fill(viewer, dock, data):
    viewer.layers.clear()
    page = dock.data_page
    page.data.choice.set_layer(viewer.add_image(data, name="data"))
    page.smooth.choice.set_layer(viewer.add_image(gaussian_filter(data, 1), name="smooth"))
    dock.session.physics.form.fields["psf"].value = "gaussian"
    dock.session.physics.form.fields["sigma"].value = 2.0
    dock.session.general.fields["device"].value = "cpu"
    settle()


def finished(dock):
    waited = wait_until(lambda: not dock.worker.busy)
    if dock.worker.tone == "error":
        raise RuntimeError(dock.worker.message)
    return waited


def measure_histogram(viewer, dock):
    volume = np.tile(blurred_volume((64, 128, 128)), (8, 4, 4))
    dock.session.sources.data.set_layer(viewer.add_image(volume, contrast_limits=(0, 1)))
    page = dock.phases_page
    with timed("First histogram with its overlay, 512³", "≤ 300 ms"):
        dock.tabs.setCurrentWidget(page)
        wait_until(lambda: dock.session.phases.levels is not None)
    for ndisplay in (2, 3):
        viewer.layers[0].visible = ndisplay == 2
        viewer.dims.ndisplay = ndisplay
        settle()
        times = []
        for position in np.linspace(0.3, 0.7, 30):
            start = time.perf_counter()
            page.histogram.thresholds[0].setValue(position)
            page.repaint()
            times.append(time.perf_counter() - start)
        work = f"Threshold drag to new overlay, 512³, {ndisplay}-D view (median)"
        record(work, statistics.median(times), "≤ 30 ms")
    viewer.dims.ndisplay = 2
    with timed("Otsu button, 512³"):
        page.rule_buttons["otsu"].click()
    dock.tabs.setCurrentIndex(0)


def measure_run(viewer, dock):
    fill(viewer, dock, blurred_volume((64, 128, 128)))
    assert "torch" not in sys.modules
    dock.data_page.check_button.click()
    record("Longest stall in the first job, which loads torch", finished(dock)[1])
    with timed("Check model, 1 M voxels"):
        dock.data_page.check_button.click()
        finished(dock)
    with timed("First preview of a run, 1 M voxels", "≤ 1000 ms"):
        dock.run_button.click()
        _, first_stall = wait_until(lambda: "refining…" in viewer.layers)
    stalls = event_gaps(lambda: not dock.worker.busy)
    record("Longest stall while running", max(first_stall, *stalls[:-1]), "≤ 100 ms")
    record("Adding the results to the viewer", stalls[-1])
    dock.run_button.click()
    wait_until(lambda: "refining…" in viewer.layers)
    with timed("Cancel, 1 M voxels", "≤ 500 ms"):
        dock.worker.cancel()
        finished(dock)


def measure_results(dock):
    page = dock.result_page
    for box in (page.difference_box, page.profile_box, page.surface_box):
        with timed(f"{box.text()}, 1 M voxels"):
            box.click()
            finished(dock)
        box.click()
    with tempfile.TemporaryDirectory() as folder:
        for number, entry in enumerate(page.save_menu.actions()):
            path = Path(folder, str(number))
            asked = mock.patch(
                "napari_edgerefine.widgets.common.dialogs.ask_save", return_value=path
            )
            with asked, timed(f"Save {entry.text().lower().rstrip('…')}, 1 M voxels"):
                entry.trigger()
                finished(dock)


def measure_preview(viewer, dock):
    for shape in ((64, 128, 128), (509, 521)):
        fill(viewer, dock, blurred_volume(shape))
        page = dock.phases_page
        dock.tabs.setCurrentWidget(page)
        page.preview_box.setChecked(True)
        wait_until(
            lambda: dock.session.outputs.get("preview") is not None or dock.worker.tone == "error"
        )
        with timed(f"Region preview after a change, {'×'.join(map(str, shape))}", "about 1000 ms"):
            page.rule_buttons["midpoint"].click()
            wait_until(lambda: dock.worker.busy)
            finished(dock)
        page.preview_box.setChecked(False)
        dock.tabs.setCurrentIndex(0)


def main():
    viewer = napari.Viewer()
    viewer.add_image(np.zeros((8, 8)))
    settle()
    viewer.layers.clear()
    for name in ("Refine edges", "Topology preview", "Topology repair", "Robustness"):
        with timed(f"Opening “{name}”, imports included", "≤ 500 ms"):
            _, opened = viewer.window.add_plugin_dock_widget("napari-edgerefine", name)
        if name == "Refine edges":
            dock = opened
        else:
            viewer.window.remove_dock_widget(opened)
    for canvas in dock.window().findChildren(QOpenGLWidget):
        canvas.setUpdatesEnabled(False)
    measure_histogram(viewer, dock)
    measure_run(viewer, dock)
    measure_results(dock)
    measure_preview(viewer, dock)
    viewer.close()
    print("| Work | Time | Target |", "|---|---|---|", *ROWS, sep="\n")


if __name__ == "__main__":
    main()
