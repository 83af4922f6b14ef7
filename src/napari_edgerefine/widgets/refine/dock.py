"""The main dock: tabs above a message and a Run button that are always in view."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QSize, QTimer
from qtpy.QtGui import QDropEvent, QHideEvent, QShowEvent
from qtpy.QtWidgets import QSizePolicy, QTabWidget, QWidget

from napari_edgerefine.widgets.common import dialogs
from napari_edgerefine.widgets.common.controls import button, column, on_click
from napari_edgerefine.widgets.common.worker_bar import WorkerBar
from napari_edgerefine.widgets.model.actions import Actions
from napari_edgerefine.widgets.model.batches import Batch
from napari_edgerefine.widgets.model.outlook import outlook
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.model.work import exports
from napari_edgerefine.widgets.refine import opening
from napari_edgerefine.widgets.refine.canvas.canvas import Canvas, Topic
from napari_edgerefine.widgets.refine.pages.batch_page import BatchPage
from napari_edgerefine.widgets.refine.pages.data_page import DataPage
from napari_edgerefine.widgets.refine.pages.method_page import MethodPage
from napari_edgerefine.widgets.refine.pages.phases_page import PhasesPage
from napari_edgerefine.widgets.refine.pages.result_page import ResultPage

#: The name under which napari's Plugins menu looks for this dock.
TITLE = "Refine edges (EdgeRefine)"
WIDTH = 360
_TOPICS: tuple[Topic, ...] = ("data", "phases", "method", "result", "batch")
_RUN_STYLE = """
QPushButton { background: #2f6fd0; color: white; font-weight: bold; padding: 7px; }
QPushButton:hover { background: #4585e6; }
"""


class RefineDock(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.session = session = Session(napari_viewer)
        self.worker = session.worker
        self.jobs = Actions(session)
        self.canvas = Canvas(session, self.jobs, self)
        self.data_page = DataPage(session)
        self.phases_page = PhasesPage(session)
        self.method_page = MethodPage(session)
        self.result_page = ResultPage(session.results, session.measuring)
        self.batch = Batch(session)
        self.batch_page = BatchPage(self.batch)
        self._presented: object = None
        # Layers cannot be added, hidden or framed while napari is still inserting one.
        self._later = QTimer(self, singleShot=True)
        self._later.timeout.connect(self._present)
        self._lay_out()
        self._connect_buttons()
        self._connect_changes()
        self._advise()
        self._later.start()

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 640)

    def dragEnterEvent(self, event: QDropEvent) -> None:
        if _dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = _dropped_paths(event)
        if paths and self._batching:
            self.batch.set_files(paths)
        elif paths:
            self._open(*paths)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if not self.session.attentive:
            self.session.attentive = True
            self.session.catch_up()
            self._tab_changed()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        if not event.spontaneous():
            self.session.attentive = False
            self.session.results.set_aid("profile", False)
            self.canvas.set_topic(None)
            self.session.results.abandon_run()

    @property
    def _batching(self) -> bool:
        return self.tabs.currentWidget() is self.batch_page

    def _lay_out(self) -> None:
        self.tabs = QTabWidget()
        self.tabs.addTab(self.data_page, "1 Data")
        self.tabs.addTab(self.phases_page, "2 Phases")
        self.tabs.addTab(self.method_page, "3 Method")
        self.tabs.addTab(self.result_page, "4 Result")
        self.tabs.addTab(self.batch_page, "Batch")
        self.bar = WorkerBar(self.worker)
        self.run_button = button("Run", "Refine the edges, and judge the result.")
        self.run_button.setStyleSheet(_RUN_STYLE)
        self.offer_button = button("Run in tiles…", self.method_page.tiles_button.toolTip())
        column(self.tabs, self.bar, self.offer_button, self.run_button, parent=self)
        self.layout().setContentsMargins(4, 0, 4, 4)
        self.setAcceptDrops(True)
        self.setMinimumWidth(WIDTH - 20)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def _connect_buttons(self) -> None:
        data, method, jobs = self.data_page, self.method_page, self.jobs
        frames_folder = partial(dialogs.ask_folder, self, "A folder for the frames' runs")
        new_folder = partial(dialogs.ask_save, self, "A new folder", "tiled-run", "New folder (*)")
        examples_folder = partial(
            dialogs.ask_save, self, "A new folder", "edgerefine-examples", "New folder (*)"
        )
        self._job_buttons: dict[Any, Callable[[], None]] = {
            self.run_button: self._run,
            self.result_page.mend_button: jobs.mend,
            self.result_page.objects.forget_button: jobs.run_without_strokes,
            self.offer_button: partial(jobs.run_tiles, new_folder),
            data.start_button: jobs.make_start,
            data.check_button: jobs.check_model,
            data.centre_button: jobs.estimate_centre,
            data.width_button: jobs.fit_width,
            method.compare_button: jobs.compare,
            method.frames_button: partial(jobs.run_frames, frames_folder),
            method.tiles_button: partial(jobs.run_tiles, new_folder),
            method.reset_button: self.session.reset,
            data.examples_button: partial(jobs.write_examples, examples_folder),
            self.batch_page.save_button: self._save_settings,
            self.batch_page.load_button: self._load_settings,
        }
        for widget, action in self._job_buttons.items():
            on_click(widget, partial(self._attempt, action))
        for export in exports.EXPORTS:
            entry = self.result_page.save_menu.addAction(export.title)
            entry.setToolTip(export.help)
            entry.triggered.connect(lambda *_, export=export: self._export(export))
        on_click(data.draw_button, self.canvas.draw_support)
        on_click(data.measuring.draw_button, self.canvas.draw_region)
        on_click(self.result_page.objects.paint_button, self.canvas.results.take_brush)
        self.batch_page.chosen.connect(self._open)
        self.result_page.objects.chosen.connect(self.canvas.results.go_to)
        self.phases_page.overlay_box.toggled.connect(self.canvas.overlay.set_wanted)
        self.phases_page.preview_box.toggled.connect(self.canvas.set_preview)

    def _connect_changes(self) -> None:
        session = self.session
        self.tabs.currentChanged.connect(self._tab_changed)
        self.worker.busy_changed.connect(self._busy_changed)
        session.changed.connect(self._advise)
        self.batch.changed.connect(self._advise)
        session.data_replaced.connect(self._present_later)
        session.too_large.connect(self._offer_tiles)
        session.results.changed.connect(self._results_changed)
        self.canvas.results.arranged.connect(self.result_page.show_panels)
        self.canvas.results.line.profiled.connect(self.result_page.profile_plot.draw)
        self.destroyed.connect(session.close)

    def _attempt(self, action: Callable[[], None]) -> None:
        if not self.worker.blocked:
            with self.worker.reporting():
                action()

    def _open(self, *paths: Path) -> None:
        opening.open_into(self, self.session, self.session.sources.data, paths)

    def _run(self) -> None:
        if self._batching:
            self.batch.run(partial(dialogs.ask_folder, self, "A folder for the batch's results"))
        else:
            self.jobs.run()

    def _ask_file(self, suggestion: str, kinds: str) -> Path | None:
        return dialogs.ask_save(self, "Save", suggestion, kinds)

    def _export(self, export: exports.Export) -> None:
        result = self.session.results.last
        if result is not None and result.run is not None:
            arguments = self._ask_file, self.worker, export, result.run, result.origin.name
            painted = self.session.measuring.painted_run(result.run)
            self._attempt(partial(exports.export_run, *arguments, painted))

    def _save_settings(self) -> None:
        exports.export_settings(self._ask_file, self.worker, self.session.request())

    def _load_settings(self) -> None:
        if path := dialogs.ask_open(self, "Load settings", "Settings (*.json)"):
            self.jobs.load_settings(path)

    def _busy_changed(self) -> None:
        for widget in (*self._job_buttons, *self.result_page.run_tools):
            widget.setEnabled(not self.worker.blocked)
        self.run_button.setVisible(not self.worker.blocked)
        self.offer_button.hide()

    def _offer_tiles(self) -> None:
        self.offer_button.setVisible(outlook(self.session).tiles)

    def _tab_changed(self) -> None:
        title = "Run the batch…" if self._batching else "Run"
        if title != self.run_button.text():
            self.run_button.setText(title)
            self._advise()
        if self.session.attentive:
            self.canvas.set_topic(_TOPICS[self.tabs.currentIndex()])

    def _results_changed(self) -> None:
        results = self.session.results
        for export, entry in zip(
            exports.EXPORTS, self.result_page.save_menu.actions(), strict=True
        ):
            entry.setVisible(results.run is not None and results.run.smooth.ndim >= export.ndim)
        if self.session.attentive and (results.awaited or results.last):
            self.tabs.setCurrentWidget(self.result_page)

    def _present_later(self) -> None:
        self._later.start()

    def _present(self) -> None:
        """Bring new data into view, and with a bundle's data the result that it holds."""
        session, bundle = self.session, self.session.bundle
        fresh, self._presented = bundle is not self._presented, bundle
        if not session.attentive or self.worker.blocked:
            return
        self.canvas.show_image()
        if self.tabs.currentWidget() is self.result_page and not session.has_result:
            self.tabs.setCurrentWidget(self.data_page)
        if fresh and bundle is not None:
            self.tabs.setCurrentWidget(self.data_page)
            with self.worker.reporting():
                session.present()
                self.jobs.announce()

    def _advise(self) -> None:
        ahead = outlook(self.session)
        self.offer_button.hide()
        self.method_page.show_outlook(ahead)
        if not self.worker.busy:
            self.worker.say(self.batch.advice if self._batching else ahead.advice)


def _dropped_paths(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]


def find_dock(viewer: Any) -> RefineDock | None:
    """The viewer's main dock, if it has one."""
    docks = viewer.window.dock_widgets.values()
    return next((dock for dock in docks if isinstance(dock, RefineDock)), None)


def open_dock(viewer: Any) -> RefineDock:
    """The viewer's main dock, added or brought to the front."""
    dock = find_dock(viewer)
    if dock is None:
        dock = RefineDock(viewer)
        viewer.window.add_dock_widget(dock, name=TITLE, tabify=True)
    dock.parent().show()
    dock.parent().raise_()
    return dock
