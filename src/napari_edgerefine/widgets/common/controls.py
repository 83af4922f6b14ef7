"""Small Qt building blocks, so that every dock looks the same."""

from collections.abc import Callable, Mapping
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

LABEL_WIDTH = 120


def text_label(text: str = "") -> QLabel:
    """A wrapping label that never reads its text as markup."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


def button(text: str, tooltip: str, action: Callable[[], object] | None = None) -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tooltip)
    if action is not None:
        on_click(widget, action)
    return widget


def on_click(widget: QPushButton, action: Callable[[], object]) -> None:
    widget.clicked.connect(lambda *_: action())


def tick_box(
    text: str, tooltip: str, action: Callable[[], object] | None = None, ticked: bool = False
) -> QCheckBox:
    widget = QCheckBox(text)
    widget.setToolTip(tooltip)
    widget.setChecked(ticked)
    if action is not None:
        widget.toggled.connect(lambda *_: action())
    return widget


def small_button(
    text: str, tooltip: str, action: Callable[[], object] | None = None
) -> QPushButton:
    """A button no wider than its text."""
    widget = button(text, tooltip, action)
    widget.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
    widget.setMinimumWidth(24)
    return widget


def choice(entries: Mapping[Any, str], tooltip: str) -> QComboBox:
    """A drop-down list of titles, each with its key as data."""
    box = QComboBox()
    box.setToolTip(tooltip)
    for key, title in entries.items():
        box.addItem(title, key)
    return narrow(box)


def narrow(widget: QWidget) -> QWidget:
    """Let a field shrink with the dock, and leave the mouse wheel to the page behind it."""
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    widget.setMinimumWidth(48)
    widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    widget.installEventFilter(_WheelGuard(widget))
    return widget


def row(*widgets: QWidget) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        fixed = widget.sizePolicy().horizontalPolicy() == QSizePolicy.Policy.Fixed
        layout.addWidget(widget, 0 if fixed else 1)
    return holder


def spread(*widgets: QWidget) -> QWidget:
    """A row in which each widget starts from the width of its own text."""
    holder = row()
    for widget in widgets:
        holder.layout().addWidget(widget)
    return holder


def column(*widgets: QWidget, parent: QWidget | None = None) -> QWidget:
    holder = QWidget() if parent is None else parent
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def page(*widgets: QWidget) -> QScrollArea:
    """A column that scrolls when the screen is too low for it."""
    content = column(*widgets)
    content.layout().setContentsMargins(4, 6, 4, 4)
    content.layout().addStretch()
    area = QScrollArea()
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area


def folded(title: str, *widgets: QWidget) -> QWidget:
    """A heading that shows and hides `widgets`. Its arrow is text, to take the theme's colour."""
    heading, content = button(f"▸ {title}", "Show or hide these settings."), column(*widgets)
    heading.setCheckable(True)
    heading.setStyleSheet(
        "QPushButton { background: transparent; text-align: left; padding: 3px 0; }"
    )
    heading.toggled.connect(content.setVisible)
    heading.toggled.connect(lambda shown: heading.setText(f"{'▾' if shown else '▸'} {title}"))
    section = column(heading, content)
    content.hide()
    return section


class Rows(QWidget):
    """Labelled fields. Labels have one width everywhere, so separate groups line up."""

    def __init__(self, fields: Mapping[str, QWidget] | None = None) -> None:
        super().__init__()
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setSpacing(4)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for title, field in (fields or {}).items():
            self.add(title, field)

    def add(self, title: str, field: QWidget) -> QLabel:
        label = text_label(title)
        label.setFixedWidth(LABEL_WIDTH)
        label.setToolTip(field.toolTip())
        self._form.addRow(label, field)
        return label

    def add_edited(self, title: QWidget, field: QWidget) -> None:
        """A row whose title is a control itself."""
        title.setFixedWidth(LABEL_WIDTH)
        self._form.addRow(title, field)

    def show_row(self, field: QWidget, shown: bool) -> None:
        self._form.setRowVisible(field, shown)

    def clear(self) -> None:
        while self._form.rowCount():
            self._form.removeRow(0)


class _WheelGuard(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel and not watched.hasFocus():
            event.ignore()
            return True
        return False
