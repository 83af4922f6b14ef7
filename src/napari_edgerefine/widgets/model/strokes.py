"""What the user has painted on results, as constraints for the next run on the same data."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from napari_edgerefine.arrays import Array
from napari_edgerefine.pipeline import Run
from napari_edgerefine.progress import Job
from napari_edgerefine.widgets.model.choices.sources import Sources
from napari_edgerefine.widgets.model.measuring import Measuring
from napari_edgerefine.widgets.model.results import Results
from napari_edgerefine.widgets.model.work import jobs
from napari_edgerefine.widgets.model.work.request import Request


class Strokes:
    def __init__(self, sources: Sources, results: Results, measuring: Measuring) -> None:
        self._sources, self._results, self._measuring = sources, results, measuring
        self._made: tuple[Run, object, object] | None = None

    def stamp(self, request: Request) -> tuple[object, object]:
        """What tells other data, and what tells any other input or setting."""
        sources = self._sources
        choices: tuple[Any, ...] = (*sources.by_role().values(), *sources.in_use.values())
        inputs = request.settings, [one.version for one in choices], request.data.checksum()
        return (sources.data.layer, sources.data.part), inputs

    def follow(self, run: Run, stamp: tuple[object, object]) -> None:
        self._made = run, *stamp

    def forget(self) -> None:
        self._made = None

    def job_for(self, request: Request) -> Callable[[], Job[Run]]:
        """Where nothing but the paint has changed, only its surroundings are worked on."""
        data, inputs = self.stamp(request)
        if self._made is None or self._made[0] is not self._results.run or self._made[1] != data:
            return partial(jobs.run_steps, request)
        run, paint = self._made[0], self._measuring.paint()
        if (
            self._measuring.layer is not None
            and self._measuring.layer == self._sources.labels.layer
        ):
            return partial(jobs.run_steps, request)
        strokes = partial(_strokes, run, paint)
        if paint is not None and self._made[2] == inputs:
            return partial(jobs.correction_steps, run, strokes)
        return partial(jobs.run_steps, request, strokes)


def _strokes(run: Run, paint: Array | None) -> Array | None:
    from napari_edgerefine.refinement.given.strokes import strokes_between

    outcome = run.outcome
    return (
        outcome.strokes
        if paint is None
        else strokes_between(outcome.objects, paint, outcome.strokes)
    )
