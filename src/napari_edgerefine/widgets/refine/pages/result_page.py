"""The last tab: the fit curve, the report, and ways to look at the result."""

from functools import partial

from qtpy.QtCore import QSignalBlocker
from qtpy.QtGui import QTextOption
from qtpy.QtWidgets import QCheckBox, QMenu, QSizePolicy, QTabWidget, QTextBrowser, QWidget

from napari_edgerefine.widgets.common.controls import button, column, spread, text_label, tick_box
from napari_edgerefine.widgets.common.plots import FitCurve, ProfilePlot
from napari_edgerefine.widgets.model.measuring import Measuring
from napari_edgerefine.widgets.model.results import Aid, Results
from napari_edgerefine.widgets.refine.pages.objects_panel import ObjectsPanel

_STYLE = """
h4 { font-size: medium; margin-top: 8px; margin-bottom: 2px; }
p { margin-top: 2px; margin-bottom: 4px; }
th { text-align: left; font-weight: normal; color: #8a919b; }
td, th { font-size: 11px; }
ul { margin-left: 12px; -qt-list-indent: 0; }
"""


class ResultPage(QWidget):
    def __init__(self, results: Results, measuring: Measuring) -> None:
        super().__init__()
        self._results, self._measuring = results, measuring
        #: The name of the last result's image. A result of another starts with its verdict.
        self._source = ""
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
        self.misfit_box = tick_box(
            "Misfit",
            "Green where the data call for more, and pink for less, in multiples of the noise.",
        )
        self.mend_button = button("", "Change the setting that the report names, and run again.")
        self.difference_box = tick_box("Difference", "Show the candidate minus the smooth start.")
        self.profile_box = tick_box("Profile", "Plot both fields along a line that you can move.")
        self.surface_box = tick_box("Surface", "Show the interfaces in 3-D, as a Surface layer.")
        self.save_button = button("Save", "Save the report, the whole run or measurements.")
        self.save_menu = QMenu(self.save_button)
        self.save_menu.setToolTipsVisible(True)
        self.save_button.setMenu(self.save_menu)
        self.run_tools = (self.difference_box, self.profile_box, self.surface_box, self.save_button)
        self.objects, self.views = ObjectsPanel(measuring), QTabWidget()
        self.views.addTab(self.report, "Report")
        self.views.addTab(self.objects, "Table")
        optional = (self.fit_curve, self.profile_plot, self.candidate_box)
        aids = spread(self.misfit_box, self.difference_box, self.profile_box, self.surface_box)
        below = (self.mend_button, self.caption, *optional, aids, self.save_button)
        column(self.views, *below, parent=self)
        self.layout().setContentsMargins(4, 6, 4, 4)
        self._boxes: dict[Aid, QCheckBox] = {
            "candidate": self.candidate_box,
            "misfit": self.misfit_box,
            "difference": self.difference_box,
            "profile": self.profile_box,
            "surface": self.surface_box,
        }
        for aid, box in self._boxes.items():
            box.toggled.connect(partial(results.set_aid, aid))
        results.changed.connect(self._show)
        measuring.changed.connect(self._show_numbers)
        results.aids_changed.connect(self._show_aids)
        results.fitted.connect(self.fit_curve.add)
        self._show()

    def show_panels(self, titles: list[str]) -> None:
        self.caption.setText(f"In the viewer: {' | '.join(titles)}")

    def _show(self) -> None:
        result, running = self._results.shown, self._results.awaited is not None
        run = None if result is None else result.run
        self.report.setHtml("" if result is None else result.html)
        if result is None:
            self.caption.clear()
        elif not result.accepted or result.origin.name != self._source:
            self._source = result.origin.name
            self.views.setCurrentWidget(self.report)
        if running:
            self.fit_curve.reset()
        self.fit_curve.setVisible(running)
        self.candidate_box.setVisible(result is not None and not result.accepted)
        self.misfit_box.setVisible(result is not None and result.misfit is not None)
        remedy = None if result is None else result.remedy
        self.mend_button.setText("" if remedy is None else f"{remedy.label}, and run again")
        self.mend_button.setVisible(remedy is not None)
        for tool in self.run_tools:
            tool.setVisible(run is not None)
        self.surface_box.setVisible(run is not None and run.smooth.ndim == 3)
        self._show_aids()

    def _show_numbers(self) -> None:
        if (numbers := self._measuring.numbers) is not None and self._results.shown is not None:
            place = self.report.verticalScrollBar().value()
            self.report.setHtml(numbers.report.to_html())
            self.report.verticalScrollBar().setValue(place)

    def _show_aids(self) -> None:
        for aid, box in self._boxes.items():
            with QSignalBlocker(box):
                box.setChecked(aid in self._results.aids)
        self.profile_plot.setVisible("profile" in self._results.aids)
