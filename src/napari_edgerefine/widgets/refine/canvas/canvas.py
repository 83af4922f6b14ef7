"""What the viewer shows for each of the main dock's tabs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from qtpy.QtCore import QObject

from napari_edgerefine.errors import InputError
from napari_edgerefine.widgets.model.actions import Actions
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.outputs import REFINED_FROM
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.refine.canvas.looks import look_of, signed_look
from napari_edgerefine.widgets.refine.canvas.panels import Panels
from napari_edgerefine.widgets.refine.canvas.phase_layer import PhaseLayer
from napari_edgerefine.widgets.refine.canvas.region_preview import RegionPreview
from napari_edgerefine.widgets.refine.canvas.result_layers import ResultLayers

if TYPE_CHECKING:
    from napari_edgerefine.refinement.model_check import ModelCheck

#: None while the dock is closed.
Topic: TypeAlias = Literal["data", "phases", "method", "result", "batch"] | None


class Canvas(QObject):
    def __init__(self, session: Session, actions: Actions, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._sources, self._outputs = session, session.sources, session.outputs
        self._topic: Topic = "data"
        self._preview_wanted = False
        self._view = Panels(session)
        self.results = ResultLayers(session, self._view, self)
        self.overlay = PhaseLayer(session)
        self.preview = RegionPreview(session, actions, self._view, self)
        self.overlay.appeared.connect(self._show_phases)
        self.preview.drawn.connect(self._show_phases)
        actions.start_made.connect(self._show_start)
        actions.checked.connect(self._show_check)
        session.changed.connect(self._read_field)

    def set_topic(self, topic: Topic) -> None:
        self._topic = topic
        self._read_field()
        self.set_preview(self._preview_wanted)
        if topic == "result" and not self._session.worker.blocked:
            self.results.arrange()
        if topic is None:
            self._outputs.drop("overlay")

    def set_preview(self, wanted: bool) -> None:
        self._preview_wanted = wanted
        self.preview.set_active(wanted and self._topic == "phases")
        self._show_phases()

    def show_image(self) -> None:
        if not self._session.has_result:
            self._session.results.set_aid("surface", False)
            self._session.results.set_aid("profile", False)
        self._view.show([self._sources.image.layer or self._sources.data.layer], centred=True)
        self._show_phases()

    def draw_support(self) -> None:
        self._draw(self._sources.support, "support", "#56b4e9", "around the object")

    def draw_region(self) -> None:
        self._draw(
            self._sources.region, "region to measure", "#f0e442", "on what is to be measured"
        )

    def _draw(self, choice: LayerChoice, name: str, colour: str, where: str) -> None:
        """Add a Shapes layer on the image, and pick it."""
        with self._session.worker.reporting():
            if (image := self._sources.image.peek()) is None:
                raise InputError(f"Make or pick a smooth start first, to draw the {name} on.")
            style = {"face_color": "transparent", "edge_color": colour}
            keywords = {"ndim": len(image.placement.steps), **image.placement.keywords, **style}
            layer = self._session.viewer.add_shapes(name=name, **keywords)
            layer.mode = "add_ellipse"
            choice.set_layer(layer)
            self._view.show([self._sources.image.layer, layer])
            self._session.worker.say(f"Draw one or more shapes {where}.")

    def _read_field(self) -> None:
        """Layers are read only while the histogram is on show."""
        self._session.phases.read(self._sources.field if self._topic == "phases" else None)

    def _show_phases(self) -> None:
        if self._topic == "phases":
            aids = [self.overlay.layer, *map(self._outputs.get, ("preview", "box"))]
            self._view.show([self._sources.image.layer, *aids])

    def _show_start(self, layer: Any) -> None:
        image = self._sources.data.layer if self._sources.image is self._sources.data else None
        self._view.show([image], [layer])
        self._show_phases()

    def _show_check(self, check: ModelCheck, placement: Placement) -> None:
        data = self._sources.data.layer
        source = {REFINED_FROM: "" if data is None else data.name}
        layers = [
            self._outputs.put(key, "image", values, placement, key, metadata=dict(source), **style)
            for key, values, style in (
                ("predicted", check.predicted, look_of(data)),
                ("residual", check.residual, signed_look(check.residual)),
            )
        ]
        self._view.show([data], *([layer] for layer in layers))
