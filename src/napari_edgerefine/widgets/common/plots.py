"""Plots that follow the viewer's theme."""

import html
from collections.abc import Mapping
from typing import Any

import pyqtgraph as pg
from qtpy.QtCore import QSize
from qtpy.QtWidgets import QSizePolicy

from napari_edgerefine.arrays import Array

#: A grey that reads on the dark and on the light theme.
INK = "#8a919b"
#: From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#d55e00", "#0072b2", "#f0e442")


def phase_colour(phase: int) -> str:
    return INK if phase == 0 else COLOURS[(phase - 1) % len(COLOURS)]


class Plot(pg.PlotWidget):
    """A small transparent plot that neither pans nor widens its dock."""

    def __init__(self, tooltip: str, height: int) -> None:
        super().__init__(background=None, enableMenu=False)
        self.setToolTip(tooltip)
        self.setStyleSheet("QGraphicsView { background: transparent; }")
        self.setFixedHeight(height)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(INK)
            self.getAxis(side).setTextPen(INK)
            self.getAxis(side).enableAutoSIPrefix(False)

    def name_curves(self, axis: str, colours: Mapping[str, str]) -> None:
        """A legend beside the name of the lower axis, where it covers no curve."""
        key = (f'<span style="color: {ink}">— {name}</span>' for name, ink in colours.items())
        self.setLabel("bottom", " ".join((html.escape(axis), *key)))

    def sizeHint(self) -> QSize:
        return QSize(200, self.height())

    def wheelEvent(self, event: Any) -> None:
        event.ignore()


class FitCurve(Plot):
    """χ against the share of the run that is done."""

    def __init__(self) -> None:
        super().__init__("The misfit χ during the run; 1 is a fit at the noise level.", 90)
        self.points: list[tuple[float, float]] = []
        self.setLabel("left", "χ")
        self.hideAxis("bottom")
        self._curve = self.plot(pen=pg.mkPen(COLOURS[1], width=2))

    def reset(self) -> None:
        self.points = []
        self._curve.setData([], [])

    def add(self, fraction: float, fit: float) -> None:
        self.points.append((fraction, fit))
        self._curve.setData(*zip(*self.points, strict=True))


class ProfilePlot(Plot):
    def __init__(self) -> None:
        super().__init__("Values along the line in the viewer. Drag its ends to move it.", 150)
        self.curves: dict[str, Any] = {}

    def draw(self, profiles: Mapping[str, tuple[Array, Array]], unit: str | None) -> None:
        self.clear()
        colours = dict(zip(profiles, COLOURS[1::-1], strict=True))
        self.name_curves(f"distance ({unit or 'pixels'})", colours)
        self.curves = {
            name: self.plot(*profile, pen=pg.mkPen(colours[name], width=2), connect="finite")
            for name, profile in profiles.items()
        }
