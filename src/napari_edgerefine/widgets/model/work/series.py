"""One run for each frame of a time series."""

from __future__ import annotations

import html
import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.settings import Settings
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.layers.selection import Selection, is_channel, level_shapes
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot, take_snapshot
from napari_edgerefine.widgets.model.work.request import Request

if TYPE_CHECKING:
    from napari_edgerefine.batch import Row


@dataclass(frozen=True)
class Stack:
    """All frames' results. A refused frame holds its smooth start and no labels; a failed one
    holds zeros. `axis` is that of the frames in the image's layer, if the data are an image."""

    fields: Array
    labels: Array
    spacing: tuple[float, ...]
    unit: str | None
    axis: int | None

    def placement(self, frame: Placement) -> Placement:
        """Where the stack lies, from where one frame does."""
        if self.axis is None:
            plain = Placement.plain((1.0, *self.spacing), labelled=False)
            units = (None, *frame.keywords.get("units", (None,) * len(self.spacing)))
            return replace(plain, keywords={**plain.keywords, "units": units})
        return replace(frame, kept=(self.axis, *frame.kept))


@dataclass(frozen=True)
class Finished:
    rows: list[Row]
    folder: Path
    #: None if no frame gave a result.
    stack: Stack | None

    @property
    def all_accepted(self) -> bool:
        return all(row.status == "accepted" for row in self.rows)

    @property
    def summary(self) -> str:
        accepted = sum(row.status == "accepted" for row in self.rows)
        others = "" if self.all_accepted else " The others are not refined and have no labels."
        return (
            f"{accepted} of {len(self.rows)} frames were accepted.{others} Saved in {self.folder}"
        )

    def to_html(self) -> str:
        lines = [
            f"<p><b>{html.escape(r.item)}</b>: {html.escape(r.message)}</p>" for r in self.rows
        ]
        return f"<p><b>{html.escape(self.summary)}</b></p>{''.join(lines)}"


@dataclass(frozen=True)
class Series:
    name: str
    frames: list[Request]
    axis: int

    @classmethod
    def of(cls, request: Request, data: Any, smooth: Any, labels: Any = None) -> Self:
        """A smooth layer with the same frames is used; otherwise each frame gets its own start."""
        axis = frame_axis(data, request.data)
        if axis is None:
            raise InputError("The data are not a time series. Press Run to refine them.")
        count = request.data.whole_shape[axis]

        def at(layer: Any, part: Snapshot | None, frame: int) -> Snapshot | None:
            own = None if part is None else frame_axis(layer, part)
            matches = part and own is not None and part.whole_shape[own] == count
            return _at_frame(layer, part, own, frame) if matches else None

        if request.labels is not None and at(labels, request.labels, 0) is None:
            raise InputError("The labels are those of one frame. Pick labels of all, or none.")
        frames = [
            replace(
                request,
                data=_at_frame(data, request.data, axis, frame),
                smooth=at(smooth, request.smooth, frame),
                labels=at(labels, request.labels, frame),
                truth=None,
            )
            for frame in range(count)
        ]
        return cls(request.data.name, frames, axis)

    def steps(self, chosen: Path) -> Job[Finished]:
        from napari_edgerefine.batch import Item, batch_steps

        def item(number: int, frame: Request) -> Item:
            name = f"frame {number:04d}"
            return Item(name, lambda: (frame.settings, frame.inputs()), f"{self.name}, {name}")

        folder = self._folder(chosen)
        rows = yield from batch_steps([item(*entry) for entry in enumerate(self.frames)], folder)
        return Finished(rows, folder, (yield from self._stack_steps(rows, folder)))

    def _folder(self, chosen: Path) -> Path:
        """The chosen folder or, if that holds frames under other settings, one within it."""
        from napari_edgerefine.files.saved.runs import is_run, read_manifest

        def suits(folder: Path) -> bool:
            first = next(filter(is_run, sorted(folder.glob("frame*"))), None)
            return first is None or Settings.from_dict(read_manifest(first).settings) == settings

        settings = self.frames[0].settings
        others = (chosen / f"settings {number}" for number in itertools.count(2))
        return next(filter(suits, itertools.chain([chosen], others)))

    def _stack_steps(self, rows: list[Row], folder: Path) -> Job[Stack | None]:
        from napari_edgerefine.files.saved.runs import load_run

        stack, axis = None, self.axis if self.frames[0].settings.physics.data_on_grid else None
        for number, row in enumerate(rows):
            yield Progress("gathering the frames", 1)
            if row.status == "error":
                continue
            run = load_run(folder / row.folder)
            if stack is None:
                shape = (len(rows), *run.smooth.shape)
                empty = np.zeros(shape, np.float32), np.zeros(shape, np.uint8)
                stack = Stack(*empty, run.spacing, run.unit, axis)
            stack.fields[number] = run.outcome.field
            stack.labels[number] = run.outcome.labels if run.outcome.accepted else 0
        return stack


def frame_axis(layer: Any, part: Snapshot | None) -> int | None:
    """The first axis, other than channels, on which one of several indices is picked."""
    if layer is None or part is None:
        return None
    picked = [axis for axis, cut in enumerate(part.index) if not isinstance(cut, slice)]
    return next((a for a in picked if part.whole_shape[a] > 1 and not is_channel(layer, a)), None)


def _at_frame(layer: Any, part: Any, axis: Any, frame: int) -> Snapshot:
    index = (*part.index[:axis], frame, *part.index[axis + 1 :])
    return take_snapshot(layer, Selection(index, level_shapes(layer).index(part.whole_shape)))
