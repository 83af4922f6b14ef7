"""Filling the main dock from a sample, a scan, a saved run or saved settings."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from qtpy.QtCore import QObject, QTimer

from napari_edgerefine.widgets.common import dialogs
from napari_edgerefine.widgets.common.layers import add_output, layer_kind
from napari_edgerefine.widgets.model.bundles import TAG, Bundle
from napari_edgerefine.widgets.model.layers.snapshots import Placement
from napari_edgerefine.widgets.model.work.background import single_step
from napari_edgerefine.widgets.refine.canvas.results import Origin

if TYPE_CHECKING:
    from napari_edgerefine.files.saved.settings_files import Recipe
    from napari_edgerefine.widgets.refine.dock import RefineDock


class Filler(QObject):
    def __init__(self, dock: RefineDock) -> None:
        super().__init__(dock)
        self._dock, self._layers = dock, dock.viewer.layers
        self._seen: WeakSet[Bundle] = WeakSet()
        self._current: Bundle | None = None
        # Layers cannot be added, hidden or framed while napari is still inserting one.
        self._later = QTimer(self)
        self._later.setSingleShot(True)
        self._later.timeout.connect(self._present)
        self._layers.events.inserted.connect(self._inserted)
        dock.data_page.data.changed.connect(self._data_picked)
        self.catch_up()
        images = [layer for layer in self._layers.selection if layer_kind(layer) == "image"]
        if self._current is None and images:
            dock.data_page.data.offer(images[0])

    def catch_up(self) -> None:
        """Fill in from the newest bundle that arrived while the dock was not there."""
        tags = [layer.metadata.get(TAG) for layer in self._layers]
        fresh = [tag.bundle for tag in tags if tag and tag.bundle not in self._seen]
        self._seen.update(fresh)
        if fresh:
            self._fill(fresh[-1])

    def load_settings(self) -> None:
        if path := dialogs.ask_open(self._dock, "Load settings", "Settings (*.json)"):
            from napari_edgerefine.files.saved.settings_files import load_settings

            job = partial(single_step, "loading settings", partial(load_settings, path))
            self._dock.worker.start("Loading settings", job, self._apply)

    def _apply(self, recipe: Recipe) -> None:
        dock, settings = self._dock, recipe.settings
        dock.set_settings(settings)
        for attachment in settings.physics.attachments:
            values, layer = recipe.attachments.get(attachment.key), None
            if values is not None and attachment.kind == "image":
                spacing = recipe.attachment_spacings.get(attachment.key)
                unit = None if spacing is None else settings.unit
                place = Placement.plain(spacing or (1.0,) * values.ndim, unit)
                layer = add_output(
                    dock.viewer, "image", values, place, attachment.label, visible=False
                )
            dock.data_page.physics.attach(attachment.key, layer, values)

    def _inserted(self, event: Any) -> None:
        tag = event.value.metadata.get(TAG)
        if self._dock.closed:
            return
        if tag and tag.last:
            self.catch_up()
        elif not tag and self._dock.data_page.data.layer is None and not self._dock.worker.busy:
            self._dock.data_page.data.offer(event.value)

    def _data_picked(self) -> None:
        """A bundle's data bring the rest of it along; other data send it away."""
        page = self._dock.data_page
        layer = page.data.layer
        tag = None if layer is None else layer.metadata.get(TAG)
        if tag and tag.role == "data" and tag.bundle is not self._current:
            self._fill(tag.bundle)
        elif not tag and self._current is not None:
            self._current = None
            for picker in (page.smooth, page.truth, page.support):
                if (
                    layer is not None
                    and picker.layer is not None
                    and picker.layer.metadata.get(TAG)
                ):
                    picker.set_layer(None)

    def _fill(self, bundle: Bundle) -> None:
        self._current = bundle
        self._seen.add(bundle)
        tagged = [(layer.metadata.get(TAG), layer) for layer in self._layers]
        roles = {tag.role: layer for tag, layer in tagged if tag and tag.bundle is bundle}
        dock = self._dock
        dock.data_page.set_settings(bundle.settings)
        dock.data_page.fill(bundle, roles)
        dock.set_settings(bundle.settings)
        self._current = bundle
        self._later.start()

    def _present(self) -> None:
        dock, bundle = self._dock, self._current
        if bundle is None or dock.closed or dock.worker.blocked:
            return
        page = dock.data_page
        dock.tabs.setCurrentWidget(page)
        dock.results.clear()
        dock.scene.show([page.smooth.layer or page.data.layer], centred=True)
        with dock.worker.reporting():
            if bundle.run is not None and (smooth := page.smooth.peek()) is not None:
                dock.jobs.show_run(
                    bundle.run, Origin(smooth.name, smooth.placement, page.smooth.layer)
                )
