"""Numeric fields for each phase's value and mode, and for the thresholds between them."""

from collections.abc import Sequence
from typing import get_args

from qtpy.QtCore import QSignalBlocker, Signal
from qtpy.QtWidgets import QComboBox, QLineEdit, QSizePolicy, QWidget

from napari_edgerefine.numerals import number
from napari_edgerefine.refinement.phases.choice import Mode, Phases
from napari_edgerefine.refinement.phases.levels import Levels
from napari_edgerefine.widgets.common.controls import Rows, choice, narrow, row, text_label
from napari_edgerefine.widgets.common.plots import phase_colour
from napari_edgerefine.widgets.refine.pages.histogram import THRESHOLD_COLOUR

_VALUE_HELP = "The phase's value. In italics it is an estimate; clear it to have it estimated."
_NAME_HELP = "What to call this phase in the report, the tables and a batch's summary."
_MODE_HELP = (
    "learned: one value, fitted from this start. fixed: exactly this value. "
    "free: a value of its own in each voxel, for textured objects (level set only)."
)


class PhaseTable(Rows):
    value_typed = Signal(int, str)
    threshold_typed = Signal(int, str)
    mode_chosen = Signal(int, str)
    name_typed = Signal(int, str)

    def __init__(self) -> None:
        super().__init__()
        self.names: list[QLineEdit] = []
        self.values: list[QLineEdit] = []
        self.thresholds: list[QLineEdit] = []
        self.modes: list[QComboBox] = []

    def show_phases(self, phases: Phases, levels: Levels | None) -> None:
        if len(self.values) != phases.count:
            self._build(phases.count)
        explicit = isinstance(phases.threshold, tuple)
        values = phases.values if levels is None else levels.values
        for edit, value, given in zip(self.values, values, phases.values, strict=True):
            _show(edit, value, given is not None)
        thresholds = levels.thresholds if levels else phases.threshold if explicit else ()
        for index, edit in enumerate(self.thresholds):
            _show(edit, thresholds[index] if index < len(thresholds) else None, explicit)
        for box, mode in zip(self.modes, phases.modes, strict=True):
            with QSignalBlocker(box):
                box.setCurrentText(mode)

    def show_names(self, given: Sequence[str], defaults: Sequence[str]) -> None:
        for phase, (edit, default) in enumerate(zip(self.names, defaults, strict=True)):
            edit.setPlaceholderText(default)
            if not edit.isModified():
                edit.setText(given[phase] if phase < len(given) else "")

    def _build(self, count: int) -> None:
        self.clear()
        self.names, self.values, self.thresholds, self.modes = [], [], [], []
        for phase in range(count):
            if phase:
                edit = self._edit(
                    "Values above it start in the next phase.", self.threshold_typed, phase - 1
                )
                self.thresholds.append(edit)
                _mark(self.add("Threshold", row(edit, narrow(text_label()))), THRESHOLD_COLOUR)
            self.values.append(self._edit(_VALUE_HELP, self.value_typed, phase))
            self.modes.append(choice({mode: mode for mode in get_args(Mode)}, _MODE_HELP))
            self.modes[-1].currentTextChanged.connect(
                lambda mode, phase=phase: self.mode_chosen.emit(phase, mode)
            )
            self.names.append(self._edit(_NAME_HELP, self.name_typed, phase))
            self.names[-1].setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
            _mark(self.names[-1], phase_colour(phase))
            self.add_edited(self.names[-1], row(self.values[-1], self.modes[-1]))

    def _edit(self, tooltip: str, typed: Signal, index: int) -> QLineEdit:
        edit = narrow(QLineEdit())
        edit.setToolTip(tooltip)
        edit.setPlaceholderText("automatic")

        def finished() -> None:
            # Leaving a field without typing must not turn its estimate into a given value.
            if edit.isModified():
                edit.setModified(False)
                typed.emit(index, edit.text())

        edit.editingFinished.connect(finished)
        return edit


def _mark(title: QWidget, colour: str) -> None:
    kind = type(title).__name__
    title.setStyleSheet(f"{kind} {{ border-left: 4px solid {colour}; padding-left: 2px; }}")


def _show(edit: QLineEdit, value: float | None, given: bool) -> None:
    edit.setText(number(value, 6 if given else 4))
    edit.setCursorPosition(0)
    font = edit.font()
    font.setItalic(not given)
    edit.setFont(font)
