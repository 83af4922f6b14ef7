"""The table of a result's objects or pores."""

from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSignalBlocker, Qt, QTimer, Signal
from qtpy.QtWidgets import QAbstractItemView, QSizePolicy, QTableView, QWidget

from napari_edgerefine.files.exports.object_table import heading, with_names
from napari_edgerefine.numerals import number, with_margin
from napari_edgerefine.widgets.common.controls import button, choice, column, row, text_label
from napari_edgerefine.widgets.model.measuring import Measuring, Numbers

#: In milliseconds: how long the brush must rest before the table follows it.
_REST = 250
_FIRST = ("object", "volume", "area", "equivalent_diameter", "phase_name")
_SHORT = {"object": "id", "equivalent_diameter": "diameter", "phase_name": "phase"}


class ObjectsModel(QAbstractTableModel):
    """Cells are worded when they come into view, so the number of rows costs nothing."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._columns: dict[str, Any] = {}
        #: The columns on show. An interval shares the cell of its value.
        self._names: list[str] = []
        self._unit: str | None = None
        self._order = np.arange(0)

    def show(self, numbers: Numbers | None) -> None:
        self.beginResetModel()
        self._columns = {}
        if numbers is not None:
            context = numbers.report.context
            self._columns = with_names(numbers.columns, context.phase_names)
            self._unit = context.unit
        first = [name for name in _FIRST if name in self._columns]
        rest = (name for name in self._columns if not name.endswith(("_low", "_high")))
        self._names = first + [name for name in rest if name not in (*first, "phase")]
        self._order = np.arange(len(self._columns.get("object", ())))
        self.endResetModel()

    def entry(self, row: int) -> dict[str, Any]:
        return {name: values[self._order[row]].item() for name, values in self._columns.items()}

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._order)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._names)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        name, row, columns = self._names[index.column()], self._order[index.row()], self._columns
        value = columns[name][row].item()
        if f"{name}_low" in columns:
            return with_margin(
                value, (columns[f"{name}_high"][row] - columns[f"{name}_low"][row]) / 2
            )
        if isinstance(value, bool):
            return "yes" if value else "no"
        return number(value) if isinstance(value, float) else str(value)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> str | None:
        named = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        if not named or section >= len(self._names):
            return None
        name = self._names[section]
        return heading(_SHORT.get(name, name), self._unit)

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self._names):
            self.beginResetModel()
            rows = np.argsort(self._columns[self._names[column]], kind="stable")
            self._order = rows if order == Qt.SortOrder.AscendingOrder else rows[::-1]
            self.endResetModel()


class ObjectsPanel(QWidget):
    #: A row was chosen, with its values by name.
    chosen = Signal(dict)

    def __init__(self, measuring: Measuring) -> None:
        super().__init__()
        self._measuring = measuring
        self.kind_box = choice({False: "Objects", True: "Pores"}, "Pores are the lowest phase.")
        self.paint_button = button(
            "Paint",
            "Take the brush, with a new id. Run then grows a dab to its object, and divides what "
            "you cut with the eraser.",
        )
        self.forget_button = button("Run without strokes", "Run afresh, as if nothing was painted.")
        self.note = text_label()
        self.model = ObjectsModel(self)
        self.view = self._table_view()
        tools = row(self.kind_box, self.paint_button)
        column(tools, self.note, self.view, self.forget_button, parent=self)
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
        with QSignalBlocker(self.kind_box):
            self.kind_box.setCurrentIndex(int(self._measuring.pores))
        self.paint_button.setEnabled(self._measuring.paintable)
        self.model.show(numbers)
        self.model.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
        self.view.resizeColumnsToContents()
        self.forget_button.setVisible(numbers is not None and "painted" in numbers.objects)
        self._describe()

    def _describe(self) -> None:
        numbers, worker = self._measuring.numbers, self._measuring.worker
        waiting = worker.busy or worker.tone == "error"
        self.note.setText(worker.message if waiting else "" if numbers is None else numbers.summary)
