import threading
import time

import numpy as np
import pytest
from qtpy.QtWidgets import QWidget

from napari_edgerefine.errors import DivergedError, InputError
from napari_edgerefine.operators import ParallelBeam
from napari_edgerefine.operators.xray.geometry import Geometry
from napari_edgerefine.progress import Progress
from napari_edgerefine.widgets.common.controls import column
from napari_edgerefine.widgets.common.worker_bar import WorkerBar
from napari_edgerefine.widgets.model.work.background import single_step
from napari_edgerefine.widgets.model.work.worker import Worker


@pytest.fixture
def worker(qtbot):
    worker = Worker()
    bar = WorkerBar(worker)
    qtbot.addWidget(bar)
    bar.show()
    yield worker
    bar.close()


def endless(closed):
    try:
        while True:
            time.sleep(0.002)
            yield Progress("working", 0.5, lambda: 2.0, lambda: np.ones((2, 2)))
    finally:
        closed.set()


def test_the_job_runs_in_another_thread_and_its_result_arrives(worker, wait):
    results = []
    worker.start("Asking", lambda: single_step("asking", threading.current_thread), results.append)
    wait(worker)
    assert len(results) == 1
    assert results[0] is not threading.main_thread()


def test_fits_and_previews_arrive_and_cancel_closes_the_job(worker, wait, qtbot):
    closed, results, fits, previews = threading.Event(), [], [], []
    worker.start(
        "Working",
        lambda: endless(closed),
        results.append,
        preview=previews.append,
        fit=lambda *point: fits.append(point),
    )
    assert not worker.start("Again", lambda: single_step("again", int), results.append)
    qtbot.waitUntil(lambda: bool(previews and fits))
    worker.cancel()
    assert wait(worker) == "Cancelled."
    assert closed.is_set()
    assert fits[0] == (0.5, 2.0)
    assert not results


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (InputError("The <b>PSF</b> is empty."), "The <b>PSF</b> is empty."),
        (DivergedError("The fit diverged."), "The fit diverged."),
        (MemoryError(), "Out of memory"),
        (RuntimeError("CUDA out of memory. Tried to allocate 2 GiB"), "Out of memory"),
        (KeyError("x"), "Unexpected KeyError"),
    ],
)
def test_a_failure_ends_in_a_message(worker, wait, error, message):
    def fail():
        raise error

    worker.start("Failing", lambda: single_step("failing", fail), pytest.fail)
    assert wait(worker).startswith(message)
    assert worker.tone == "error"


def test_a_real_failed_allocation_is_named(worker, wait):
    import torch

    worker.start("Asking", lambda: single_step("asking", lambda: torch.empty(2**58)), pytest.fail)
    assert wait(worker).startswith("Out of memory")


@pytest.mark.parametrize("ending", ["hide", "deleteLater"])
def test_closing_the_dock_stops_the_job(qtbot, ending):
    closed, worker = threading.Event(), Worker()
    dock = column(WorkerBar(worker), parent=QWidget())
    dock.show()
    worker.start("Working", lambda: endless(closed), pytest.fail)
    getattr(dock, ending)()
    qtbot.waitUntil(closed.is_set)


def test_cancel_reaches_into_the_building_of_a_projector(worker, wait, monkeypatch):
    scan, begun, chunks = ParallelBeam((256, 256), np.arange(0, 60, 1.5)), threading.Event(), []
    footprints = Geometry.footprints

    def after_cancel(*arguments):
        begun.set()
        chunks.append(cancelled.wait(10))
        return footprints(*arguments)

    cancelled = threading.Event()
    monkeypatch.setattr(Geometry, "footprints", after_cancel)
    worker.start("Projecting", lambda: single_step("", lambda: scan(np.ones(scan.shape))), print)
    assert begun.wait(10)
    worker.cancel()
    cancelled.set()
    assert wait(worker) == "Cancelled."
    assert len(chunks) == 1
    assert scan(np.ones(scan.shape))[0, 128] == pytest.approx(256)
    assert len(chunks) > 10
