"""A dock's one job at a time, with its progress and a message."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from psygnal import Signal

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError, explain
from napari_edgerefine.progress import Job
from napari_edgerefine.widgets.model.work.background import BackgroundJob

T = TypeVar("T")
Tone = Literal["plain", "good", "bad", "error"]
#: In seconds. Any change repaints the whole window, and without a graphics card a bar that moves
#: smoothly takes as much of the processor as the job does.
SHOW_INTERVAL = 0.4


@dataclass(frozen=True)
class _Listeners:
    done: Callable[[Any], object]
    preview: Callable[[Array], object] | None
    fit: Callable[[float, float], object] | None


class Worker:
    """Whoever shows it calls `poll` while it is busy."""

    busy_changed = Signal(bool)
    #: The message or the progress has changed.
    changed = Signal()
    #: A job was cancelled or has failed.
    abandoned = Signal()

    def __init__(self) -> None:
        self._job: BackgroundJob[Any] | None = None
        self._listeners: _Listeners | None = None
        self._title = ""
        self._gives_way = False
        self._next_shown, self._stage = 0.0, ""
        self._queued: Callable[[], object] | None = None
        self.message = ""
        self.tone: Tone = "plain"
        self.fraction = 0.0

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
        self.fraction = self._next_shown = 0.0
        self.say(f"{title}…")
        self._job = BackgroundJob(make_job, previews=preview is not None, fits=fit is not None)
        self.busy_changed.emit(True)
        return True

    def cancel(self) -> None:
        if self._job is not None:
            self._job.cancel()
            self._queued = None
            self.say("Cancelling…")

    def close(self) -> None:
        """Cancel, with nobody left to tell."""
        self.changed.disconnect()
        self.busy_changed.disconnect()
        self.cancel()

    def say(self, text: str, tone: Tone = "plain") -> None:
        self.message, self.tone = text, tone
        self.changed.emit()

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

    def poll(self) -> None:
        """Pass on what the job has produced since the last call."""
        job, listeners = self._job, self._listeners
        if job is None or listeners is None:
            return
        running, now = job.running, time.monotonic()
        news = job.stage != self._stage or job.previews
        if running and now < self._next_shown and not news:
            return
        self._next_shown, self._stage = now + SHOW_INTERVAL, job.stage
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
        self.fraction = job.fraction
        stage = job.stage[:1].upper() + job.stage[1:] or self._title
        left, spent = job.seconds_left(), time.monotonic() - job.started
        if left is not None:
            self.say(f"{stage}… about {_duration(left)} left")
        else:
            self.say(f"{stage}… {_duration(spent)} so far" if spent > 3 else f"{stage}…")

    def _finish(self, job: BackgroundJob[Any], listeners: _Listeners) -> None:
        self._job = self._listeners = None
        queued, self._queued = self._queued, None
        if queued is not None:
            queued()
            return
        self.say("Cancelled." if job.cancelled else "")
        self.busy_changed.emit(False)
        if job.results and not job.cancelled:
            with self.reporting():
                listeners.done(job.results[0])
            return
        self.abandoned.emit()
        if job.error is not None and not job.cancelled:
            self.say(job.error, "error")


def _duration(seconds: float) -> str:
    return f"{max(1, round(seconds))} s" if seconds < 90 else f"{round(seconds / 60)} min"
