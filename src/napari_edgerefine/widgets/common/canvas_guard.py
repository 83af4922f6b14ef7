"""A guard against a crash of napari 0.10 when a layer is removed.

On a removal napari sends its waiting OpenGL commands to whichever context is current, which after
a repaint is Qt's own. Buffers then end up in the wrong context, and the next draw segfaults. Live
previews make that likely, since they leave new data waiting.
"""

from typing import Any

from qtpy.QtCore import QObject
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import QWidget


class _Guard(QObject):
    def make_current(self) -> None:
        self.parent().makeCurrent()


def guard_canvas(widget: QWidget, layers: Any) -> None:
    """Guard the canvas of the window that `widget` is docked in, for as long as it lives."""
    while widget.parentWidget() is not None:
        widget = widget.parentWidget()
    canvas = widget.findChild(QOpenGLWidget)
    if canvas is not None and canvas.findChild(_Guard) is None:
        guard, events = _Guard(canvas), layers.events
        for event in (events.removing, events.end_batch):
            event.connect(guard.make_current, position="first")
