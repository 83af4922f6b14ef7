"""A worker's message, its progress and Cancel."""

from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QProgressBar, QSizePolicy, QWidget

from napari_edgerefine.widgets.common.controls import column, row, small_button, text_label
from napari_edgerefine.widgets.model.work.worker import Tone, Worker

# Translucent, so that the theme's own text colour reads on each.
_TINTS: dict[Tone, str] = {
    "plain": "128, 128, 128",
    "good": "40, 170, 90",
    "bad": "235, 150, 20",
    "error": "230, 60, 60",
}


class WorkerBar(QWidget):
    """Keep it in view: hiding it, as closing a dock does, cancels the job."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker
        self._was_hidden = False
        self._tone: Tone | None = None
        self.message = text_label()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.bar = QProgressBar()
        self.cancel_button = small_button(
            "Cancel", "Stop this job. Nothing is changed.", worker.cancel
        )
        self._progress = row(self.bar, self.cancel_button)
        column(self.message, self._progress, parent=self)
        self._timer = QTimer(self, interval=25)
        self._timer.timeout.connect(self._poll)
        worker.changed.connect(self._show)
        worker.busy_changed.connect(self._busy_changed)
        self.destroyed.connect(worker.close)
        self._busy_changed(worker.busy)
        self._show()

    def hideEvent(self, event: QHideEvent) -> None:
        # Floating a dock hides it for a moment, so the next poll decides.
        self._was_hidden = not event.spontaneous()
        super().hideEvent(event)

    def _poll(self) -> None:
        if self._was_hidden and not self.isVisible():
            self._worker.cancel()
        self._worker.poll()

    def _busy_changed(self, busy: bool) -> None:
        self._was_hidden = False
        self._progress.setVisible(busy)
        if busy:
            self._timer.start()
        else:
            self._timer.stop()

    def _show(self) -> None:
        worker = self._worker
        self.message.setText(worker.message)
        self.message.setVisible(bool(worker.message))
        self.bar.setValue(round(100 * worker.fraction))
        if worker.tone != self._tone:
            self._tone, tint = worker.tone, _TINTS[worker.tone]
            self.message.setStyleSheet(
                f"QLabel {{ background: rgba({tint}, 55); padding: 5px; "
                f"border-radius: 0; border-left: 4px solid rgb({tint}); }}"
            )
