"""The main dock: four tabs above a message and a Run button that are always in view."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QSize
from qtpy.QtGui import QDropEvent, QHideEvent, QShowEvent
from qtpy.QtWidgets import QSizePolicy, QTabWidget, QWidget

from napari_edgerefine.errors import InputError
from napari_edgerefine.memory import require_memory
from napari_edgerefine.refinement.phases.choice import Phases
from napari_edgerefine.settings import Settings
from napari_edgerefine.widgets.common.controls import button, column, on_click
from napari_edgerefine.widgets.common.worker import Worker
from napari_edgerefine.widgets.model.work.request import Request
from napari_edgerefine.widgets.model.work.series import frame_axis
from napari_edgerefine.widgets.refine import saving
from napari_edgerefine.widgets.refine.actions import Actions
from napari_edgerefine.widgets.refine.canvas.region_preview import RegionPreview
from napari_edgerefine.widgets.refine.canvas.results import Results
from napari_edgerefine.widgets.refine.canvas.scene import Scene
from napari_edgerefine.widgets.refine.filling import Filler
from napari_edgerefine.widgets.refine.pages.data_page import NO_DATA, DataPage
from napari_edgerefine.widgets.refine.pages.method_page import MethodPage
from napari_edgerefine.widgets.refine.pages.phases_page import PhasesPage
from napari_edgerefine.widgets.refine.pages.result_page import ResultPage

#: The name under which napari's Plugins menu looks for this dock.
TITLE = "Refine edges (EdgeRefine)"
WIDTH = 350
_RUN_STYLE = """
QPushButton { background: #2f6fd0; color: white; font-weight: bold; padding: 7px; }
QPushButton:hover { background: #4585e6; }
"""
TILED_PHYSICS = ("blur", "parallel", "identity")


class RefineDock(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.viewer = napari_viewer
        self.closed = False
        self.worker = Worker()
        self.data_page = DataPage(napari_viewer, self.worker)
        self.scene = Scene(napari_viewer, self.data_page.layers)
        self.phases_page = PhasesPage(self.scene, self.data_page.field_picker)
        self.method_page = MethodPage()
        self.result_page = ResultPage()
        self.results = Results(self.scene, self.result_page, self.worker)
        self.preview = RegionPreview(
            self.scene, self.worker, self.request_within_memory, self.data_page.field_picker
        )
        self.jobs = Actions(self)
        self._lay_out()
        self._connect_buttons()
        self._connect_changes()
        self._inputs_changed()
        self.filler = Filler(self)

    def settings(self) -> Settings:
        """All choices as entered; raises `InputError` where one cannot be used."""
        phases, values = self.phases_page.phases, self.method_page.values()
        values["method"] = phases.applied_to(values["method"])
        choices = {"levels": phases.levels, "threshold": phases.threshold}
        return Settings(**self.data_page.values(), **values, **choices)

    def set_settings(self, settings: Settings) -> None:
        self.data_page.set_settings(settings)
        self.method_page.set_settings(settings)
        modes = (getattr(settings.method, name, ()) for name in ("fixed_phases", "free_phases"))
        self.phases_page.set_phases(Phases.of(settings.levels, settings.threshold, *modes))

    def request(self) -> Request:
        """The settings and a snapshot of the layers, for a job."""
        return self.data_page.request(self.settings())

    def request_within_memory(self) -> Request:
        request = self.request()
        try:
            require_memory(request.needed_bytes())
        except InputError:
            self.offer_button.setVisible(request.settings.physics.key in TILED_PHYSICS)
            raise
        return request

    def show_results(self) -> None:
        self.tabs.setCurrentWidget(self.result_page)
        self.results.arrange()

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 640)

    def dragEnterEvent(self, event: QDropEvent) -> None:
        if _dropped_path(event) is not None:
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if (path := _dropped_path(event)) is not None:
            self.data_page.data.open(path)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self.closed:
            self.closed = False
            self._tab_changed()
            self.filler.catch_up()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        if not event.spontaneous():
            self.closed = True
            self.result_page.profile_box.setChecked(False)
            self._tab_changed()
            self.scene.drop("overlay")
            self.results.abandon_run()

    def _lay_out(self) -> None:
        self.tabs = QTabWidget()
        self.tabs.addTab(self.data_page, "1 Data")
        self.tabs.addTab(self.phases_page, "2 Phases")
        self.tabs.addTab(self.method_page, "3 Method")
        self.tabs.addTab(self.result_page, "4 Result")
        self.run_button = button("Run", "Refine the smooth start, and judge the result.")
        self.run_button.setStyleSheet(_RUN_STYLE)
        self.offer_button = button("Run in tiles…", self.method_page.tiles_button.toolTip())
        column(self.tabs, self.worker, self.offer_button, self.run_button, parent=self)
        self.layout().setContentsMargins(4, 0, 4, 4)
        self.setAcceptDrops(True)
        self.setMinimumWidth(WIDTH - 20)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def _connect_buttons(self) -> None:
        data, method, jobs = self.data_page, self.method_page, self.jobs
        self._job_buttons: dict[Any, Callable[[], None]] = {
            self.run_button: jobs.run,
            self.offer_button: jobs.run_tiles,
            data.start_button: jobs.make_start,
            data.check_button: jobs.check_model,
            data.centre_button: jobs.estimate_centre,
            data.width_button: jobs.fit_width,
            method.compare_button: jobs.compare,
            method.frames_button: jobs.run_frames,
            method.tiles_button: jobs.run_tiles,
            method.save_button: lambda: saving.export_settings(self, self.worker, self.request()),
            method.load_button: lambda: self.filler.load_settings(),
        }
        for widget, action in self._job_buttons.items():
            on_click(widget, partial(self._attempt, action))
        for export in saving.EXPORTS:
            entry = self.result_page.save_menu.addAction(export.title)
            entry.setToolTip(export.help)
            entry.triggered.connect(lambda *_, export=export: self._export(export))

    def _connect_changes(self) -> None:
        self.tabs.currentChanged.connect(self._tab_changed)
        self.worker.busy_changed.connect(self._busy_changed)
        self.worker.abandoned.connect(lambda: self.results.abandon_run())
        self.data_page.changed.connect(self._inputs_changed)
        self.data_page.physics.chooser.kind_changed.connect(self._apply_preset)
        self.phases_page.settled.connect(self.preview.repeat)
        self.phases_page.view_changed.connect(self._show_phases)

    def _attempt(self, action: Callable[[], None]) -> None:
        if not self.worker.blocked:
            with self.worker.reporting():
                action()

    def _export(self, export: saving.Export) -> None:
        run, origin = self.results.run, self.results.origin
        if run is not None and origin is not None:
            self._attempt(partial(saving.export_run, self, self.worker, export, run, origin.name))

    def _apply_preset(self) -> None:
        with suppress(InputError):
            preset = self.data_page.physics.value.preset()
            self.phases_page.set_phases(Phases.of(preset.levels, free=preset.free_phases))

    def _busy_changed(self) -> None:
        for widget in (*self._job_buttons, self.result_page.run_tools):
            widget.setEnabled(not self.worker.blocked)
        self.run_button.setVisible(not self.worker.blocked)
        self.offer_button.hide()

    def _tab_changed(self) -> None:
        page = None if self.closed else self.tabs.currentWidget()
        self.phases_page.set_active(page is self.phases_page)
        self._show_phases()
        if page is self.result_page and not self.worker.blocked:
            self.results.arrange()

    def _show_phases(self) -> None:
        active = not self.closed and self.tabs.currentWidget() is self.phases_page
        self.preview.set_active(active and self.phases_page.preview_box.isChecked())
        if active:
            aids = [self.phases_page.overlay_layer(), *map(self.scene.get, ("preview", "box"))]
            self.scene.show([self.data_page.field_picker().layer, *aids])

    def _inputs_changed(self) -> None:
        self.offer_button.hide()
        if self.closed:
            return
        self.phases_page.source_changed()
        page = self.data_page
        hint, estimate, series = NO_DATA, "", False
        with suppress(InputError):
            series = frame_axis(page.data.layer, page.data.peek()) is not None
        try:
            request = page.request(self.settings(), freeze=False)
            hint = request.next_step()
            estimate = (
                f"A run needs about {max(request.needed_bytes() / 1e9, 0.1):.1f} GB of memory."
            )
        except InputError as error:
            hint = str(error)
        self.method_page.tiles_button.setVisible(page.physics.chooser.kind.key in TILED_PHYSICS)
        self.method_page.frames_button.setVisible(series)
        self.method_page.memory.setText(estimate)
        if not self.worker.busy:
            self.worker.say(hint)


def _dropped_path(event: QDropEvent) -> Path | None:
    urls = event.mimeData().urls()
    return Path(urls[0].toLocalFile()) if len(urls) == 1 and urls[0].isLocalFile() else None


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
