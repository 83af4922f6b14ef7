"""The controls of fields and forms."""

from collections.abc import Iterable
from typing import Any

from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from napari_edgerefine.widgets.common.controls import Rows, choice, column, folded, narrow
from napari_edgerefine.widgets.model.choices.forms import Field, Fields, Form


class FieldRows(Rows):
    """A row for each of the named fields."""

    def __init__(self, model: Fields, names: Iterable[str]) -> None:
        super().__init__()
        self._fields = {name: model.fields[name] for name in names}
        self.editors = {name: _editor(field) for name, field in self._fields.items()}
        self.labels = {name: self.add("", editor) for name, editor in self.editors.items()}
        for field in self._fields.values():
            field.changed.connect(self._show)
            field.described.connect(self._show)
        self._show()

    def _show(self) -> None:
        for name, field in self._fields.items():
            self.labels[name].setText(field.label)
            with QSignalBlocker(self.editors[name]):
                _show_field(self.editors[name], field)


class OptionsForm(QWidget):
    """Rare settings are folded, and unused ones hidden."""

    def __init__(self, form: Form[Any]) -> None:
        super().__init__()
        self._form = form
        self._common, self._rare = (
            FieldRows(form, [name for name, one in form.fields.items() if one.hint.rare == rare])
            for rare in (False, True)
        )
        self.editors = {**self._common.editors, **self._rare.editors}
        self.labels = {**self._common.labels, **self._rare.labels}
        self._more = folded("More options", self._rare)
        column(self._common, self._more, parent=self)
        form.changed.connect(self._hide_unused)
        self._hide_unused()

    def insert(self, widget: QWidget) -> None:
        """Put further inputs below the common settings."""
        if widget.parent() is not self:
            self.layout().insertWidget(1, widget)
            widget.show()

    def _hide_unused(self) -> None:
        for rows in (self._common, self._rare):
            for name, editor in rows.editors.items():
                rows.show_row(editor, name not in self._form.unused)
        self._more.setVisible(bool(self._rare.editors.keys() - self._form.unused))


def _editor(field: Field) -> QWidget:
    def set_value(value: Any) -> None:
        field.value = value

    if field.choices:
        editor = choice({option: str(option) for option in field.choices}, field.hint.help)
        editor.currentIndexChanged.connect(lambda index: set_value(field.choices[index]))
    elif field.annotation is bool:
        editor = narrow(QCheckBox())
        editor.toggled.connect(set_value)
    else:
        editor = narrow(QLineEdit())
        editor.textChanged.connect(field.type)
    editor.setToolTip(field.hint.help)
    return editor


def _show_field(editor: QWidget, field: Field) -> None:
    if isinstance(editor, QComboBox):
        editor.setCurrentIndex(field.choices.index(field.value))
    elif isinstance(editor, QCheckBox):
        editor.setChecked(field.value)
    else:
        editor.setPlaceholderText(field.placeholder)
        if editor.text() != field.text:
            editor.setText(field.text)
