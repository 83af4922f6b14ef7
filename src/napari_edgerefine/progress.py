"""Long jobs are generators of progress records; closing the generator cancels the job."""

import functools
import inspect
from collections.abc import Callable, Generator
from contextlib import closing
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeAlias, TypeVar

from numpy.typing import NDArray

T = TypeVar("T")
P = ParamSpec("P")


@dataclass(frozen=True)
class Progress:
    """One step of a job.

    `fit` (χ, or a training loss) and `preview` (a copy of the current field) are computed only
    when called, since both wait for the device. Call them before advancing the generator, in the
    thread that runs it.
    """

    stage: str
    fraction: float
    fit: Callable[[], float] | None = None
    preview: Callable[[], NDArray[Any]] | None = None


Job: TypeAlias = Generator[Progress, None, T]


class Cancelled(BaseException):
    """Ends a job in the middle of a step. Like `GeneratorExit`, it is no error."""


_STOP: ContextVar[Callable[[], bool]] = ContextVar("stop", default=lambda: False)


def stop_when(wanted: Callable[[], bool]) -> None:
    """Make `checkpoint` raise in this thread once `wanted()` is true."""
    _STOP.set(wanted)


def checkpoint() -> None:
    """Let a long piece of work that cannot yield, such as building a matrix, be cancelled."""
    if _STOP.get()():
        raise Cancelled


def finish(job: Job[T], watch: Callable[[Progress], object] | None = None) -> T:
    """Run a job to its end and return its result."""
    while True:
        try:
            progress = next(job)
        except StopIteration as stop:
            result: T = stop.value
            return result
        if watch is not None:
            watch(progress)
        del progress  # Its preview holds on to a stage's fields, which the next step may drop.


def blocking(steps: Callable[P, Job[T]]) -> Callable[P, T]:
    """The plain function for a job: `name_steps` gives `name`, with its arguments and its help."""

    @functools.wraps(steps)
    def plain(*args: P.args, **keywords: P.kwargs) -> T:
        return finish(steps(*args, **keywords))

    plain.__name__ = plain.__qualname__ = steps.__name__.removesuffix("_steps")
    signature = inspect.signature(steps).replace(return_annotation=inspect.Signature.empty)
    vars(plain)["__signature__"] = signature
    return plain


def portion(
    job: Job[T], start: float, end: float, stage: str | None = None, *, shown: bool = True
) -> Job[T]:
    """Report a job as the stretch from `start` to `end` of a larger one.

    With `shown=False` its fit and preview are withheld, for side jobs such as the control.
    """

    def placed(progress: Progress) -> Progress:
        where = stage or progress.stage, start + (end - start) * progress.fraction
        return Progress(*where, progress.fit, progress.preview) if shown else Progress(*where)

    return relay(job, placed)


def relay(job: Job[T], change: Callable[[Progress], Progress]) -> Job[T]:
    """The same job, with each of its records changed."""
    with closing(job):
        while True:
            try:
                progress = next(job)
            except StopIteration as stop:
                result: T = stop.value
                return result
            yield change(progress)
            del progress
