"""The line along which a result's profile is plotted."""

from qtpy.QtCore import QObject, QTimer, Signal

from napari_edgerefine.widgets.model.layers.coordinates import Frame, across_view, line_profile
from napari_edgerefine.widgets.model.results import Result
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.refine.canvas.panels import Panels


class ProfileLine(QObject):
    #: Per field, distances and values along the line; and their unit.
    profiled = Signal(dict, object)
    #: Another plane is on screen, and the line in the last one has gone.
    turned = Signal()

    def __init__(self, session: Session, view: Panels, parent: QObject) -> None:
        super().__init__(parent)
        self._results, self._outputs, self._view = session.results, session.outputs, view
        session.viewer.dims.events.order.connect(self._turn)

    def add(self, result: Result) -> None:
        assert result.run is not None
        shape, placement = result.run.smooth.shape, result.origin.placement
        ends = across_view(self._view.viewer, placement, shape, ((0.5, 0.0), (0.5, 1.0)))
        layer = self._view.put_shape("line", "line", ends, placement, "profile line")
        layer.events.set_data.connect(self._measure)
        layer.mode = "direct"
        self._measure()

    def _turn(self) -> None:
        if self._outputs.get("line") is not None:
            # napari is still slicing the old line.
            QTimer.singleShot(0, self._drop)

    def _drop(self) -> None:
        self._outputs.drop("line")
        self.turned.emit()

    def _measure(self) -> None:
        layer, result = self._outputs.get("line"), self._results.shown
        if layer is None or result is None or result.run is None or not len(layer.data):
            return
        run, ends = result.run, Frame.of(layer).to_field(layer.data[-1], result.origin.placement)
        title = "refined" if result.accepted else "refused"
        fields = {"smooth": run.smooth, title: run.outcome.candidate}
        profiles = {name: line_profile(field, ends, run.spacing) for name, field in fields.items()}
        self.profiled.emit(profiles, run.unit)
