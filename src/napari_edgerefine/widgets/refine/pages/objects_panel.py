"""The table of a result's objects or pores."""

from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, QTimer, Signal
from qtpy.QtWidgets import QAbstractItemView, QSizePolicy, QTableView, QWidget

from napari_edgerefine.files.exports.object_table import heading
from napari_edgerefine.widgets.common.controls import button, choice, column, row, text_label
from napari_edgerefine.widgets.model.measuring import Measuring, Numbers

#: In milliseconds: how long the brush must rest before the table follows it.
_REST = 250


class ObjectsModel(QAbstractTableModel):
    """Cells are worded when they come into view, so the number of rows costs nothing."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._columns: dict[str, Any] = {}
        self._unit: str | None = None
        self._order = np.arange(0)

    def show(self, numbers: Numbers | None) -> None:
        self.beginResetModel()
        self._columns, self._unit = (numbers.columns, numbers.unit) if numbers else ({}, None)
        self._order = np.arange(len(self._columns.get("object", ())))
        self.endResetModel()

    def entry(self, row: int) -> dict[str, Any]:
        return {name: values[self._order[row]].item() for name, values in self._columns.items()}

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._order)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._columns)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = list(self._columns.values())[index.column()][self._order[index.row()]].item()
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"{value:.5g}" if isinstance(value, float) else str(value)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> str | None:
        named = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        names = list(self._columns)
        return heading(names[section], self._unit) if named and section < len(names) else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self._columns):
            self.beginResetModel()
            rows = np.argsort(list(self._columns.values())[column], kind="stable")
            self._order = rows if order == Qt.SortOrder.AscendingOrder else rows[::-1]
            self.endResetModel()


class ObjectsPanel(QWidget):
    #: A row was chosen, with its values by name.
    chosen = Signal(dict)

    def __init__(self, measuring: Measuring) -> None:
        super().__init__()
        self._measuring = measuring
        self.kind_box = choice({False: "Objects", True: "Pores"}, "Pores are the lowest phase.")
        self.forget_button = button("Run without strokes", "Run afresh, as if nothing was painted.")
        self.note = text_label()
        self.model = ObjectsModel(self)
        self.view = self._table_view()
        column(row(self.kind_box, self.forget_button), self.view, self.note, parent=self)
        self._rest = QTimer(self, singleShot=True, interval=_REST)
        self._poll = QTimer(self, interval=30)
        self._rest.timeout.connect(measuring.refresh)
        self._poll.timeout.connect(measuring.worker.poll)
        self.kind_box.currentIndexChanged.connect(lambda index: measuring.show_pores(bool(index)))
        measuring.touched.connect(self._wait_for_rest)
        measuring.changed.connect(self._show)
        measuring.worker.busy_changed.connect(self._follow_worker)
        measuring.worker.changed.connect(self._describe)
        self.destroyed.connect(measuring.close)
        self._show()

    def _table_view(self) -> QTableView:
        view = QTableView()
        view.setToolTip("Click a row to go to its object, or a heading to sort by it.")
        view.setModel(self.model)
        view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        view.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        view.verticalHeader().hide()
        view.horizontalHeader().setResizeContentsPrecision(20)
        view.horizontalHeader().setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        view.setSortingEnabled(True)
        view.selectionModel().currentRowChanged.connect(self._choose)
        view.clicked.connect(self._choose)
        return view

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid():
            self.chosen.emit(self.model.entry(index.row()))

    def _wait_for_rest(self) -> None:
        self._rest.start()

    def _follow_worker(self, busy: bool) -> None:
        self._poll.start() if busy else self._poll.stop()

    def _show(self) -> None:
        numbers, header = self._measuring.numbers, self.view.horizontalHeader()
        self.model.show(numbers)
        self.model.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
        self.view.resizeColumnsToContents()
        self.forget_button.setVisible(numbers is not None and "painted" in numbers.objects)
        self._describe()

    def _describe(self) -> None:
        numbers, worker = self._measuring.numbers, self._measuring.worker
        if numbers is None or worker.busy or worker.tone == "error":
            self.note.setText(worker.message if worker.busy or worker.tone == "error" else "")
            return
        doubted = np.count_nonzero(~numbers.columns.get("supported", np.ones(0, bool)))
        flagged = f"; the data do not support {doubted}" if doubted else ""
        self.note.setText(
            f"{self.model.rowCount()} rows{flagged}. Paint on the labels to correct them. Run then "
            "grows a dab to its object, and divides what you cut."
        )
