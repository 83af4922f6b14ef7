"""The dock that shows which edges and objects of a refinement survive a perturbed start."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from napari_edgerefine.errors import InputError
from napari_edgerefine.options import Options, option
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.topology.fields import MAX_ORDER
from napari_edgerefine.widgets.common.controls import button, column, page, text_label
from napari_edgerefine.widgets.common.forms import OptionsForm
from napari_edgerefine.widgets.common.worker_bar import WorkerBar
from napari_edgerefine.widgets.model.choices.forms import Form
from napari_edgerefine.widgets.model.layers.outputs import add_output
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.work.request import Request
from napari_edgerefine.widgets.model.work.worker import Worker
from napari_edgerefine.widgets.refine.dock import find_dock, open_dock
from napari_edgerefine.widgets.topology.marks import BETTI_NAMES, DOCK_WIDTH, REMOVED

if TYPE_CHECKING:
    from napari_edgerefine.robustness import Robustness

_INTRODUCTION = (
    "Refines the problem of the Refine edges dock from several perturbed starts. Where the runs "
    "disagree, the prior chose the edge, and the data did not."
)
_MOST_ROWS = 200


@dataclass(frozen=True)
class Trials(Options):
    count: int = option(8, "How many perturbed starts to refine.", label="Runs", minimum=2)
    strength: float | None = option(
        None, "The fields' size, as a share of the phases' contrast.", minimum=0
    )
    order: int | None = option(
        None, "Polynomials per axis in each field.", minimum=2, maximum=MAX_ORDER
    )
    seed: int = option(0, "The same seed gives the same starts.", minimum=0)


class RobustnessDock(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self._objects: Any = None
        self._agreement: Any = None
        self._listed: list[int] = []
        self.worker = Worker()
        self.bar = WorkerBar(self.worker)
        self.form = Form(Trials())
        self.run_button = button("Map robustness", "Takes one refinement per run.", self.run)
        self.numbers = text_label()
        self.table = QTableWidget(0, 3)
        self.table.setToolTip("The least certain objects come first. Click one to see it alone.")
        self.table.setHorizontalHeaderLabels(["Object", "Voxels", "Survives"])
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.verticalHeader().hide()
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.table.cellClicked.connect(self._show_object)
        parts = (
            text_label(_INTRODUCTION),
            OptionsForm(self.form),
            self.run_button,
            self.numbers,
            self.table,
        )
        column(page(*parts), self.bar, parent=self)
        self.table.hide()
        self.setMinimumWidth(DOCK_WIDTH)
        self.worker.busy_changed.connect(self._enable)
        napari_viewer.layers.events.removed.connect(self._removed)

    def run(self) -> None:
        with self.worker.reporting():
            main = find_dock(self._viewer)
            if main is None:
                open_dock(self._viewer)
                raise InputError("Set up the data and the physics in Refine edges first.")
            job = partial(_trial_steps, main.session.request_within_memory(), self.form.value)
            self.worker.start("Refining", job, lambda done: self._show(*done))

    def _enable(self) -> None:
        self.run_button.setEnabled(not self.worker.busy)

    def _removed(self, event: Any) -> None:
        if event.value in (self._objects, self._agreement):
            self.numbers.clear()
            self.table.hide()

    def _show(self, result: Robustness, placement: Placement) -> None:
        add, mark = partial(add_output, self._viewer), "" if result.accepted else "REFUSED "
        name = f"{mark}robust objects"
        self._objects = add("labels", result.objects, placement, name, visible=False)
        colormap = {"name": "disagreement", "colors": [REMOVED, "#e69f00", "#e69f0000"]}
        look = {"colormap": colormap, "contrast_limits": (0.5, 1), "blending": "translucent"}
        self._agreement = add("image", result.agreement, placement, f"{mark}agreement", **look)
        self.numbers.setText("\n".join(_spread_lines(result)))
        self._list_objects(result)
        disputed = float((result.agreement < 1).mean())
        spread = f"The {len(result.betti)} runs disagree on {disputed:.1%} of the voxels."
        if result.accepted:
            self.worker.say(spread)
        else:
            self.worker.say(f"This map is of a refused run. {result.verdict} {spread}", "bad")

    def _list_objects(self, result: Robustness) -> None:
        sizes = np.bincount(result.objects.ravel())[1:]
        order = np.argsort(result.survival, kind="stable")[:_MOST_ROWS]
        self._listed = [int(index) + 1 for index in order]
        self.table.setRowCount(len(order))
        for row, index in enumerate(order):
            cells = (str(index + 1), f"{sizes[index]:,}", f"{result.survival[index]:.0%}")
            for position, text in enumerate(cells):
                self.table.setItem(row, position, QTableWidgetItem(text))
        self.table.show()

    def _show_object(self, row: int) -> None:
        layer = self._objects
        if layer not in self._viewer.layers:
            return
        layer.selected_label = self._listed[row]
        layer.show_selected_label = layer.visible = True
        voxels = np.argwhere(layer.data == self._listed[row])
        if len(voxels):
            position = layer.data_to_world(voxels[len(voxels) // 2])
            self._viewer.dims.set_point(range(-layer.ndim, 0), position)


def _spread_lines(result: Robustness) -> list[str]:
    lines = []
    for k, name in enumerate(BETTI_NAMES[result.agreement.ndim]):
        low, median, high = np.quantile(result.betti[:, k], (0, 0.5, 1), method="lower")
        spread = f"{low} in every run" if low == high else f"{low} to {high}, median {median}"
        lines.append(f"{name} (β{k}): {spread}")
    return lines


def _trial_steps(request: Request, trials: Trials) -> Job[tuple[Robustness, Placement]]:
    from napari_edgerefine.robustness import robustness_steps

    problem, settings = request.problem(), request.settings
    share = 0 if request.smooth else 1 / (trials.count + 1)
    smooth = yield from portion(request.smooth_steps(problem), 0, share)
    options = {name: value for name, value in asdict(trials).items() if value is not None}
    options |= request.arguments
    result = yield from portion(
        robustness_steps(problem, smooth, settings.method, **options), share, 1
    )
    return result, request.placement_for(problem)
