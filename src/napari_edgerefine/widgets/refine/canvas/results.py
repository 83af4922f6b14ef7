"""What the last job produced, as layers in the viewer and on the result page."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QTimer

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.pipeline import Run
from napari_edgerefine.widgets.common.layers import TRANSIENT
from napari_edgerefine.widgets.common.worker import Worker
from napari_edgerefine.widgets.model.layers.coordinates import Frame, line_profile
from napari_edgerefine.widgets.model.layers.snapshots import Placement
from napari_edgerefine.widgets.model.work.background import single_step
from napari_edgerefine.widgets.refine.canvas.scene import Scene, look_of, phase_look, signed_look
from napari_edgerefine.widgets.refine.pages.histogram import phase_colour
from napari_edgerefine.widgets.refine.pages.result_page import ResultPage

if TYPE_CHECKING:
    from napari_edgerefine.measures.surfaces import Mesh


@dataclass(frozen=True)
class Origin:
    """What a result came from. The layer may have left the viewer since."""

    name: str
    placement: Placement
    layer: Any


class Results:
    def __init__(self, scene: Scene, page: ResultPage, worker: Worker) -> None:
        self._scene, self._page, self._worker = scene, page, worker
        self.run: Run | None = None
        self.origin: Origin | None = None
        self._keys: list[str] = []
        self._accepted = True
        self._awaited = self._live = False
        self._html = ""
        page.candidate_box.toggled.connect(lambda _: self.arrange())
        page.difference_box.toggled.connect(lambda on: self._toggle_difference(on))
        page.profile_box.toggled.connect(lambda on: self._toggle_profile(on))
        page.surface_box.toggled.connect(lambda on: self._toggle_surface(on))

    def show_run(self, run: Run, origin: Origin) -> None:
        outcome = run.outcome
        self.begin(origin, outcome.report.to_html(), outcome.accepted, ("refined", "labels"))
        self.run = run
        # Copies, so that painting on a layer cannot change what is saved.
        self.add_refinement(outcome.candidate.copy(), outcome.labels.copy())
        self._page.surface_box.setVisible(outcome.labels.ndim == 3)
        self._page.run_tools.show()
        layers = self._scene.viewer.layers
        if (result := self._scene.get("refined") if outcome.accepted else origin.layer) in layers:
            layers.selection.active = result
        self.arrange()
        self._scene.seek_interface(outcome.labels, origin.placement)

    def begin(
        self, origin: Origin, html: str, accepted: bool = True, reused: Collection[str] = ()
    ) -> None:
        """Clear the last result for a new one, which will take over the `reused` layers."""
        self._awaited = self._live = False
        stale = {*self._keys, "refined", "difference", "line", "surface"}
        self._scene.drop(*stale.difference(reused))
        self.run, self.origin, self._keys, self._accepted = None, origin, [], accepted
        self._html = html
        self._page.show_report(html, refused=not accepted)

    def clear(self) -> None:
        """Empty the page. The last result's layers stay until the next one replaces them."""
        self.run = self.origin = None
        self._accepted = True
        self._page.show_report("")
        self._page.fit_curve.hide()

    def await_run(self) -> None:
        """Take the last verdict off the page, where it could be mistaken for the coming one."""
        self._awaited = True
        self._page.show_report("")
        self._page.fit_curve.reset()
        self._page.fit_curve.show()

    def show_live(self, origin: Origin, field: Array) -> None:
        """Show a run's current field in the layer that its result will take over."""
        layer = self._scene.get("refined")
        if self._live and layer is not None:
            layer.data = origin.placement.expand(field)
            return
        if self.run is None:
            self._scene.drop(*set(self._keys) - {"refined", "labels"})
        self._live = True
        style = {"metadata": {TRANSIENT: True}, **look_of(origin.layer)}
        self._scene.put("refined", "image", field, origin.placement, "refining…", **style)
        # In a turn of its own, as adding a layer and building a grid each take most of a stall.
        QTimer.singleShot(10, partial(self._arrange_live, origin, field.shape))

    def _arrange_live(self, origin: Origin, shape: Shape) -> None:
        if not self._live:
            return
        shown, labels = [origin.layer, self._scene.get("refined")], self._scene.get("labels")
        with self._worker.paused():
            if labels is not None and labels.visible:
                # Emptied rather than hidden, so that the grid need not be built again, twice.
                empty, place = np.zeros(shape, np.uint8), origin.placement
                style = {"metadata": {TRANSIENT: True}, **phase_look()}
                shown.append(self._scene.put("labels", "labels", empty, place, "labels…", **style))
            self._scene.show(shown, grid=True)

    def abandon_run(self) -> None:
        """After a run that gave no result, bring back the one before it."""
        if not self._awaited:
            return
        self._page.fit_curve.hide()
        if self.run is not None and self._live:
            self.show_run(self.run, self._origin())
        elif self.run is not None:
            self._page.show_report(self._html, refused=not self._accepted, tools=True)
        elif self._live:
            self._scene.drop("refined", "labels")
        self._awaited = self._live = False

    def add_refinement(self, candidate: Array, labels: Array) -> None:
        mark = "" if self._accepted else "REFUSED "
        self.add_field("refined", candidate, f"{mark}candidate" if mark else "refined")
        self._add("labels", "labels", labels, f"{mark}labels", opacity=1.0, **phase_look())

    def add_field(self, key: str, field: Array, title: str) -> None:
        """Add an image whose contrast follows the smooth layer's."""
        smooth = self._origin().layer
        look = look_of(smooth)
        layer = self._add(key, "image", field, title, **look)
        layers = self._scene.viewer.layers
        if look and smooth in layers:
            layers.link_layers(self._scene.unwrapped([smooth, layer]), ("contrast_limits", "gamma"))

    def arrange(self) -> None:
        """Put the result beside its smooth start, or under the profile's line."""
        if self.origin is None or self._awaited:
            return
        page, get = self._page, self._scene.get
        asked = self._accepted or page.candidate_box.isChecked()
        fields = [self.origin.layer, *(get(key) for key in self._keys if asked)]
        if page.profile_box.isChecked():
            on_top = get("refined") if asked else self.origin.layer
            self._scene.show([on_top or self.origin.layer, get("line")])
        else:
            self._scene.show([*fields, get("difference"), get("surface")], grid=True)
        page.caption.setText(f"In the viewer: {' | '.join(map(self._short, self._scene.shown))}")

    def _short(self, name: str) -> str:
        source = self._origin().name
        return "smooth" if name == source else name.removesuffix(f": {source}")

    def _origin(self) -> Origin:
        assert self.origin is not None
        return self.origin

    def _add(self, key: str, kind: str, values: Array, title: str, **style: Any) -> Any:
        origin = self._origin()
        self._keys.append(key)
        style |= {"visible": False, "metadata": {"refined from": origin.name}}
        return self._scene.put(
            key, kind, values, origin.placement, f"{title}: {origin.name}", **style
        )

    def _title(self, title: str) -> str:
        return f"{'' if self._accepted else 'REFUSED '}{title}: {self._origin().name}"

    def _toggle_difference(self, shown: bool) -> None:
        self._scene.drop("difference")
        if shown and self.run is not None:
            change = self.run.outcome.candidate - self.run.smooth
            name, placement = self._title("difference"), self._origin().placement
            self._scene.put("difference", "image", change, placement, name, **signed_look(change))
        self.arrange()

    def _toggle_profile(self, shown: bool) -> None:
        self._scene.drop("line")
        self._page.profile_plot.setVisible(shown)
        self._page.fit_curve.hide()
        if shown and self.run is not None:
            shape, placement = self.run.smooth.shape, self._origin().placement
            ends = self._scene.across_view(placement, shape, ((0.5, 0.0), (0.5, 1.0)))
            layer = self._scene.put_shape("line", "line", ends, placement, "profile line")
            layer.events.set_data.connect(self._draw_profile)
            layer.mode = "direct"
            self._draw_profile()
        self.arrange()

    def _draw_profile(self) -> None:
        layer, run = self._scene.get("line"), self.run
        if layer is None or run is None or not len(layer.data):
            return
        ends = Frame.of(layer).to_field(layer.data[-1], self._origin().placement)
        title = "refined" if self._accepted else "refused"
        fields = {"smooth": run.smooth, title: run.outcome.candidate}
        profiles = {name: line_profile(field, ends, run.spacing) for name, field in fields.items()}
        self._page.profile_plot.draw(profiles, run.unit)

    def _toggle_surface(self, shown: bool) -> None:
        self._scene.drop("surface")
        run = self.run
        if not shown or run is None:
            self._scene.viewer.dims.ndisplay = 2
            self.arrange()
            return
        title = "Finding the interfaces"
        self._worker.start(
            title, lambda: single_step(title, lambda: _meshes(run)), self._add_surface
        )

    def _add_surface(self, meshes: Sequence[Mesh]) -> None:
        from napari.utils.color import ColorValue

        from napari_edgerefine.measures.surfaces import joined

        if not meshes:
            self._worker.say("The whole result is in the lowest phase, so there is no interface.")
            return
        placement = self._origin().placement
        vertices, faces = joined(meshes)
        colours = [ColorValue(phase_colour(mesh.phase)) for mesh in meshes]
        layer = self._scene.viewer.add_surface(
            (placement.expand_points(vertices), faces),
            name=self._title("interfaces"),
            vertex_colors=np.repeat(colours, [len(mesh.vertices) for mesh in meshes], axis=0),
            shading="smooth",
            **placement.keywords,
        )
        self._scene.adopt("surface", layer)
        self._scene.viewer.dims.ndisplay = 3
        self.arrange()


def _meshes(run: Run) -> list[Mesh]:
    from napari_edgerefine.measures.surfaces import interfaces

    outcome = run.outcome
    values = outcome.report.phase_values
    return interfaces(outcome.candidate, outcome.labels, values, None, run.free_phases)
