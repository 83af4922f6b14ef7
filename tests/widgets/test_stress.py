import gc
import os
import threading
import weakref

import numpy as np
import pytest
import tifffile

from napari_edgerefine.files.saved.runs import save_run
from napari_edgerefine.widgets.refine import opening
from napari_edgerefine.widgets.refine.dock import open_dock

# For a longer hunt: STRESS_SEED=1 STRESS_ACTIONS=3000 pytest tests/widgets/test_stress.py
SEED = int(os.environ.get("STRESS_SEED", 0))
ACTIONS = int(os.environ.get("STRESS_ACTIONS", 300))


class User:
    """Does anything that the window allows, at any moment."""

    def __init__(self, viewer, dock, disc, qtbot, wait, files):
        self.files = files
        self.viewer, self.dock, self.disc, self.qtbot, self.wait = viewer, dock, disc, qtbot, wait
        self.random = np.random.default_rng(SEED)
        self.inputs = [(layer.data, layer.data.copy()) for layer in viewer.layers]
        self.verdicts = 0

    def any_of(self, things):
        things = list(things)
        return things[self.random.integers(len(things))]

    def run(self):
        self.shorten_runs()
        self.dock.run_button.click()

    def other_job(self):
        page = self.dock.data_page
        self.any_of([page.start_button, page.check_button]).click()

    def cancel(self):
        self.dock.bar.cancel_button.click()

    def finish(self):
        self.wait(self.dock.worker)
        self.verdicts += self.dock.worker.tone in ("good", "bad")

    def delete(self):
        if self.viewer.layers:
            self.viewer.layers.remove(self.any_of(self.viewer.layers))

    def rename(self):
        if self.viewer.layers:
            self.any_of(self.viewer.layers).name = self.any_of(["a", "<b>", "=1|2", "refining…"])

    def swap(self):
        page = self.dock.data_page
        box = self.any_of([page.data, page.smooth, page.truth, page.support]).box
        box.setCurrentIndex(self.random.integers(box.count()))

    def repair_inputs(self):
        page = self.dock.session.sources
        for picker, values in ((page.data, self.disc.data), (page.smooth, self.disc.smooth)):
            if picker.layer is None or picker.layer.data.shape != values.shape:
                self.inputs.append((values.copy(), values))
                picker.set_layer(self.viewer.add_image(self.inputs[-1][0]))
        page.truth.set_layer(None)
        page.support.set_layer(None)

    def change_dims(self):
        dims = self.viewer.dims
        if dims.ndim == 2 and self.random.random() < 0.3:
            self.viewer.add_image(np.stack([self.disc.data] * 5))
        self.any_of([dims.roll, dims.transpose, lambda: dims.set_current_step(0, 3)])()

    def open_sample(self):
        self.viewer.open_sample("napari-edgerefine", self.any_of(["ct", "blur2d"]))

    def open_file(self):
        session = self.dock.session
        opening.open_into(self.dock, session, session.sources.data, [self.any_of(self.files)])

    def move_data(self):
        if (layer := self.dock.session.sources.data.layer) is not None:
            layer.scale = (self.any_of([0.5, 1]),) * layer.ndim

    def shorten_runs(self):
        self.dock.session.method.form.fields["steps"].value = 3
        self.dock.session.acceptance.fields["held_out"].value = False

    def switch_tab(self):
        self.dock.tabs.setCurrentIndex(self.random.integers(4))

    def edit_phases(self):
        page = self.dock.phases_page
        if page.histogram.thresholds and self.random.random() < 0.7:
            page.histogram.thresholds[0].setValue(self.random.random())
        else:
            page.rule_buttons["auto"].click()

    def tick(self):
        phases, result = self.dock.phases_page, self.dock.result_page
        boxes = [phases.overlay_box, phases.preview_box, result.candidate_box]
        self.any_of([*boxes, result.difference_box, result.profile_box]).click()

    def close_and_reopen(self):
        if self.random.random() < 0.3:
            self.viewer.window.remove_dock_widget(self.dock)
        else:
            self.dock.parent().close()
        self.qtbot.wait(30)
        self.dock = open_dock(self.viewer)


@pytest.fixture
def files(ready, disc, wait, tmp_path):
    """An image, a folder of slices and a saved run."""
    (tmp_path / "slices").mkdir()
    for number in range(5):
        tifffile.imwrite(tmp_path / "slices" / f"{number}.tif", disc.data)
    ready.run_button.click()
    wait(ready.worker)
    save_run(tmp_path / "run", ready.session.results.run)
    return [tmp_path / "slices" / "0.tif", tmp_path / "slices", tmp_path / "run"]


@pytest.mark.usefixtures("painted", "quick_samples")
def test_random_actions(viewer, ready, disc, qtbot, wait, caplog, files):
    user = User(viewer, ready, disc, qtbot, wait, files)
    # Actions that make napari build layers or a grid are slow, and so are drawn less often.
    actions = [user.other_job, user.finish, user.repair_inputs, user.close_and_reopen]
    actions += [user.open_sample, user.open_file, user.move_data, user.delete]
    actions += [user.delete, user.swap, user.switch_tab, user.tick] * 2
    actions += [user.run, user.change_dims] * 3 + [user.cancel, user.rename, user.edit_phases] * 5
    for _ in range(ACTIONS):
        user.any_of(actions)()
        qtbot.wait(1)
    viewer.window.remove_dock_widget(user.dock)
    qtbot.waitUntil(lambda: all(thread.name != "edgerefine" for thread in threading.enumerate()))
    assert "A job failed" not in caplog.text
    assert user.verdicts > 0
    for given, original in user.inputs:
        np.testing.assert_array_equal(given, original)


def test_fifty_runs_do_not_grow_memory(viewer, ready, wait):
    ready.session.method.form.fields["steps"].value = 1
    ready.session.acceptance.fields["held_out"].value = False
    results, sizes = [], {}
    for number in range(1, 51):
        ready.run_button.click()
        wait(ready.worker)
        arrays = (ready.session.results.run.outcome.candidate, viewer.layers[-1].data)
        results += map(weakref.ref, arrays)
        del arrays
        if number in (25, 50):
            gc.collect()
            sizes[number] = len(gc.get_objects())
    assert len(viewer.layers) == 4
    assert sum(result() is not None for result in results) == 2
    assert sizes[50] - sizes[25] < 25 * 20
