"""The changes of a repair as rows to visit, accept and reject, and the slider over them."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSignalBlocker, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QTableView, QWidget
from superqt import QLabeledSlider

from napari_edgerefine.widgets.common.controls import Rows, column, narrow, row, small_button
from napari_edgerefine.widgets.topology import marks
from napari_edgerefine.widgets.topology.review import Review

_TITLES = ("Change", "Confidence", "Voxels", "Label")
_Role = Qt.ItemDataRole


class ChangeList(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._review: Review | None = None
        self.slider = narrow(QLabeledSlider(Qt.Orientation.Horizontal))
        self.slider.setRange(0, 100)
        self.slider.setToolTip("Make all changes above this confidence, bar those set by hand.")
        self.reset_button = small_button("↺", "Leave every change to the slider.", self._reset)
        self.table = QTableView()
        self.table.setToolTip("Click a row to go there. Its box, or Space, accepts or rejects it.")
        self.table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(22)
        self.table.setMinimumHeight(240)
        self.rows = _Rows(self)
        self.table.setModel(self.rows)
        column(
            Rows({"Take above (%)": row(self.slider, self.reset_button)}), self.table, parent=self
        )
        self.slider.valueChanged.connect(self._slid)
        self.table.clicked.connect(self._visit)
        self.table.selectionModel().currentRowChanged.connect(self._visit)

    def show_review(self, review: Review | None) -> None:
        self._review = review
        self.rows.show_review(review)
        self.setVisible(review is not None and bool(review.proposal.changes))
        if review is not None:
            self.table.setColumnHidden(3, all(one.label is None for one in review.proposal.changes))
            self.slider.setValue(round(100 * review.confidence))

    def _slid(self, percent: int) -> None:
        if self._review is not None:
            self._review.set_confidence(percent / 100)

    def _reset(self) -> None:
        if self._review is not None:
            self._review.forget_decisions()

    def _visit(self, index: QModelIndex, *_: object) -> None:
        if self._review is not None and index.isValid():
            self._review.visited.emit(index.row())
            # Space toggles the current cell, and only the first has a box.
            with QSignalBlocker(self.table.selectionModel()):
                self.table.setCurrentIndex(index.siblingAtColumn(0))


class _Rows(QAbstractTableModel):
    _review: Review | None = None

    def show_review(self, review: Review | None) -> None:
        self.beginResetModel()
        self._review = review
        self.endResetModel()
        if review is not None:
            review.changed.connect(self._refresh)

    def rowCount(self, parent: Any = None) -> int:
        return 0 if self._review is None else len(self._review.accepted)

    def columnCount(self, parent: Any = None) -> int:
        return len(_TITLES)

    def headerData(self, section: int, orientation: Any, role: int = _Role.DisplayRole) -> Any:
        titled = role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal
        return _TITLES[section] if titled else None

    def flags(self, index: QModelIndex) -> Any:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsUserCheckable if index.column() == 0 else flags

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        assert self._review is not None
        change, first = self._review.proposal.changes[index.row()], index.column() == 0
        if role == _Role.DisplayRole:
            cells = change.kind.value, f"{change.confidence:.0%}", change.voxels.size, change.label
            return cells[index.column()]
        if role == _Role.CheckStateRole and first:
            made = self._review.accepted[index.row()]
            return Qt.CheckState.Checked if made else Qt.CheckState.Unchecked
        return QColor(marks.colour(change)) if role == _Role.ForegroundRole and first else None

    def setData(self, index: QModelIndex, value: Any, role: int = _Role.EditRole) -> bool:
        if role != _Role.CheckStateRole or self._review is None:
            return False
        self._review.decide(index.row(), Qt.CheckState(value) == Qt.CheckState.Checked)
        return True

    def _refresh(self) -> None:
        self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, 0))
