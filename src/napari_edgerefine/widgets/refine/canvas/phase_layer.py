"""The phases, as the thresholds draw them, laid over the image."""

from contextlib import suppress
from typing import Any

from psygnal import Signal

from napari_edgerefine.errors import InputError
from napari_edgerefine.widgets.model.layers.outputs import TRANSIENT
from napari_edgerefine.widgets.model.layers.overlay import PhaseOverlay
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.refine.canvas.looks import phase_look


class PhaseLayer:
    #: The layer has something to show, and is not on show.
    appeared = Signal()

    def __init__(self, session: Session) -> None:
        self._phases, self._outputs = session.phases, session.outputs
        self._overlay: PhaseOverlay | None = None
        self._wanted = True
        self._sources = session.sources
        self._phases.changed.connect(self._draw)
        session.changed.connect(self._drop_if_stale)

    @property
    def layer(self) -> Any:
        """The layer, while it has something to show and is wanted."""
        drawn = self._wanted and self._phases.levels is not None
        return self._outputs.get("overlay") if drawn else None

    def set_wanted(self, wanted: bool) -> None:
        self._wanted = wanted
        self._draw()

    def _drop_if_stale(self) -> None:
        """The overlay holds on to its source's array, and to its place in the viewer."""
        with suppress(InputError):
            if self._overlay is not None and not self._overlay.shows(self._sources.field.peek()):
                self._overlay = None
                self._outputs.drop("overlay")

    def _draw(self) -> None:
        field, levels, layer = self._phases.field, self._phases.levels, self._outputs.get("overlay")
        if levels is None or field is None or not self._wanted:
            if layer is not None and layer.visible:
                layer.visible = False
            return
        if layer is None or self._overlay is None or not self._overlay.shows(field):
            self._outputs.drop("overlay")
            self._overlay = PhaseOverlay(field, levels.thresholds)
            pyramid: Any = self._overlay.levels
            layer = self._outputs.viewer.add_labels(
                pyramid if len(pyramid) > 1 else pyramid[0],
                name="phase overlay",
                opacity=0.45,
                visible=False,
                metadata={TRANSIENT: True},
                **field.placement.keywords,
                **phase_look(),
            )
            layer.editable = False
            self._outputs.adopt("overlay", layer)
        self._overlay.thresholds[:] = levels.thresholds
        if layer.visible:
            layer.refresh(thumbnail=False, extent=False)
        else:
            self.appeared.emit()
