"""The histogram, with lines to drag for thresholds and phase values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QSignalBlocker, Qt, Signal

from napari_edgerefine.arrays import Array
from napari_edgerefine.widgets.common.plots import INK, Plot, phase_colour

BINS = 160
THRESHOLD_COLOUR = "#e5484d"


class HistogramPlot(Plot):
    threshold_dragged = Signal(int, float)
    value_dragged = Signal(int, float)
    released = Signal()

    def __init__(self) -> None:
        super().__init__(
            "The values of the image or its smooth start, with log counts. Drag a solid line to "
            "move a threshold, or a dashed one to move a phase's value.",
            150,
        )
        self.setLabel("left", "log count")
        self.getAxis("left").setStyle(showValues=False, tickLength=0)
        self.bars = self.plot(stepMode="center", fillLevel=0, brush=f"{INK}70", pen=INK)
        self.thresholds: list[Any] = []
        self.values: list[Any] = []
        self._span = (0.0, 1.0)

    def set_sample(self, sample: Array | None) -> None:
        if sample is None:
            self.bars.setData([0, 1], [0])
            self.set_lines((), ())
            return
        counts, edges = np.histogram(sample, BINS)
        self._span = (float(edges[0]), float(edges[-1]))
        self.bars.setData(edges, np.log10(counts + 1))

    def set_lines(self, thresholds: Sequence[float], values: Sequence[float]) -> None:
        if len(values) != len(self.values):
            self._make_lines(len(values))
        lines, positions = (*self.thresholds, *self.values), (*thresholds, *values)
        for line, position in zip(lines, positions, strict=True):
            with QSignalBlocker(line):
                line.setValue(position)
        if not any(line.moving for line in lines):
            shown = (*self._span, *positions)
            self.setXRange(min(shown), max(shown), padding=0.05)

    def _make_lines(self, count: int) -> None:
        for line in (*self.thresholds, *self.values):
            self.removeItem(line)
        self.values = [self._line(phase_colour(i), Qt.PenStyle.DashLine) for i in range(count)]
        self.thresholds = [
            self._line(THRESHOLD_COLOUR, Qt.PenStyle.SolidLine) for _ in self.values[1:]
        ]

    def _line(self, colour: str, style: Qt.PenStyle) -> Any:
        line = pg.InfiniteLine(
            movable=True,
            pen=pg.mkPen(colour, width=2, style=style),
            hoverPen=pg.mkPen(colour, width=5),
        )
        line.setCursor(Qt.CursorShape.SizeHorCursor)
        line.sigPositionChanged.connect(self._dragged)
        line.sigPositionChangeFinished.connect(lambda _: self.released.emit())
        self.addItem(line, ignoreBounds=True)
        return line

    def _dragged(self, line: Any) -> None:
        if line in self.thresholds:
            self.threshold_dragged.emit(self.thresholds.index(line), line.value())
        else:
            self.value_dragged.emit(self.values.index(line), line.value())
