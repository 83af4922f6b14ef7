"""docs/tutorial.md, step by step, through controls that are found by the words that they show.

docs/screenshots.py takes the tutorial's pictures from these same steps.
"""

import csv
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QEventLoop, QPoint, Qt, QTimer
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtTest import QTest
from qtpy.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QFileDialog,
    QLabel,
    QLineEdit,
    QPushButton,
    QTabWidget,
)
from scipy import ndimage

from napari_edgerefine import samples
from napari_edgerefine.metrics.betti import betti
from napari_edgerefine.samples.balls import porous_ball
from napari_edgerefine.samples.images import nuclei, well
from napari_edgerefine.samples.vessels import vessel_pair

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"
LEFT = Qt.MouseButton.LeftButton


def pause(milliseconds=20):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


class User:
    """Uses only what is in sight, and notes its name. File dialogs are answered in `folder`."""

    def __init__(self, viewer, folder):
        self.viewer, self.folder, self.dock, self.used = viewer, folder, None, []

    def look(self, picture):
        """Where the tutorial has a picture."""

    def menu(self, name):
        self.used.append(f"Plugins > EdgeRefine > {name}")
        holder, self.dock = self.viewer.window.add_plugin_dock_widget("napari-edgerefine", name)
        holder.raise_()

    def open(self, *names):
        self.used.append("File > Open File(s)…")
        self.viewer.open([self.folder / name for name in names])

    def tab(self, text):
        self.used.append(text)
        pause()
        for tabs in self.dock.findChildren(QTabWidget):
            for index in range(tabs.count()):
                if tabs.isVisible() and tabs.tabText(index) == text:
                    return tabs.setCurrentIndex(index)
        raise LookupError(text)

    def press(self, text, *answer):
        self.used.append(text)
        self._act(self._find(QAbstractButton, lambda one: one.text().lstrip("▸ ") == text), answer)

    def tick(self, label):
        self._act(self._beside(label, QAbstractButton), ())

    def browse(self, label, *answer):
        self._act(self._beside(label, QPushButton, "…"), answer)

    def type(self, label, text):
        self.type_into(self._beside(label, QLineEdit), text)

    def type_into(self, edit, text):
        QTest.keyClicks(edit, text)
        QTest.keyClick(edit, Qt.Key.Key_Return)

    def set(self, label, text):
        self._beside(label, QComboBox).setCurrentText(text)

    def choose(self, text):
        self.used.append(text)
        self._find(QComboBox, lambda box: box.findText(text) >= 0).setCurrentText(text)

    def save(self, text, name):
        self.used.append(f"Save > {text}")
        entries = self._find(QPushButton, lambda one: one.text() == "Save").menu().actions()
        self._act(next(one for one in entries if one.isVisible() and one.text() == text), [name])
        return self.folder / name

    def click_row(self, table, row, column=1):
        cell = table.visualRect(table.model().index(row, column)).center()
        QTest.mouseClick(table.viewport(), LEFT, pos=cell)
        return cell

    def click_image(self, layer, index):
        """In the left of two panels."""
        canvas, camera = self.dock.window().findChild(QOpenGLWidget), self.viewer.scene.camera
        down, right = (np.array(layer.data_to_world(index)) - camera.center[-2:]) * camera.zoom
        place = QPoint(round(canvas.width() / 4 + right), round(canvas.height() / 2 + down))
        # The panels are laid out when they are painted, which the tests otherwise spare.
        painting = canvas.updatesEnabled()
        canvas.setUpdatesEnabled(True)
        canvas.repaint()
        QTest.mouseClick(canvas, LEFT, pos=place)
        canvas.setUpdatesEnabled(painting)

    def wait(self, done=lambda: True):
        for _ in range(15_000):
            pause()
            if not self.dock.worker.busy and done():
                assert self.dock.worker.tone != "error", self.dock.worker.message
                return self.dock.worker.message
        raise TimeoutError(self.dock.worker.message)

    def _act(self, control, answer):
        paths = [str(self.folder / name) for name in answer]
        with mock.patch.multiple(
            QFileDialog,
            getOpenFileName=lambda *_: (paths[0], ""),
            getSaveFileName=lambda *_: (paths[0], ""),
            getOpenFileNames=lambda *_: (paths, ""),
            getExistingDirectory=lambda *_: paths[0],
        ):
            (control.click if isinstance(control, QAbstractButton) else control.trigger)()
        self.wait()

    def _find(self, kind, matches, within=None):
        pause()
        seen = (one for one in (within or self.dock).findChildren(kind) if one.isVisible())
        (found,) = (one for one in seen if matches(one))
        assert not found.visibleRegion().isEmpty()
        return found

    def _beside(self, text, kind, caption=None):
        self.used.append(text)
        label = self._find(QLabel, lambda one: one.text() == text)
        field = label.parent().layout().itemAt(label.parent().layout().indexOf(label) + 1).widget()
        if isinstance(field, kind):
            return field
        return self._find(kind, lambda one: caption is None or one.text() == caption, field)


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def begin(user):
    user.menu("Refine edges")
    user.press("New here?")
    user.press("Write the example files…", "")


