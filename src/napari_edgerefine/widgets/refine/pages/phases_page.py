"""The second tab: the histogram, the phases and their overlay in the viewer."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from qtpy.QtCore import QSignalBlocker, Signal
from qtpy.QtWidgets import QLineEdit, QSpinBox, QWidget

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.refinement.phases.choice import Mode, Phases, replaced
from napari_edgerefine.refinement.phases.levels import MOST_PHASES, Levels
from napari_edgerefine.widgets.common import controls
from napari_edgerefine.widgets.common.controls import Rows, button, column, narrow, row, tick_box
from napari_edgerefine.widgets.common.layers import TRANSIENT, LayerPicker
from napari_edgerefine.widgets.common.worker import Worker
from napari_edgerefine.widgets.model.layers.overlay import PhaseOverlay
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot
from napari_edgerefine.widgets.model.phases import (
    between_neighbours,
    sample_steps,
    thresholds_for_volumes,
)
from napari_edgerefine.widgets.model.typed_text import parse_value
from napari_edgerefine.widgets.model.work.loading import labels_loaded, load_for_labels
from napari_edgerefine.widgets.refine.canvas.scene import Scene, phase_look
from napari_edgerefine.widgets.refine.pages.histogram import Histogram
from napari_edgerefine.widgets.refine.pages.phase_table import PhaseTable

_RULES = {
    "auto": ("Auto", "Forget all that was dragged or typed, and let the run choose."),
    "otsu": ("Otsu", "Split the histogram into classes of the least variance."),
    "midpoint": ("Midpoint", "Put each threshold halfway between the values on its two sides."),
    "mass": ("Mass", "Keep the smooth field's total, which blur does not change."),
}


class PhasesPage(QWidget):
    #: The choice has changed, and no drag is under way.
    settled = Signal()
    #: The overlay has come or gone, or the preview was switched.
    view_changed = Signal()

    def __init__(self, scene: Scene, source: Callable[[], LayerPicker]) -> None:
        super().__init__()
        self._scene, self._source = scene, source
        self.phases = Phases()
        self.levels: Levels | None = None
        self._active = False
        self._smooth: Snapshot | None = None
        self._sample: Array | None = None
        self._overlay: PhaseOverlay | None = None
        # Its own worker, so that the histogram does not wait for a run.
        self.reader = Worker()
        self.histogram = Histogram()
        self.histogram.threshold_dragged.connect(self._drag_threshold)
        self.histogram.value_dragged.connect(self._drag_value)
        self.histogram.released.connect(lambda: self.set_phases(self.phases))
        self.table = PhaseTable()
        self.table.value_typed.connect(self._type_value)
        self.table.threshold_typed.connect(self._type_threshold)
        self.table.mode_chosen.connect(self._choose_mode)
        self._make_controls()
        self.set_phases(self.phases)

    def set_phases(self, phases: Phases) -> None:
        # If the estimate fails, the lines stay, so that they can be dragged back.
        self.phases, self.levels = phases, phases.laid_over(self.levels)
        with QSignalBlocker(self.count):
            self.count.setValue(phases.count)
        if self._sample is not None:
            self.reader.say("")
            with self.reader.reporting():
                self.levels = phases.estimate(self._sample)
        self._show()
        self.settled.emit()

    def set_active(self, active: bool) -> None:
        """Layers are read and the overlay is visible only while this page is on show."""
        self._active = active
        self.source_changed()

    def source_changed(self) -> None:
        self._smooth = self._sample = self.levels = None
        self.reader.cancel()
        if self._overlay is not None and not self._overlay.shows(self._peek()):
            self._overlay = None
            self._scene.drop("overlay")
        self.histogram.set_sample(None)
        self._show()
        if not self._active:
            return
        with self.reader.reporting():
            smooth = self._source().peek()
            if smooth is None:
                self.reader.say(
                    "The histogram needs a smooth start: make or pick one under Data. "
                    "Or just run, and have the phases estimated."
                )
                return
            sampled = partial(self._sampled, smooth)
            self.reader.start("Reading", partial(sample_steps, smooth), sampled, gives_way=True)

    def overlay_layer(self) -> Any:
        """The overlay, while it has something to show and is asked for."""
        wanted = self.levels is not None and self.overlay_box.isChecked()
        return self._scene.get("overlay") if wanted else None

    def _peek(self) -> Snapshot | None:
        with suppress(InputError):
            return self._source().peek()
        return None

    def _make_controls(self) -> None:
        self.count = narrow(QSpinBox())
        self.count.setRange(2, MOST_PHASES)
        self.count.setToolTip("How many materials there are, the background included.")
        self.count.valueChanged.connect(lambda count: self.set_phases(Phases.of(count)))
        self.overlay_box = tick_box("Overlay", "Colour the phases in the viewer.", self._show, True)
        self.rule_buttons = {
            rule: button(title, tooltip, partial(self._apply_rule, rule))
            for rule, (title, tooltip) in _RULES.items()
        }
        self.volumes = narrow(QLineEdit())
        self.volumes.setPlaceholderText("% in phase 1")
        self.volumes.setToolTip("The known share of the volume, in percent, of each phase above 0.")
        self.volumes.returnPressed.connect(self._match_volumes)
        self.volume_button = button(
            "Match", "Set the thresholds that give these volumes.", self._match_volumes
        )
        self.preview_box = tick_box(
            "Preview in a box",
            "Refine only a box that you move or draw, again after each change.",
            self.view_changed.emit,
        )
        content = controls.page(
            self.histogram,
            row(*self.rule_buttons.values()),
            Rows({"Phases": row(self.count, narrow(self.overlay_box))}),
            self.table,
            Rows({"Known volume": row(self.volumes, narrow(self.volume_button))}),
            self.preview_box,
            self.reader,
        )
        column(content, parent=self)

    def _sampled(self, smooth: Snapshot, sample: Array) -> None:
        self._smooth, self._sample = smooth, sample
        self.histogram.set_sample(sample)
        self.set_phases(self.phases)

    def _apply_rule(self, rule: str) -> None:
        values = (None,) * self.phases.count if rule == "auto" else self.phases.values
        self.set_phases(replace(self.phases, values=values, threshold=rule))

    def _match_volumes(self) -> None:
        with self.reader.reporting():
            if self._sample is not None:
                shares = parse_value(self.volumes.text(), tuple[float, ...], "The known volume")
                thresholds = thresholds_for_volumes(self._sample, shares, self.phases.count)
                self.set_phases(replace(self.phases, threshold=thresholds))

    def _drag_threshold(self, index: int, position: float) -> None:
        if self.levels is None:
            return
        position = between_neighbours(self.levels.thresholds, index, position)
        thresholds = replaced(self.levels.thresholds, index, position)
        self.phases = replace(self.phases, threshold=thresholds)
        self.levels = self.phases.laid_over(self.levels)
        self._show()

    def _drag_value(self, phase: int, position: float) -> None:
        if self.levels is None or self._sample is None:
            return
        position = between_neighbours(self.levels.values, phase, position)
        self.phases = self.phases.with_value(phase, position)
        self.levels = self.phases.laid_over(self.levels)
        if self.phases.threshold != "otsu" and isinstance(self.phases.threshold, str):
            with suppress(InputError):
                self.levels = self.phases.estimate(self._sample)
        self._show()

    def _type_value(self, phase: int, text: str) -> None:
        with self.reader.reporting():
            value = parse_value(text, float | None, f"Phase {phase}")
            self.set_phases(self.phases.with_value(phase, value))

    def _type_threshold(self, index: int, text: str) -> None:
        with self.reader.reporting():
            typed = [
                parse_value(e.text(), float | None, "A threshold") for e in self.table.thresholds
            ]
            if None not in typed:
                self.set_phases(replace(self.phases, threshold=tuple(typed)))
            elif not text.strip():
                self._apply_rule("auto")

    def _choose_mode(self, phase: int, mode: Mode) -> None:
        phases = self.phases.with_mode(phase, mode)
        if mode == "fixed" and self.levels is not None:
            phases = phases.with_value(phase, self.levels.values[phase])
        self.set_phases(phases)

    def _show(self) -> None:
        self.table.show_phases(self.phases, self.levels)
        if self.levels is not None:
            self.histogram.set_lines(self.levels.thresholds, self.levels.values)
        elif self._sample is not None:
            self.histogram.set_lines((), ())
        layer = self._scene.get("overlay")
        if self.levels is None or self._smooth is None or not self.overlay_box.isChecked():
            if layer is not None and layer.visible:
                layer.visible = False
        elif not labels_loaded():
            self.reader.start("Preparing", load_for_labels, lambda _: self._show(), gives_way=True)
        elif self._overlay is None or layer is None:
            self._add_overlay(self._smooth, self.levels)
        else:
            self._overlay.thresholds[:] = self.levels.thresholds
            if layer.visible:
                layer.refresh(thumbnail=False, extent=False)
            else:
                self.view_changed.emit()

    def _add_overlay(self, smooth: Snapshot, levels: Levels) -> None:
        self._overlay = PhaseOverlay(smooth, levels.thresholds)
        pyramid: Any = self._overlay.levels
        layer = self._scene.viewer.add_labels(
            pyramid if len(pyramid) > 1 else pyramid[0],
            name="phase overlay",
            opacity=0.45,
            metadata={TRANSIENT: True},
            **smooth.placement.keywords,
            **phase_look(),
        )
        layer.editable = False
        self._scene.adopt("overlay", layer)
        self.view_changed.emit()
