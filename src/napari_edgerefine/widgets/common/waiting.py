"""Slow work for callers, such as napari's readers, that must return its result."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from qtpy.QtCore import QEventLoop, Qt
from qtpy.QtWidgets import QApplication

T = TypeVar("T")


def wait_for(work: Callable[[], T]) -> T:
    """Do `work` in a thread. Meanwhile the window repaints, and clicks wait their turn."""
    QApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
    try:
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(work)
            while wait([future], timeout=0.02).not_done:
                QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
            return future.result()
    finally:
        QApplication.restoreOverrideCursor()