def grey_slices(user):
    user.press("Open a folder…", "rock")
    user.tick("Sample only")
    user.press("Run")
    page = user.dock.result_page
    assert page.report.toPlainText().startswith("Accepted")
    assert re.search(r"\npores\s+\d", page.report.toPlainText())
    user.tab("Table")
    user.choose("Pores")
    user.wait(lambda: re.fullmatch(r"\d+ pores. Median .* ± .* ± .* µm.", page.objects.note.text()))
    user.look("job-pores")
    pores = rows_of(user.save("Pores…", "pores.csv"))
    assert {pore["phase name"] for pore in pores} == {"pores"}

    empty = 1 - samples.scene("pores", (24, 80, 80), 0, size=14, cylinder=True).truth
    ids, covered = ndimage.label(empty > 0.5)[0], []
    for pore in (pore for pore in pores if pore["open"] == "False"):
        centre = tuple(round(float(pore[f"centroid {axis} (µm)"]) / 12) for axis in "zyx")
        volume = empty[ndimage.binary_dilation(ids == ids[centre], np.ones((3, 3, 3)))].sum()
        low, high = (float(pore[f"equivalent diameter {end} (µm)"]) for end in ("low", "high"))
        covered.append(low < 12 * np.cbrt(6 * volume / np.pi) < high)
    assert len(covered) > 3
    assert np.mean(covered) > 0.75


def rough_nuclei(user):
    user.open("nuclei.tif")
    user.browse("Objects", "rough.tif")
    user.tab("2 Phases")
    user.type_into(user.dock.phases_page.table.names[1], "nucleus")
    user.press("Run")
    user.tab("Table")
    user.press("Paint")
    rough, stained = tifffile.imread(user.folder / "rough.tif"), nuclei().truth > 30
    depths = ndimage.distance_transform_edt(stained & (rough == 0))
    missed = np.unravel_index(depths.argmax(), depths.shape)
    user.click_image(user.viewer.layers.selection.active, missed)
    user.press("Run")
    assert user.dock.worker.message.startswith("Accepted")
    user.look("job-nuclei")
    *given, added = rows_of(user.save("Objects…", "objects.csv"))
    assert [int(row["object"]) for row in given] == np.unique(rough)[1:].tolist()
    assert (added["painted"], added["phase name"]) == ("True", "nucleus")
    pieces = ndimage.label(stained)[0]
    area = np.count_nonzero(pieces == pieces[missed]) * 0.325**2
    assert float(added["area (µm²)"]) == pytest.approx(area, rel=0.1)


def cone_beam(user):
    user.tab("1 Data")
    user.press("Open a folder…", "bead")
    user.type("Unit", "mm")
    user.set("Physics", "X-ray CT, cone beam")
    user.type("Detector pitch", "0.4")
    user.type("Source–axis", "12")
    user.type("Source–detector", "48")
    user.press("Run")
    assert user.dock.result_page.report.toPlainText().startswith("Accepted")
    user.press("Surface")
    assert user.viewer.dims.ndisplay == 3
    user.look("job-mesh")
    triangle = [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")]
    corners = np.fromfile(user.save("Mesh…", "bead.stl"), triangle, offset=84)["corners"]
    volume = sum(4 / 3 * np.pi * (0.1 * one.radius) ** 3 * one.value for one in porous_ball(16, 6))
    assert np.linalg.det(corners).sum() / 6 == pytest.approx(volume, rel=0.02)


def vessel_map(user):
    user.open("retina.tif", "vessels.tif")
    user.menu("Topology repair")
    user.press("Repair")
    session, table = user.dock.session, user.dock.changes.table
    assert (session.source.layer.name, session.image.layer.name) == ("vessels", "retina")
    assert user.viewer.dims.ndisplay == 2
    user.press("Show on the image")
    shown = [one for one in user.viewer.layers if one.visible and hasattr(one, "gamma")]
    assert [layer.name for layer in shown] == ["retina"]
    user.look("job-repair")
    user.click_row(table, 0)
    QTest.keyClick(table, Qt.Key.Key_Space)
    user.press("Save…", "repaired.tif")
    first, second, *_ = rows_of(user.folder / "repaired-changes.csv")
    assert (first["made"], second["made"]) == ("no", "yes")
    mask, (_, broken, truth) = tifffile.imread(user.folder / "repaired.tif"), vessel_pair()
    place = int(first["y"]), int(first["x"])
    assert mask[place] == (broken[place] > 0.5)
    before, after, true = (betti(one)[0] for one in (broken > 0.5, mask > 0, truth))
    assert abs(after - true) <= 2 < before - true


def ten_images(user):
    user.menu("Refine edges")
    user.tab("1 Data")
    user.browse("Data", "plate/well01.tif")
    user.tick("Split touching")
    user.tab("Batch")
    user.press("Save settings…", "settings.json")
    user.browse("Files", *(f"plate/well{number:02d}.tif" for number in range(1, 11)))
    user.browse("Settings", "settings.json")
    user.press("Run the batch…", "results")
    assert user.dock.worker.message.startswith("10 accepted")
    user.look("job-batch")
    rows = rows_of(user.folder / "results" / "summary.csv")
    assert [row["item"] for row in rows] == [f"well{number:02d}" for number in range(1, 11)]
    for seed, row in enumerate(rows, 1):
        truth = well(seed).truth
        stained = truth > 0.5 * ndimage.maximum_filter(truth, 3)
        assert float(row["volume 1"]) == pytest.approx(stained.sum() * 0.325**2, rel=0.05)
        assert int(row["objects"]) == ndimage.label(stained)[1]
    table = user.dock.batch_page.table
    QTest.mouseDClick(table.viewport(), LEFT, pos=user.click_row(table, 2))
    user.wait(lambda: "labels: well03" in user.viewer.layers)
    assert user.dock.session.results.run.settings.split


JOBS = (grey_slices, rough_nuclei, cone_beam, vessel_map, ten_images)


@pytest.mark.usefixtures("installed")
def test_the_five_jobs_in_one_window(viewer, tmp_path):
    viewer.window.set_geometry(0, 0, 1366, 740)
    user = User(viewer, tmp_path / "examples")
    for job in (begin, *JOBS):
        job(user)
    assert user.used == re.findall(r"\*\*(.+?)\*\*", TUTORIAL.read_text(encoding="utf-8"))
