"""Remake the main dock's pictures.

xvfb-run -a -s "-screen 0 1366x768x24" python docs/screenshots.py
"""

from pathlib import Path

import napari
from PIL import Image
from qtpy.QtCore import QEventLoop, QTimer

from napari_edgerefine.refinement.phases.choice import Phases
from napari_edgerefine.widgets.refine.dock import open_dock

IMAGES = Path(__file__).with_name("images")


def pause(milliseconds=400):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def run(dock):
    dock.run_button.click()
    while dock.worker.busy:
        pause()


def shoot(dock, name):
    pause()
    while (
        dock.worker.busy or dock.session.phases.reader.busy or dock.canvas.preview.timer.isActive()
    ):
        pause()
    if dock.worker.tone == "error":
        raise RuntimeError(dock.worker.message)
    viewer = dock.session.viewer
    viewer.status = viewer.help = ""
    pause()
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)[..., :3])
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(IMAGES / name, optimize=True)


def open_sample(viewer, key, theme):
    viewer.layers.clear()
    viewer.theme = theme
    viewer.open_sample("napari-edgerefine", key)
    pause()


def main():
    viewer = napari.Viewer()
    viewer.window.set_geometry(0, 0, 1366, 740)
    dock = open_dock(viewer)

    open_sample(viewer, "nuclei", "dark")
    run(dock)
    shoot(dock, "dock.png")

    open_sample(viewer, "blur2d", "light")
    dock.data_page.check_button.click()
    shoot(dock, "dock-data.png")
    dock.tabs.setCurrentWidget(dock.phases_page)
    dock.phases_page.preview_box.click()
    shoot(dock, "dock-phases.png")
    dock.phases_page.preview_box.click()
    dock.session.phases.set(Phases.of((None, 0.7), fixed=(1,)))
    run(dock)
    assert not dock.session.results.run.outcome.accepted
    shoot(dock, "dock-refused.png")

    open_sample(viewer, "blur3d", "dark")
    run(dock)
    dock.result_page.surface_box.click()
    shoot(dock, "dock-surface.png")


if __name__ == "__main__":
    main()
