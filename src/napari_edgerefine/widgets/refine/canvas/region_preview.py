"""A quick refinement within a box, repeated whenever the box or the phases change."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, QTimer

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.widgets.common.layers import TRANSIENT, LayerPicker
from napari_edgerefine.widgets.common.worker import Worker
from napari_edgerefine.widgets.model.layers.coordinates import Frame, box_region
from napari_edgerefine.widgets.model.layers.snapshots import Placement, Snapshot
from napari_edgerefine.widgets.model.work import jobs
from napari_edgerefine.widgets.model.work.request import Request
from napari_edgerefine.widgets.refine.canvas.scene import Scene, look_of

FIRST_BOX_VOXELS = 96
PAUSE_MS = 200


class RegionPreview(QObject):
    def __init__(
        self,
        scene: Scene,
        worker: Worker,
        request: Callable[[], Request],
        source: Callable[[], LayerPicker],
    ) -> None:
        super().__init__(worker)
        self._scene, self._worker, self._request, self._source = scene, worker, request, source
        self.active = False
        self.timer = QTimer(self)
        self.timer.setSingleShot(True)
        self.timer.setInterval(PAUSE_MS)
        self.timer.timeout.connect(self._start)

    def set_active(self, active: bool) -> None:
        if active == self.active:
            return
        self.active = active
        self.timer.stop()
        self._scene.drop("box", "preview")
        if not self._worker.blocked:
            self._worker.cancel()
        self.repeat()

    def repeat(self) -> None:
        if self.active:
            self.timer.start()

    def _start(self) -> None:
        if self._worker.blocked:
            self.repeat()
            return
        with self._worker.reporting():
            request = self._request()
            if request.smooth is None:
                raise InputError("A preview needs a smooth start. Make or pick one under Data.")
            box = self._scene.get("box") or self._add_box(request.smooth)
            if not len(box.data):
                raise InputError("Draw a rectangle in the layer 'preview box'.")
            corners = Frame.of(box).to_field(box.data[-1], request.smooth.placement)
            region = box_region(corners, request.smooth.shape)
            show = partial(self._show, request.smooth.placement.shifted(region))
            job = partial(jobs.preview_steps, request, region)
            self._worker.start("Previewing", job, show, gives_way=True)

    def _add_box(self, smooth: Snapshot) -> Any:
        down, across = (min(0.25, FIRST_BOX_VOXELS / 2 / size) for size in smooth.shape[-2:])
        signs = ((-1, -1), (-1, 1), (1, 1), (1, -1))
        fractions = [(0.5 + row * down, 0.5 + column * across) for row, column in signs]
        corners = self._scene.across_view(smooth.placement, smooth.shape, fractions)
        box = self._scene.put_shape("box", "rectangle", corners, smooth.placement, "preview box")
        box.mode = "select"
        box.events.data.connect(self.repeat)
        return box

    def _show(self, placement: Placement, field: Array) -> None:
        if not self.active:
            return
        style = {"metadata": {TRANSIENT: True}, **look_of(self._source().layer)}
        layers = self._scene.viewer.layers
        self._scene.put("preview", "image", field, placement, "preview", **style)
        if (box := self._scene.get("box")) is not None:
            if layers[-1] != box:
                layers.move(layers.index(box), len(layers))
            layers.selection.active = box
        self._worker.say("A preview has no verdict. Move or resize the box, or change the phases.")
