"""Remake the pictures, most of them from the test that follows the tutorial.

xvfb-run -a -s "-screen 0 1366x768x24" python docs/screenshots.py
"""

import runpy
import tempfile
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import napari
from PIL import Image
from qtpy.QtWidgets import QDialog

from napari_edgerefine.refinement.phases.choice import Phases

IMAGES = Path(__file__).resolve().with_name("images")
tutorial = SimpleNamespace(**runpy.run_path(IMAGES.parents[1] / "tests/widgets/test_tutorial.py"))


class Photographer(tutorial.User):
    def look(self, picture):
        # The table, the histogram and the preview each follow after a rest.
        for _ in range(3):
            tutorial.pause(600)
            self.wait()
        for toast in self.dock.window().findChildren(QDialog):
            toast.hide()
        self.viewer.status = self.viewer.help = ""
        tutorial.pause(100)
        whole = Image.fromarray(self.viewer.screenshot(canvas_only=False, flash=False)[..., :3])
        small = whole.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
        small.save(IMAGES / f"{picture}.png", optimize=True)

    def afresh(self, theme, sample=None):
        self.viewer.layers.clear()
        self.viewer.theme = theme
        if sample is not None:
            self.viewer.open_sample("napari-edgerefine", sample)


def samples(user):
    user.afresh("dark", "nuclei")
    user.press("Run")
    user.look("dock")
    user.afresh("light", "blur2d")
    user.tab("2 Phases")
    user.wait(lambda: user.dock.session.phases.levels is not None)
    user.press("Preview in a box")
    user.look("dock-phases")
    user.press("Preview in a box")
    user.dock.session.phases.set(Phases.of((None, 0.7), fixed=(1,)))
    user.press("Run")
    assert not user.dock.session.results.run.outcome.accepted
    user.look("dock-refused")
    user.tab("1 Data")


def main():
    viewer = napari.Viewer()
    viewer.window.set_geometry(0, 0, 1366, 740)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        user = Photographer(viewer, Path("examples"))
        tutorial.begin(user)
        samples(user)
        for number, job in enumerate(tutorial.JOBS):
            user.afresh(("dark", "light")[number % 2])
            job(user)


if __name__ == "__main__":
    main()
