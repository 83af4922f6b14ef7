"""The processor time that the dock and the command line add to the Python call of each feature.

`xvfb-run -a python -m benchmarks.doors [small] [large] [tenfold]`; the first two if none is named.
`tenfold` takes several minutes.
The canvas is kept from painting. The command line's times include starting Python and torch.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import napari
import numpy as np
from qtpy.QtOpenGLWidgets import QOpenGLWidget

import napari_edgerefine as er
from benchmarks.dock import blurred_volume, finished, wait_until
from napari_edgerefine import pipeline, topology
from napari_edgerefine.files.images import read_image, write_image
from napari_edgerefine.files.meshes import save_mesh
from napari_edgerefine.progress import finish
from napari_edgerefine.refinement.phases.levels import estimate_levels
from napari_edgerefine.settings import Inputs
from napari_edgerefine.widgets.common import dialogs
from napari_edgerefine.widgets.model.session import DEFAULTS
from napari_edgerefine.widgets.refine.dock import open_dock

SHAPES = {
    "warm-up": (20, 40, 40),
    "small": (520, 696),
    "large": (64, 128, 128),
    "tenfold": (160, 256, 256),
}
BATCH = 3


def seconds(work):
    """With those of child processes."""
    start = time.process_time() + sum(os.times()[2:4])
    work()
    return time.process_time() + sum(os.times()[2:4]) - start


def command(*arguments):
    code = "from napari_edgerefine.cli import app; app()"
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True)
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr.decode())


class Window:
    def __init__(self):
        self.viewer = napari.Viewer()
        _, self.repair = self.viewer.window.add_plugin_dock_widget(
            "napari-edgerefine", "Topology repair"
        )
        self.dock = open_dock(self.viewer)
        for canvas in self.dock.window().findChildren(QOpenGLWidget):
            canvas.setUpdatesEnabled(False)

    def do(self, action, path=None, dock=None):
        answers = {name: lambda *_: path for name in ("ask_save", "ask_folder")}
        with mock.patch.multiple(dialogs, ask_open_several=lambda *_: [path], **answers):
            action()
        finished(dock or self.dock)

    def save(self, title, path):
        entries = self.dock.result_page.save_menu.actions()
        self.do(next(one for one in entries if one.text() == title).trigger, path)

    def histogram(self):
        self.dock.tabs.setCurrentWidget(self.dock.phases_page)
        wait_until(lambda: self.dock.session.phases.levels is not None)

    def preview(self):
        self.dock.phases_page.preview_box.click()
        wait_until(lambda: self.dock.session.outputs.get("preview") is not None)

    def table(self):
        wait_until(lambda: self.dock.session.measuring.numbers is not None)

    def batch(self, files, out):
        self.dock.tabs.setCurrentWidget(self.dock.batch_page)
        self.dock.batch.set_files(files)
        self.do(self.dock.run_button.click, out)
        self.dock.tabs.setCurrentIndex(0)


def features(window, image, home):
    """Each feature's name, and its work through Python, the dock and the command line."""
    file, dock, runs = home / "image.tif", window.dock, []
    write_image(file, image)

    def run():
        runs.append(finish(pipeline.run_steps(DEFAULTS, Inputs(image))))

    def batch():
        for number in range(BATCH):
            run()
            er.save_run(home / f"batch {number}", runs.pop(), objects=True)

    opening = dock.data_page.data.open_button.click
    yield "Open", lambda: read_image(file).load(), lambda: window.do(opening, file), None
    yield "Histogram", lambda: estimate_levels(image, "auto"), window.histogram, None
    yield "First preview", None, window.preview, None
    dock.phases_page.preview_box.click()
    dock.session.sources.smooth.set_layer(None)
    dock.tabs.setCurrentIndex(0)
    yield "Run, with its layers", run, lambda: window.do(dock.run_button.click), None
    yield "Table", runs[0].outcome.table, window.table, None
    if image.ndim == 3:
        saved = partial(window.save, "Mesh…", home / "b.ply")
        yield "Mesh", lambda: save_mesh(home / "a.ply", runs[0]), saved, None
    saved = partial(window.save, "Whole run…", home / "b")
    yield "Save the run", lambda: er.save_run(home / "a", runs[0]), saved, None
    yield "Open, run and save", None, None, lambda: command("refine", file, "--out", home / "c")
    if image.size < 2**22:
        files = [home / f"{number}.tif" for number in range(BATCH)]
        for each in files:
            write_image(each, image)
        yield (
            f"Batch of {BATCH}",
            batch,
            lambda: window.batch(files, home / "d"),
            lambda: command("refine", *files, "--objects", "--out", home / "e"),
        )


def repair_features(window, image, home):
    broken = topology.perturb(image > 0.5, topology.Perturbation(locality=0.95, blobs=0.2))
    dock, proposals = window.repair, []
    write_image(home / "map.tif", broken)
    dock.session.source.set_layer(window.viewer.add_image(broken))
    dock.parent().raise_()
    yield (
        "Repair",
        lambda: proposals.append(topology.propose(broken)),
        lambda: window.do(dock.repair_button.click, dock=dock),
        lambda: command("repair", home / "map.tif", "--out", home / "repaired.tif"),
    )
    review = dock.session.review
    rejected = partial(review.decide, 0, not review.accepted[0])
    yield "Reject a change", proposals[0].probability, lambda: window.do(rejected, dock=dock), None


def main(sizes):
    window = Window()
    print("| Input | Feature | Python | Dock | Command line |", "|---|---|---|---|---|", sep="\n")
    for size in ("warm-up", *sizes):
        image = blurred_volume(SHAPES[size]).astype(np.float32)
        for listed in (features, repair_features):
            window.viewer.layers.clear()
            open_dock(window.viewer)
            with tempfile.TemporaryDirectory() as home:
                for name, *doors in listed(window, image, Path(home)):
                    if size == "warm-up":
                        doors[-1] = None
                    times = {at: seconds(door) for at, door in enumerate(doors) if door}
                    cells = (f"{times[at]:.2f} s" if at in times else "" for at in range(3))
                    if size != "warm-up":
                        shape = "×".join(map(str, image.shape))
                        print(f"| {shape} | {name} | {' | '.join(cells)} |", flush=True)
    window.viewer.close()


if __name__ == "__main__":
    main(sys.argv[1:] or ["small", "large"])
