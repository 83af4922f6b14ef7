"""The numbers of the result on show. They follow what the user paints on its layer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from psygnal import Signal

from napari_edgerefine.arrays import Array
from napari_edgerefine.numerals import with_margin
from napari_edgerefine.pipeline import Run, painted_run, renamed_run
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.refinement.report.report import Report
from napari_edgerefine.widgets.model.results import Result, Results
from napari_edgerefine.widgets.model.work.worker import Worker

if TYPE_CHECKING:
    from napari_edgerefine.measures.objects import Columns


@dataclass(frozen=True)
class Numbers:
    """`columns` are those asked for, of the `objects` or the pores, and `summary` sums them up."""

    objects: Columns
    columns: Columns
    report: Report
    summary: str


class Measuring:
    """It has a worker of its own, so that a table never holds up a run."""

    changed = Signal()
    #: The layer may hold other values now. Whoever shows this calls `refresh` once that rests.
    touched = Signal()

    def __init__(self, results: Results) -> None:
        self._results, self.worker = results, Worker()
        #: The layer that holds the last result's objects.
        self.layer: Any = None
        self.numbers: Numbers | None = None
        self.pores = False
        self._result: Result | None = None
        self._names: tuple[str, ...] | None = None
        self._measured: tuple[Array | None, object] | None = None

    def watch(self, result: Result | None, layer: Any) -> None:
        self._listen("disconnect")
        if not (result and self._result and result.origin.layer == self._result.origin.layer):
            self.pores = False
        if result is not self._result:
            self._names = None
        self._result, self.layer, self.numbers, self._measured = result, layer, None, None
        self._listen("connect")
        self.worker.cancel()
        self.changed.emit()
        self.touched.emit()

    @property
    def paintable(self) -> bool:
        return self.layer is not None and self._result is not None and self._result.run is not None

    def show_pores(self, pores: bool) -> None:
        self.pores = pores
        self.refresh()

    def rename(self, names: tuple[str, ...]) -> None:
        """Call the result's phases otherwise than its run did."""
        self._names = names
        self.refresh()

    def paint(self) -> Array | None:
        """A copy of the objects as they are painted now, unless they are the run's own."""
        result, run = self._result, self._results.run
        if result is None or run is None or result.run is not run or self.layer is None:
            return None
        placement, objects = result.origin.placement, run.outcome.objects
        values, own = np.asarray(self.layer.data), placement.expand(objects)
        if values.shape != own.shape or np.array_equal(values, own):
            return None
        painted = np.empty_like(objects)
        placement.expand(painted)[...] = values
        return painted

    def painted_run(self, run: Run) -> Callable[[], Run]:
        """The run as it is painted and named now. Call the answer in the background."""
        return partial(_edited, run, self.paint(), self._names)

    def refresh(self) -> None:
        result, paint = self._result, self.paint()
        if result is None or (result.run is None and result.tiled is None):
            return
        asked = self.pores, self._names
        if (last := self._measured) and last[1] == asked and _same(last[0], paint):
            return
        self._measured = paint, asked
        job = partial(_number_steps, result, paint, *asked)
        self.worker.start("Measuring", job, partial(self._show, result), gives_way=True)

    def close(self) -> None:
        self._listen("disconnect")
        self.changed.disconnect()
        self.touched.disconnect()
        self.worker.close()

    def _show(self, result: Result, numbers: Numbers) -> None:
        if result is not self._result:
            return
        self.numbers = numbers
        if self.layer is not None and result.run is not None:
            columns = dict(numbers.objects)
            self.layer.features = {"index": columns.pop("object"), **columns}
        self.changed.emit()

    def _listen(self, action: str) -> None:
        # Undoing a stroke sends no paint event.
        for event in () if self.layer is None else ("paint", "set_data"):
            getattr(getattr(self.layer.events, event), action)(self._touched)

    def _touched(self) -> None:
        self.touched.emit()


def _same(first: Array | None, second: Array | None) -> bool:
    return first is second if first is None or second is None else np.array_equal(first, second)


def _edited(run: Run, paint: Array | None, names: tuple[str, ...] | None) -> Run:
    run = run if paint is None else painted_run(run, paint)
    return run if names is None else renamed_run(run, names)


def _number_steps(
    result: Result, paint: Array | None, pores: bool, names: tuple[str, ...] | None
) -> Job[Numbers]:
    yield Progress("measuring", 0)
    source: Any = result.tiled if result.run is None else _edited(result.run, paint, None).outcome
    yield Progress("measuring", 0.3)
    objects, report = source.table(), source.report
    if names is not None:
        report = replace(report, context=replace(report.context, names=names))
    columns = source.table(0) if pores else objects
    return Numbers(objects, columns, report, _summary(columns, report, pores))


def _summary(columns: Columns, report: Report, pores: bool) -> str:
    """How many there are and how large, with 95 % intervals."""
    context, count = report.context, len(columns["object"])
    unit, kind = context.unit or "px", "pore" if pores else "object"
    sentences = [f"{count} {kind}{'s' * (count != 1)}."]
    if count > 1:
        low, size, high = (
            float(np.median(columns[f"equivalent_diameter{end}"])) for end in ("_low", "", "_high")
        )
        sentences.append(f"Median diameter {with_margin(size, (high - low) / 2)} {unit}.")
    if count and pores and report.amounts is not None:
        chord = report.amounts.mean_chord(0, len(context.spacing), context.doubt)
        sentences.append(f"Mean chord {with_margin(*chord)} {unit}.")
    if doubted := np.count_nonzero(~columns.get("supported", np.ones(0, bool))):
        sentences.append(f"The data do not support {doubted}.")
    return " ".join(sentences)
