"""A result in the viewer: outlines on the user's image, and the refined field beside it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from napari_edgerefine.arrays import Array
from napari_edgerefine.widgets.common.plots import phase_colour
from napari_edgerefine.widgets.model.layers.coordinates import (
    look_at,
    seek_interface,
)
from napari_edgerefine.widgets.model.layers.outputs import REFINED_FROM, TRANSIENT, unwrapped
from napari_edgerefine.widgets.model.results import START, Result
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.model.work import jobs
from napari_edgerefine.widgets.refine.canvas.looks import (
    MISFIT_LOOK,
    look_of,
    object_look,
    phase_look,
    signed_look,
)
from napari_edgerefine.widgets.refine.canvas.panels import Panels
from napari_edgerefine.widgets.refine.canvas.profile_line import ProfileLine

if TYPE_CHECKING:
    from napari_edgerefine.measures.surfaces import Mesh

_FIELD, _LABELS, _START = "field 0", "labels", "start labels"
#: In voxels: a brush that fits inside most objects.
_DAB = 4
_PANEL_AIDS = ("misfit", "difference", "surface")


class ResultLayers(QObject):
    #: The titles of the panels, from left to right.
    arranged = Signal(list)

    def __init__(self, session: Session, view: Panels, parent: QObject) -> None:
        super().__init__(parent)
        self._results, self._worker, self._view = session.results, session.worker, view
        self._viewer, self._outputs = session.viewer, session.outputs
        self._measuring, self.line = session.measuring, ProfileLine(session, view, self)
        self._drawn: Result | None = None
        self._keys: list[str] = []
        self._live = self._showing_surface = False
        # In a turn of its own, as adding a layer and building a grid each take most of a stall.
        self._later = QTimer(self, singleShot=True, interval=10)
        self._later.timeout.connect(self._arrange_live)
        self._results.changed.connect(self._draw)
        self._results.aids_changed.connect(self._draw_aids)
        self._results.progressed.connect(self._draw_live)
        self.line.turned.connect(self._draw_aids)
        self._viewer.dims.events.ndisplay.connect(self._dimensions_changed)

    def arrange(self) -> None:
        result, aids, get = self._results.shown, self._results.aids, self._outputs.get
        if result is None:
            return
        asked = result.accepted or "candidate" in aids
        fields = {title: get(_key(result, number)) for number, title in enumerate(result.fields)}
        # An aid takes the refined field's panel, since napari's grid cannot hold a third.
        instead = {key: get(key) for key in _PANEL_AIDS if get(key) is not None}
        beside = dict([instead.popitem()]) if instead else fields if asked else {}
        beside = {title: layer for title, layer in beside.items() if layer is not None}
        labels = self._measuring.layer if asked and "surface" not in beside else None
        start = None if asked else get(_START)
        panels = [[result.origin.layer, labels, start], *([layer] for layer in beside.values())]
        panels[-1].append(get("line"))
        self._view.show(*panels)
        image = result.origin.name if labels is None else f"outlines on {result.origin.name}"
        if start is not None:
            image = f"the threshold, not refined, on {image}"
        self.arranged.emit([image, *beside])

    def go_to(self, row: dict[str, Any]) -> None:
        """Bring the object of a table's row to the middle of the view, and select its label."""
        if (result := self._results.shown) is None:
            return
        centre = [value for name, value in row.items() if name.startswith("centroid")]
        look_at(
            self._viewer,
            np.divide(centre, result.origin.spacing),
            result.origin.placement,
            row["equivalent_diameter"] / min(result.origin.spacing),
        )
        if (
            result.run is not None
            and not self._measuring.pores
            and self._measuring.layer is not None
        ):
            self._measuring.layer.selected_label = row["object"]

    def take_brush(self) -> None:
        """Get ready to paint an object that the result lacks."""
        layer = self._measuring.layer
        if layer in self._viewer.layers:
            self._results.set_aid("surface", False)
            self._results.set_aid("candidate", True)
            self._viewer.layers.selection.active = layer
            layer.selected_label = int(layer.data.max()) + 1
            layer.brush_size, layer.mode = _DAB, "paint"
            self._worker.say("Dab a missed object, or erase a line between two. Then press Run.")

    def _draw(self) -> None:
        result = self._results.shown
        self._drop_aids("line", *_PANEL_AIDS)
        if self._results.awaited is not None:
            return
        live, self._live = self._live, False
        if live and _FIELD not in _keys(result):
            self._outputs.drop(_FIELD)
        if result is None:
            self._measuring.watch(None, None)
        elif live or result is not self._drawn:
            self._add(result)
        self._drawn = result
        self.arrange()
        if result is not None and result.run is not None:
            seek_interface(self._viewer, result.run.outcome.labels, result.origin.placement)

    def _add(self, result: Result) -> None:
        origin, layers = result.origin, self._viewer.layers
        self._outputs.drop(*set(self._keys) - set(_keys(result)))
        self._keys = [] if result.folder else _keys(result)
        # A run that was given up leaves the last one's layer as it is, with any paint on it.
        if result is not self._drawn:
            self._add_labels(result)
        if result.start_labels is not None:
            style = {"opacity": 1.0, **phase_look()}
            start = self._put(result, _START, "labels", result.start_labels, START, **style)
            start.contour = int(self._viewer.dims.ndisplay == 2)
        look = look_of(origin.layer)
        for number, (title, field) in enumerate(result.fields.items()):
            layer = self._put(result, _key(result, number), "image", field, title, **look)
            if look and origin.layer in layers:
                layers.link_layers(unwrapped([origin.layer, layer]), ("contrast_limits", "gamma"))
        active = self._outputs.get(_key(result, 0)) if result.accepted else origin.layer
        if active in layers:
            layers.selection.active = active

    def _add_labels(self, result: Result) -> None:
        labels, painted = None, self._measuring.layer
        if result.labels is not None:
            look = phase_look() if result.run is None else object_look(result.run.outcome)
            style, earlier = {"opacity": 1.0, **look}, self._outputs.get(_key(result))
            labels = self._put(result, _key(result), "labels", result.labels, "labels", **style)
            if labels != earlier:
                labels.contour = int(self._viewer.dims.ndisplay == 2)
            else:
                labels.colormap, labels.features = look["colormap"], {}
        if painted is not None and painted != labels and painted in self._viewer.layers:
            painted.visible = False
        self._measuring.watch(result, labels)

    def _put(
        self, result: Result, key: str, kind: str, values: Array, title: str, **style: Any
    ) -> Any:
        # A copy, so that painting on a layer cannot change what is saved.
        own = values if result.run is None else values.copy()
        origin, name = result.origin, result.layer_name(title)
        style |= {"visible": False, "metadata": result.origin.metadata}
        return self._outputs.put(key, kind, own, origin.placement, name, **style)

    def _dimensions_changed(self) -> None:
        self._outline(flat=self._viewer.dims.ndisplay == 2)

    def _outline(self, *, flat: bool) -> None:
        """napari draws outlines in two dimensions only, and warns of them in three."""
        for layer in self._viewer.layers:
            if REFINED_FROM in layer.metadata and hasattr(layer, "contour"):
                layer.contour = int(flat)

    def _draw_live(self, field: Array) -> None:
        """Show a run's current field in the layer that its result will take over."""
        origin, layer = self._results.awaited, self._outputs.get(_FIELD)
        if origin is None:
            return
        if self._live and layer is not None:
            layer.data = origin.placement.expand(field)
            return
        self._live = True
        style = {"metadata": {TRANSIENT: True}, **look_of(origin.layer)}
        self._outputs.put(_FIELD, "image", field, origin.placement, "refining…", **style)
        self._later.start()

    def _arrange_live(self) -> None:
        if self._live and (origin := self._results.awaited) is not None:
            with self._worker.paused():
                self._view.show([origin.layer], [self._outputs.get(_FIELD)])

    def _draw_aids(self) -> None:
        result, aids = self._results.shown, self._results.aids
        if "misfit" not in aids:
            self._drop_aids("misfit")
        elif result and result.misfit is not None and self._outputs.get("misfit") is None:
            self._put(result, "misfit", "image", result.misfit, "misfit", **MISFIT_LOOK)
        if result is not None and result.run is not None:
            for aid, key, add in (
                ("difference", "difference", self._add_difference),
                ("profile", "line", self.line.add),
                ("surface", "surface", self._find_surface),
            ):
                if aid in aids and self._outputs.get(key) is None:
                    add(result)
                elif aid not in aids:
                    self._drop_aids(key)
        self.arrange()

    def _drop_aids(self, *keys: str) -> None:
        self._outputs.drop(*keys)
        if self._showing_surface and "surface" in keys:
            self._showing_surface, self._viewer.dims.ndisplay = False, 2

    def _add_difference(self, result: Result) -> None:
        assert result.run is not None
        change = result.run.outcome.candidate - result.run.smooth
        self._put(result, "difference", "image", change, "difference", **signed_look(change))

    def _find_surface(self, result: Result) -> None:
        assert result.run is not None
        job, show = partial(jobs.surface_steps, result.run), partial(self._add_surface, result)
        self._worker.start("Finding the interfaces", job, show)

    def _add_surface(self, result: Result, meshes: Sequence[Mesh]) -> None:
        from napari.utils.color import ColorValue

        from napari_edgerefine.measures.surfaces import joined

        if result is not self._results.shown or "surface" not in self._results.aids:
            return
        if not meshes:
            self._worker.say("The whole result is in the lowest phase, so there is no interface.")
            return
        placement = result.origin.placement
        vertices, faces = joined(meshes)
        colours = [ColorValue(phase_colour(mesh.phase)) for mesh in meshes]
        layer = self._viewer.add_surface(
            (placement.expand_points(vertices), faces),
            name=result.layer_name("interfaces"),
            vertex_colors=np.repeat(colours, [len(mesh.vertices) for mesh in meshes], axis=0),
            shading="smooth",
            metadata=result.origin.metadata,
            **placement.keywords,
        )
        self._outputs.adopt("surface", layer)
        self._outline(flat=False)
        self._showing_surface, self._viewer.dims.ndisplay = True, 3
        self.arrange()


def _key(result: Result, field: int | None = None) -> str:
    """The output key of one of a result's fields, or of its labels."""
    return f"{result.folder}{_LABELS if field is None else f'field {field}'}"


def _keys(result: Result | None) -> list[str]:
    if result is None:
        return []
    labels = [] if result.labels is None else [_key(result)]
    labels += [] if result.start_labels is None else [_START]
    return [*labels, *(_key(result, number) for number in range(len(result.fields)))]
