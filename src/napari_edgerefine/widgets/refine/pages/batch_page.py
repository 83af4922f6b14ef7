"""The tab for many files: which, under what settings, and what became of each."""

from __future__ import annotations

import html
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QHeaderView, QLineEdit, QTableWidget, QTableWidgetItem, QWidget

from napari_edgerefine.numerals import with_margin
from napari_edgerefine.widgets.common import dialogs
from napari_edgerefine.widgets.common.controls import (
    Rows,
    button,
    column,
    narrow,
    row,
    small_button,
    text_label,
)
from napari_edgerefine.widgets.model.batches import Batch
from napari_edgerefine.widgets.refine.opening import ask_images

if TYPE_CHECKING:
    from napari_edgerefine.batch import Row

_FILES = "Each file is one run. To run folders of slices, drop them on this tab."
_SETTINGS = (
    "Those of the dock, or a saved file. Layers, such as objects or a drawn region, belong to one "
    "image and are left out."
)
_TITLES = ("File", "Verdict", "Objects", "Filled (%)")


class BatchPage(QWidget):
    #: The user wants to see the run in this folder.
    chosen = Signal(Path)

    def __init__(self, batch: Batch) -> None:
        super().__init__()
        self._batch = batch
        self.files = narrow(QLineEdit(readOnly=True, placeholderText="none", toolTip=_FILES))
        self.files_button = small_button("…", "Choose the files.", self._ask_files)
        self.settings = narrow(
            QLineEdit(readOnly=True, placeholderText="as in the dock", toolTip=_SETTINGS)
        )
        self.settings_button = small_button("…", "Choose saved settings.", self._ask_settings)
        self.clear_button = small_button("×", "Use the dock's settings.", batch.set_settings_file)
        self.save_button = button(
            "Save settings…", "Write the dock's settings, with the PSF or angles, to a file."
        )
        self.load_button = button("Load settings…", "Fill the dock from saved settings.")
        self.table = self._table()
        self.hint = text_label()
        inputs = {
            "Files": row(self.files, self.files_button),
            "Settings": row(self.settings, self.clear_button, self.settings_button),
        }
        saved = row(self.save_button, self.load_button)
        column(Rows(inputs), saved, self.table, self.hint, parent=self)
        self.layout().setContentsMargins(4, 6, 4, 4)
        batch.changed.connect(self._show)
        self._show()

    def _table(self) -> QTableWidget:
        table = QTableWidget(0, len(_TITLES))
        table.setToolTip("Filled is the share above the lowest phase, with its 95 % interval.")
        table.setHorizontalHeaderLabels(_TITLES)
        table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        table.verticalHeader().hide()
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.cellDoubleClicked.connect(self._choose)
        table.cellClicked.connect(self._explain)
        return table

    def _ask_files(self) -> None:
        if files := ask_images(self, "The files of the batch"):
            self._batch.set_files(files)

    def _ask_settings(self) -> None:
        if path := dialogs.ask_open(self, "The settings of the batch", "Settings (*.json)"):
            self._batch.set_settings_file(path)

    def _explain(self, line: int) -> None:
        if self._batch.rows:
            self.hint.setText(self._batch.rows[line].message)

    def _choose(self, line: int) -> None:
        batch = self._batch
        if batch.folder is not None and batch.rows and batch.rows[line].status != "error":
            self.chosen.emit(batch.folder / batch.rows[line].folder)

    def _show(self) -> None:
        batch, count = self._batch, len(self._batch.files)
        self.files.setText(f"{count} file{'s' * (count > 1)}" if count else "")
        self.settings.setText("" if batch.settings_file is None else batch.settings_file.name)
        self.clear_button.setVisible(batch.settings_file is not None)
        self.hint.setText("Click a row for its verdict, or twice to open its run.")
        self.hint.setVisible(bool(batch.rows))
        lines = [(_cells(one), one.message) for one in batch.rows]
        lines = lines or [((file.name, "", "", ""), str(file)) for file in batch.files]
        self.table.setRowCount(len(lines))
        for line, (cells, tooltip) in enumerate(lines):
            for place, text in enumerate(cells):
                item = QTableWidgetItem(text)
                item.setToolTip(f"<p>{html.escape(tooltip)}</p>")
                self.table.setItem(line, place, item)


def _cells(done: Row) -> tuple[str, str, str, str]:
    if done.status != "accepted":
        return done.item, done.status, "", ""
    empty, low, high = (done.numbers.get(f"fraction{end} 0", 0.0) for end in ("", " low", " high"))
    filled = with_margin(100 * (1 - empty), 50 * (high - low))
    return done.item, done.status, str(done.numbers.get("objects", "")), filled
