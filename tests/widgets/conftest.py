import threading

import pytest


@pytest.fixture
def viewer(make_napari_viewer_proxy, qtbot):
    """A real, shown viewer behind the public-only proxy that docks get."""
    viewer = make_napari_viewer_proxy(show=True)
    yield viewer
    viewer.window.remove_dock_widget("all")
    qtbot.waitUntil(
        lambda: all(thread.name != "edgerefine" for thread in threading.enumerate()), timeout=60_000
    )


@pytest.fixture
def wait(qtbot):
    """Wait until a `Worker` is idle, and return its message."""

    def wait_for(worker):
        qtbot.waitUntil(lambda: not worker.busy, timeout=300_000)
        return worker.message.text()

    return wait_for
