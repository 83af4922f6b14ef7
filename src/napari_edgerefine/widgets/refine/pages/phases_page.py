"""The second tab: the histogram and the phases."""

from functools import partial

from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QLineEdit, QSpinBox, QWidget

from napari_edgerefine.refinement.phases.choice import Phases
from napari_edgerefine.refinement.phases.levels import MOST_PHASES
from napari_edgerefine.refinement.phases.names import phase_names
from napari_edgerefine.widgets.common.controls import (
    Rows,
    button,
    column,
    folded,
    narrow,
    page,
    row,
    tick_box,
)
from napari_edgerefine.widgets.common.worker_bar import WorkerBar
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.refine.pages.histogram import HistogramPlot
from napari_edgerefine.widgets.refine.pages.phase_table import PhaseTable

_AUTOMATIC = 1
_RULES = {
    "auto": ("Auto", "Forget all that was dragged or typed, and let the run choose."),
    "otsu": ("Otsu", "Split the histogram into classes of the least variance."),
    "midpoint": ("Midpoint", "Put each threshold halfway between the values on its two sides."),
    "mass": ("Mass", "Keep the smooth field's total, which blur does not change."),
}


class PhasesPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._phases = phases = session.phases
        self._outlined = session.general.fields["sample_outline"]
        self.histogram = HistogramPlot()
        self.histogram.threshold_dragged.connect(phases.drag_threshold)
        self.histogram.value_dragged.connect(phases.drag_value)
        self.histogram.released.connect(phases.settle)
        self.table = PhaseTable()
        self.table.value_typed.connect(phases.type_value)
        self.table.threshold_typed.connect(self._type_threshold)
        self.table.mode_chosen.connect(phases.choose_mode)
        self.table.name_typed.connect(phases.rename)
        self._make_controls()
        self._outlined.changed.connect(self._show)
        phases.sampled.connect(self._show_sample)
        phases.changed.connect(self._show)
        self._show()

    def _make_controls(self) -> None:
        self.count = narrow(QSpinBox())
        self.count.setRange(_AUTOMATIC, MOST_PHASES)
        self.count.setSpecialValueText("auto")
        self.count.setToolTip("How many materials there are, the background included.")
        self.count.valueChanged.connect(self._set_count)
        self.overlay_box = tick_box("Overlay", "Colour the phases in the viewer.", ticked=True)
        self.rule_buttons = {
            rule: button(title, tooltip, partial(self._phases.apply_rule, rule))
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
            "Preview in a box", "Refine only a box that you move or draw, again after each change."
        )
        content = page(
            self.histogram,
            row(*self.rule_buttons.values()),
            Rows({"Phases": row(self.count, narrow(self.overlay_box))}),
            self.table,
            self.preview_box,
            folded("Known volume", row(self.volumes, narrow(self.volume_button))),
            WorkerBar(self._phases.reader),
        )
        column(content, parent=self)

    def _set_count(self, count: int) -> None:
        self._phases.set(Phases.of("auto" if count == _AUTOMATIC else count))

    def _match_volumes(self) -> None:
        self._phases.match_volumes(self.volumes.text())

    def _type_threshold(self, index: int) -> None:
        self._phases.type_thresholds(index, [edit.text() for edit in self.table.thresholds])

    def _show_sample(self) -> None:
        self.histogram.set_sample(self._phases.sample)

    def _show(self) -> None:
        choice, levels = self._phases.choice, self._phases.levels
        with QSignalBlocker(self.count):
            self.count.setValue(_AUTOMATIC if choice.automatic else choice.count)
        self.table.show_phases(self._phases.counted, levels)
        defaults = phase_names((), len(self.table.names), outlined=self._outlined.value)
        self.table.show_names(self._phases.names, defaults)
        self.histogram.set_lines(*((levels.thresholds, levels.values) if levels else ((), ())))
