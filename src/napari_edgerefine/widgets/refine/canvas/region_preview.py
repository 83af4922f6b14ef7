"""A quick refinement within a box, repeated whenever the box or the phases change."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.widgets.model.actions import Actions
from napari_edgerefine.widgets.model.layers.coordinates import (
    Frame,
    across_view,
    axes_in_view,
    box_region,
)
from napari_edgerefine.widgets.model.layers.outputs import TRANSIENT
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.model.work import jobs
from napari_edgerefine.widgets.refine.canvas.looks import look_of
from napari_edgerefine.widgets.refine.canvas.panels import Panels

FIRST_BOX_VOXELS = 96
PAUSE_MS = 200


class RegionPreview(QObject):
    drawn = Signal()

    def __init__(self, session: Session, actions: Actions, view: Panels, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._actions, self._view = session, actions, view
        self._worker, self._outputs = session.worker, session.outputs
        self.active = False
        self._turned = False
        self.timer = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self.timer.timeout.connect(self._start)
        session.phases.settled.connect(self.repeat)
        session.viewer.dims.events.order.connect(self._turn)

    def set_active(self, active: bool) -> None:
        if active == self.active:
            return
        self.active = active
        self.timer.stop()
        self._outputs.drop("box", "preview")
        if not self._worker.blocked:
            self._worker.cancel()
        self.repeat()

    def repeat(self) -> None:
        if self.active:
            self.timer.start()

    def _turn(self) -> None:
        self._turned = True
        self.repeat()

    def _start(self) -> None:
        if self._worker.blocked:
            self.repeat()
            return
        if self._turned:
            self._turned = False
            self._outputs.drop("box")
        with self._worker.reporting():
            request = self._session.request_within_memory()
            if request.smooth is None or (grid := request.grid) is None:
                # The new start changes the phases, which brings the preview back here.
                self._actions.make_start()
                return
            box = self._outputs.get("box") or self._add_box(grid)
            if not len(box.data):
                raise InputError("Draw a rectangle in the layer 'preview box'.")
            region = box_region(Frame.of(box).to_field(box.data[-1], grid.placement), grid.shape)
            show = partial(self._show, grid.placement.shifted(region))
            job = partial(jobs.preview_steps, request, region)
            self._worker.start("Previewing", job, show, gives_way=True)

    def _add_box(self, grid: Snapshot) -> Any:
        viewer = self._session.viewer
        sides = np.take(grid.shape, axes_in_view(viewer, grid.placement))
        down, across = np.minimum(0.25, FIRST_BOX_VOXELS / 2 / sides)
        signs = ((-1, -1), (-1, 1), (1, 1), (1, -1))
        fractions = [(0.5 + row * down, 0.5 + column * across) for row, column in signs]
        corners = across_view(viewer, grid.placement, grid.shape, fractions)
        box = self._view.put_shape("box", "rectangle", corners, grid.placement, "preview box")
        box.mode = "select"
        box.events.data.connect(self.repeat)
        return box

    def _show(self, placement: Placement, field: Array) -> None:
        if not self.active:
            return
        style = {"metadata": {TRANSIENT: True}, **look_of(self._session.sources.image.layer)}
        self._outputs.put("preview", "image", field, placement, "preview", **style)
        self.drawn.emit()
        if (box := self._outputs.get("box")) is not None:
            self._session.viewer.layers.selection.active = box
        self._worker.say("A preview has no verdict. Move or resize the box, or change the phases.")
