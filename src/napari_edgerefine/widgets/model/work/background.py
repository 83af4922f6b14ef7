"""One job in one thread, with no Qt: whoever shows it reads its latest state."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Generic, TypeVar

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import explain
from napari_edgerefine.progress import Cancelled, Job, Progress, checkpoint, stop_when

T = TypeVar("T")

FIT_INTERVAL = 0.1
PREVIEW_INTERVAL = 0.8


class BackgroundJob(Generic[T]):
    """Runs `make_job()` to its end, an error or a cancellation. It starts at once."""

    def __init__(self, make_job: Callable[[], Job[T]], *, previews: bool, fits: bool) -> None:
        self.stage = ""
        self.fraction = 0.0
        self.fits: deque[tuple[float, float]] = deque()
        self.previews: deque[Array] = deque(maxlen=1)
        self.results: list[T] = []
        self.error: str | None = None
        self._next_fit = 0.0 if fits else float("inf")
        self._next_preview = 0.0 if previews else float("inf")
        self._first_step: tuple[float, float] | None = None
        self.started = time.monotonic()
        self._cancelled = threading.Event()
        #: The job takes no further step while another thread holds this.
        self.brake = threading.RLock()
        self._thread = threading.Thread(target=self._run, args=(make_job,), name="edgerefine")
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def cancel(self) -> None:
        self._cancelled.set()

    def seconds_left(self) -> float | None:
        """From the pace since the first step, which leaves out imports and set-up."""
        if self._first_step is None:
            return None
        started, first_fraction = self._first_step
        done = self.fraction - first_fraction
        return (time.monotonic() - started) * (1 - self.fraction) / done if done > 0.02 else None

    def _run(self, make_job: Callable[[], Job[T]]) -> None:
        # The main thread ends first when Python exits, and then waits for this one.
        stop_when(lambda: self.cancelled or not threading.main_thread().is_alive())
        try:
            with closing(make_job()) as job:
                while True:
                    with self.brake:
                        checkpoint()
                    self._note(next(job))
        except Cancelled:
            pass
        except StopIteration as stop:
            self.results.append(stop.value)
        except Exception as error:
            # Only the text is kept: a traceback would hold on to the job's arrays.
            self.error = explain(error)

    def _note(self, progress: Progress) -> None:
        now = time.monotonic()
        self.stage, self.fraction = progress.stage, progress.fraction
        if self._first_step is None and progress.fraction > 0:
            self._first_step = (now, progress.fraction)
        if progress.fit is not None and now >= self._next_fit:
            self.fits.append((progress.fraction, progress.fit()))
            self._next_fit = now + FIT_INTERVAL
        if progress.preview is not None and now >= self._next_preview:
            self.previews.append(progress.preview())
            self._next_preview = time.monotonic() + PREVIEW_INTERVAL


def single_step(stage: str, work: Callable[[], T]) -> Job[T]:
    """A plain function as a job."""
    yield Progress(stage, 0.0)
    return work()
