"""Running tasks in threads of this process, or on a dask cluster."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from contextlib import closing
from functools import partial
from typing import Any, TypeAlias, TypeVar

from napari_edgerefine.errors import InputError
from napari_edgerefine.memory import available_bytes
from napari_edgerefine.progress import Job, Progress, checkpoint, finish, stop_when

T = TypeVar("T")
#: A cluster may run a task twice, so that must do no harm.
Task: TypeAlias = Callable[[], Job[T]]

_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 10
#: A worker with Python, dask, torch and SciPy loaded.
_LIBRARY_BYTES = 500e6


def local_steps(tasks: Sequence[Task[T]], stage: str, workers: int = 1) -> Job[list[T]]:
    """Run `workers` tasks at a time. Closing the job stops them at their next step."""
    stop, fractions = threading.Event(), [0.0] * len(tasks)

    def note(number: int, progress: Progress) -> None:
        fractions[number] = progress.fraction
        checkpoint()

    def run(number: int) -> T:
        stop_when(stop.is_set)
        checkpoint()
        with closing(tasks[number]()) as job:
            result = finish(job, partial(note, number))
        fractions[number] = 1.0
        return result

    with futures.ThreadPoolExecutor(workers) as pool:
        running = [pool.submit(run, number) for number in range(len(tasks))]
        try:
            while True:
                done, waiting = futures.wait(running, _POLL_SECONDS, futures.FIRST_EXCEPTION)
                for future in done:
                    future.result()  # The first fault ends the job.
                if not waiting:
                    return [future.result() for future in running]
                yield Progress(stage, sum(fractions) / len(tasks))
        finally:
            stop.set()


def cluster_steps(tasks: Sequence[Task[T]], stage: str, address: str) -> Job[list[T]]:
    """Run tasks on a dask.distributed cluster, which repeats those of a worker that dies."""
    distributed = _distributed()
    with _connected(address) as client:
        submitted = client.map(_run_to_end, tasks, pure=False)
        pending, results = set(submitted), {}
        while pending:
            label = stage if client.nthreads() else "Waiting for workers"
            yield Progress(label, 1 - len(pending) / len(tasks))
            time.sleep(_POLL_SECONDS)
            for future in [future for future in pending if future.done()]:
                results[future.key] = _result(distributed, future)
                pending.remove(future)
                # Otherwise the cluster would repeat a finished task whose worker dies later.
                future.release()
        return [results[future.key] for future in submitted]


def task_bytes(address: str) -> float:
    """The memory that one task may take on the cluster's smallest worker, if any has joined."""
    with _connected(address) as client:
        workers = client.run(_free_per_thread).values()
    return float(min(workers, default=math.inf))


def _free_per_thread(dask_worker: Any) -> float:
    """Dask pauses a worker at 80 % of its limit, and a new one has yet to load torch."""
    limit = dask_worker.memory_manager.memory_limit or math.inf
    free: float = min(0.8 * limit - _LIBRARY_BYTES, available_bytes())
    return max(free, 0) / int(dask_worker.state.nthreads)


def _connected(address: str) -> Any:
    distributed = _distributed()
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
        ) from error


def _result(distributed: Any, future: Any) -> Any:
    try:
        return future.result()
    except distributed.KilledWorker as error:
        raise InputError(
            "One tile has ended several workers, most likely for lack of memory. "
            "Choose smaller tiles, or give the workers more memory."
        ) from error


def _run_to_end(task: Task[T]) -> T:
    return finish(task())


def _distributed() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise InputError("A cluster needs dask.distributed: pip install distributed") from error
    return distributed
