"""The last tab: the fit curve, the report, and ways to look at the result."""

from qtpy.QtCore import QSignalBlocker
from qtpy.QtGui import QTextOption
from qtpy.QtWidgets import QMenu, QSizePolicy, QTextBrowser, QWidget

from napari_edgerefine.widgets.common.controls import button, column, row, text_label, tick_box
from napari_edgerefine.widgets.common.plots import FitCurve, ProfilePlot

_STYLE = """
h4 { font-size: medium; margin-top: 8px; margin-bottom: 2px; }
p { margin-top: 2px; margin-bottom: 4px; }
th { text-align: left; font-weight: normal; color: #8a919b; }
td, th { font-size: 11px; }
ul { margin-left: 12px; -qt-list-indent: 0; }
"""


class ResultPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.fit_curve = FitCurve()
        self.report = QTextBrowser()
        self.report.setToolTip("The verdict, the checks behind it and what was measured.")
        self.report.setPlaceholderText("The report appears here after a run.")
        self.report.setOpenLinks(False)
        self.report.setWordWrapMode(QTextOption.WrapMode.WordWrap)
        self.report.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.report.document().setDefaultStyleSheet(_STYLE)
        self.caption = text_label()
        self.profile_plot = ProfilePlot()
        self.candidate_box = tick_box(
            "Show the refused candidate", "Look at the sharpened field that failed the checks."
        )
        self.difference_box = tick_box("Difference", "Show the candidate minus the smooth start.")
        self.profile_box = tick_box("Profile", "Plot both fields along a line that you can move.")
        self.surface_box = tick_box("Surface", "Show the interfaces in 3-D, as a Surface layer.")
        self.save_button = button("Save", "Save the report, the whole run or measurements.")
        self.save_menu = QMenu(self.save_button)
        self.save_menu.setToolTipsVisible(True)
        self.save_button.setMenu(self.save_menu)
        self.run_tools = column(
            row(self.difference_box, self.profile_box, self.surface_box),
            self.save_button,
        )
        optional = (self.fit_curve, self.profile_plot, self.candidate_box, self.run_tools)
        column(self.report, self.caption, *optional, parent=self)
        self.layout().setContentsMargins(4, 6, 4, 4)
        for part in optional:
            part.hide()

    def show_report(self, html: str, *, refused: bool = False, tools: bool = False) -> None:
        self.report.setHtml(html)
        self.caption.clear()
        for box in (self.candidate_box, self.difference_box, self.profile_box, self.surface_box):
            with QSignalBlocker(box):
                box.setChecked(False)
        self.candidate_box.setVisible(refused)
        self.run_tools.setVisible(tools)
        self.profile_plot.hide()
