"""One run for each frame of a time series. No Qt."""

from __future__ import annotations

import html
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.widgets.model.layers.snapshots import (
    Placement,
    Selection,
    Snapshot,
    is_channel,
    level_shapes,
    take_snapshot,
)
from napari_edgerefine.widgets.model.work.loading import load_torch
from napari_edgerefine.widgets.model.work.request import Request

if TYPE_CHECKING:
    from napari_edgerefine.batch import Row


@dataclass(frozen=True)
class Finished:
    """A refused frame holds its smooth start and no labels; a failed one holds zeros."""

    rows: list[Row]
    placement: Placement
    fields: Array | None
    labels: Array | None

    @property
    def all_accepted(self) -> bool:
        return all(row.status == "accepted" for row in self.rows)

    @property
    def summary(self) -> str:
        accepted = sum(row.status == "accepted" for row in self.rows)
        others = "" if self.all_accepted else " The others are not refined and have no labels."
        return f"{accepted} of {len(self.rows)} frames were accepted.{others}"

    def to_html(self) -> str:
        lines = [
            f"<p><b>{html.escape(r.item)}</b>: {html.escape(r.message)}</p>" for r in self.rows
        ]
        return f"<p><b>{self.summary}</b></p>{''.join(lines)}"


@dataclass(frozen=True)
class Series:
    name: str
    frames: list[Request]
    axis: int

    @classmethod
    def of(cls, request: Request, data: Any, smooth: Any) -> Self:
        """A smooth layer with the same frames is used; otherwise each frame gets its own start."""
        axis = frame_axis(data, request.data)
        if axis is None:
            raise InputError("The data are not a time series. Press Run to refine them.")
        count = request.data.whole_shape[axis]
        own = None if request.smooth is None else frame_axis(smooth, request.smooth)
        matches = request.smooth and own is not None and request.smooth.whole_shape[own] == count
        frames = [
            replace(
                request,
                data=_at_frame(data, request.data, axis, frame),
                smooth=_at_frame(smooth, request.smooth, own, frame) if matches else None,
                truth=None,
            )
            for frame in range(count)
        ]
        return cls(request.data.name, frames, axis)

    def steps(self, folder: Path) -> Job[Finished]:
        yield from load_torch()
        from napari_edgerefine.batch import Item, batch_steps

        def item(number: int, frame: Request) -> Item:
            return Item(f"frame {number:04d}", lambda: (frame.settings, frame.inputs()))

        rows = yield from batch_steps([item(*entry) for entry in enumerate(self.frames)], folder)
        return (yield from self._stack_steps(rows, folder))

    def _stack_steps(self, rows: list[Row], folder: Path) -> Job[Finished]:
        from napari_edgerefine.files.saved.runs import load_run

        done = Finished(rows, self.frames[0].data.placement, None, None)
        for number, row in enumerate(rows):
            yield Progress("gathering the frames", 1)
            if row.status == "error":
                continue
            run = load_run(folder / row.folder)
            if done.fields is None or done.labels is None:
                placement = self._placement(run.spacing, run.unit)
                fields = np.zeros((len(rows), *run.smooth.shape), np.float32)
                labels = np.zeros(fields.shape, np.uint8)
                position = placement.kept.index(self.axis if self.frames[0].grid else 0)
                stacks = (np.moveaxis(stack, 0, position) for stack in (fields, labels))
                done = Finished(rows, placement, *stacks)
            fields[number] = run.outcome.field
            labels[number] = run.outcome.labels if run.outcome.accepted else 0
        return done

    def _placement(self, spacing: tuple[float, ...], unit: str | None) -> Placement:
        grid = self.frames[0].grid
        if grid is not None:
            return replace(grid.placement, kept=tuple(sorted((self.axis, *grid.placement.kept))))
        placement = Placement.plain((1.0, *spacing), labelled=False)
        units = {"units": (None, *(unit,) * len(spacing))}
        return replace(placement, keywords={**placement.keywords, **units})


def frame_axis(layer: Any, part: Snapshot | None) -> int | None:
    """The first axis, other than channels, on which one of several indices is picked."""
    if layer is None or part is None:
        return None
    picked = [axis for axis, cut in enumerate(part.index) if not isinstance(cut, slice)]
    return next((a for a in picked if part.whole_shape[a] > 1 and not is_channel(layer, a)), None)


def _at_frame(layer: Any, part: Any, axis: Any, frame: int) -> Snapshot:
    index = (*part.index[:axis], frame, *part.index[axis + 1 :])
    return take_snapshot(layer, Selection(index, level_shapes(layer).index(part.whole_shape)))
