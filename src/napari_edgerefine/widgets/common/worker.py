"""The one worker of every dock: a job in the background, its progress, Cancel and a message."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar
from weakref import WeakSet

from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QProgressBar, QSizePolicy, QWidget

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError, explain
from napari_edgerefine.progress import Job
from napari_edgerefine.widgets.common.controls import column, row, small_button, text_label
from napari_edgerefine.widgets.model.work.background import BackgroundJob

T = TypeVar("T")
Tone = Literal["plain", "good", "bad", "error"]

# Translucent, so that the theme's own text colour reads on each.
_TINTS: dict[Tone, str] = {
    "plain": "128, 128, 128",
    "good": "40, 170, 90",
    "bad": "235, 150, 20",
    "error": "230, 60, 60",
}


@dataclass(frozen=True)
class _Listeners:
    done: Callable[[Any], object]
    preview: Callable[[Array], object] | None
    fit: Callable[[float, float], object] | None


class Worker(QWidget):
    """Runs one job at a time. Keep it in view: hiding it, as closing a dock does, cancels."""

    busy_changed = Signal(bool)
    #: A job was cancelled or has failed.
    abandoned = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._job: BackgroundJob[Any] | None = None
        # No method of this widget can run once it is destroyed.
        self._unfinished: WeakSet[BackgroundJob[Any]] = WeakSet()
        self.destroyed.connect(partial(_cancel_all, self._unfinished))
        self._listeners: _Listeners | None = None
        self._title = ""
        self._gives_way = False
        self._queued: Callable[[], object] | None = None
        self._was_hidden = False
        self.tone: Tone = "plain"
        self.message = text_label()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.bar = QProgressBar()
        self.cancel_button = small_button(
            "Cancel", "Stop this job. Nothing is changed.", self.cancel
        )
        self._progress = row(self.bar, self.cancel_button)
        column(self.message, self._progress, parent=self)
        self._progress.hide()
        self.say("")
        self._timer = QTimer(self)
        self._timer.setInterval(25)
        self._timer.timeout.connect(self._poll)

    @property
    def busy(self) -> bool:
        return self._job is not None

    @property
    def blocked(self) -> bool:
        """Whether `start` would be turned down."""
        return self.busy and not self._gives_way

    def start(
        self,
        title: str,
        make_job: Callable[[], Job[T]],
        done: Callable[[T], object],
        *,
        preview: Callable[[Array], object] | None = None,
        fit: Callable[[float, float], object] | None = None,
        gives_way: bool = False,
    ) -> bool:
        """Start a job, unless one is running. One that `gives_way` is cancelled for the next.

        `make_job` is called in the background and must touch neither widgets nor layers. The
        others are called in the GUI thread; `fit` gets the fraction done and the fit.
        """
        if self.blocked:
            return False
        self._gives_way = gives_way
        if self._job is not None:
            self._job.cancel()
            self._queued = lambda: self.start(
                title, make_job, done, preview=preview, fit=fit, gives_way=gives_way
            )
            self.busy_changed.emit(True)
            return True
        self._title, self._listeners = title, _Listeners(done, preview, fit)
        self._was_hidden = False
        self.say(f"{title}…")
        self.bar.setRange(0, 0)
        self._progress.show()
        self._job = BackgroundJob(make_job, previews=preview is not None, fits=fit is not None)
        self._unfinished.add(self._job)
        self._timer.start()
        self.busy_changed.emit(True)
        return True

    def cancel(self) -> None:
        if self._job is not None:
            self._job.cancel()
            self._queued = None
            self.say("Cancelling…")

    def say(self, text: str, tone: Tone = "plain") -> None:
        self.message.setText(text)
        self.message.setVisible(bool(text))
        if tone != self.tone or not self.message.styleSheet():
            self.tone = tone
            self.message.setStyleSheet(
                f"QLabel {{ background: rgba({_TINTS[tone]}, 55); padding: 5px; "
                f"border-radius: 0; border-left: 4px solid rgb({_TINTS[tone]}); }}"
            )

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show bad input met in the GUI thread as this worker's message."""
        try:
            yield
        except (InputError, OSError, MemoryError) as error:
            self.say(explain(error), "error")

    def paused(self) -> AbstractContextManager[object]:
        """Hold the job back while the GUI thread does heavy work, which it would slow down."""
        return nullcontext() if self._job is None else self._job.brake

    def hideEvent(self, event: QHideEvent) -> None:
        # Floating a dock hides it for a moment, so the next poll decides.
        self._was_hidden = not event.spontaneous()
        super().hideEvent(event)

    def _poll(self) -> None:
        job, listeners = self._job, self._listeners
        if job is None or listeners is None:
            return
        if self._was_hidden and not self.isVisible():
            self.cancel()
        running = job.running
        while job.fits and listeners.fit is not None:
            listeners.fit(*job.fits.popleft())
        if not running:
            self._finish(job, listeners)
        elif not job.cancelled:
            self._show_progress(job)
            if job.previews and listeners.preview is not None:
                with self.paused():
                    listeners.preview(job.previews.pop())

    def _show_progress(self, job: BackgroundJob[Any]) -> None:
        if job.fraction > 0:
            self.bar.setRange(0, 100)
            self.bar.setValue(round(100 * job.fraction))
        stage = job.stage[:1].upper() + job.stage[1:] or self._title
        left, spent = job.seconds_left(), time.monotonic() - job.started
        if left is not None:
            self.say(f"{stage}… about {_duration(left)} left")
        else:
            self.say(f"{stage}… {_duration(spent)} so far" if spent > 3 else f"{stage}…")

    def _finish(self, job: BackgroundJob[Any], listeners: _Listeners) -> None:
        self._timer.stop()
        self._job = self._listeners = None
        queued, self._queued = self._queued, None
        if queued is not None:
            queued()
            return
        self._progress.hide()
        self.say("Cancelled." if job.cancelled else "")
        self.busy_changed.emit(False)
        if job.results and not job.cancelled:
            with self.reporting():
                listeners.done(job.results[0])
            return
        self.abandoned.emit()
        if job.error is not None and not job.cancelled:
            self.say(job.error, "error")


def _cancel_all(jobs: Iterable[BackgroundJob[Any]], *_: object) -> None:
    for job in jobs:
        job.cancel()


def _duration(seconds: float) -> str:
    return f"{max(1, round(seconds))} s" if seconds < 90 else f"{round(seconds / 60)} min"
