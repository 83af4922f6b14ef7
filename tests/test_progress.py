import inspect
import pickle
import weakref

import numpy as np

from napari_edgerefine import compare, preview
from napari_edgerefine.progress import Progress, blocking, finish, portion


def test_a_plain_function_runs_its_job_and_keeps_its_help():
    def double_steps(number: int, *, times: int = 2):
        """Twice as much."""
        yield Progress("doubling", 0)
        return times * number

    double = blocking(double_steps)
    assert (double(3), double(3, times=3)) == (6, 9)
    assert (double.__name__, double.__doc__) == ("double", "Twice as much.")
    assert list(inspect.signature(double).parameters) == ["number", "times"]


def test_plain_functions_can_be_sent_to_other_processes():
    assert pickle.loads(pickle.dumps([compare, preview])) == [compare, preview]


def test_a_finished_stage_is_not_kept_alive_by_its_last_record():
    def job():
        field = np.zeros(3)
        gone = weakref.ref(field)
        yield Progress("first", 0, preview=field.copy)
        del field
        return gone() is None

    assert finish(portion(portion(job(), 0, 1), 0, 1))
