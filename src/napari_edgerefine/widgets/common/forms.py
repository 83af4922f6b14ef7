"""Forms built from typed settings."""

import dataclasses
import typing
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Generic, Literal, TypeVar

from magicgui.widgets import create_widget
from qtpy.QtCore import QSignalBlocker, Signal
from qtpy.QtWidgets import QWidget

from napari_edgerefine.errors import InputError
from napari_edgerefine.options import Hint, Options
from napari_edgerefine.widgets.common.controls import Rows, column, folded, narrow
from napari_edgerefine.widgets.model.typed_text import format_value, parse_value

OptionsT = TypeVar("OptionsT", bound=Options)


class Field:
    """One setting. Numbers are typed as text, as no spin box spans 1e-9 to 1e9 or "automatic"."""

    def __init__(self, name: str, annotation: Any, hint: Hint, value: Any) -> None:
        self.label = hint.label or name.replace("_", " ").capitalize()
        self._annotation = annotation
        self._typed = annotation is not bool and typing.get_origin(annotation) is not Literal
        self.widget: Any = create_widget(
            format_value(value) if self._typed else value,
            annotation=str if self._typed else annotation,
            options={"tooltip": hint.help},
        )
        self.native = narrow(self.widget.native)
        if self._typed and type(None) in typing.get_args(annotation):
            self.native.setPlaceholderText("automatic")
        self.value = value

    @property
    def value(self) -> Any:
        if not self._typed:
            return self.widget.value
        # An untouched field keeps the digits that its text leaves out.
        if self.widget.value == format_value(self._given):
            return self._given
        return parse_value(self.widget.value, self._annotation, self.label)

    @value.setter
    def value(self, value: Any) -> None:
        self._given = value
        self.widget.value = format_value(value) if self._typed else value


class OptionsForm(QWidget, Generic[OptionsT]):
    """Shows and edits one `Options` object. Rare settings are folded; unused ones are hidden."""

    changed = Signal()

    def __init__(self, options: OptionsT, skip: Collection[str] = ()) -> None:
        super().__init__()
        self._options = options
        self.fields: dict[str, Field] = {}
        self._rows: dict[str, Rows] = {}
        common, self._rare = Rows(), Rows()
        types = typing.get_type_hints(type(options))
        for name, hint in options.hints().items():
            if name not in skip:
                field = self.fields[name] = Field(name, types[name], hint, getattr(options, name))
                self._rows[name] = self._rare if hint.rare else common
                self._rows[name].add(field.label, field.native)
                field.widget.changed.connect(self._edited)
        self._more = folded("More options", self._rare)
        column(common, self._more, parent=self)
        self._hide_unused(options)

    @property
    def value(self) -> OptionsT:
        """The settings as entered; raises `InputError` where an entry cannot be used."""
        entries = {name: field.value for name, field in self.fields.items()}
        return dataclasses.replace(self._options, **entries)

    def insert(self, widget: QWidget) -> None:
        """Put further inputs below the common settings."""
        if widget.parent() is not self:
            self.layout().insertWidget(1, widget)
            widget.show()

    def set_value(self, options: OptionsT) -> None:
        self._options = options
        with QSignalBlocker(self):
            for name, field in self.fields.items():
                field.value = getattr(options, name)
        self._edited()

    def _edited(self) -> None:
        # Half-typed entries are reported when the value is asked for.
        with suppress(InputError):
            self._hide_unused(self.value)
        self.changed.emit()

    def _hide_unused(self, options: Options) -> None:
        unused = options.unused()
        for name, field in self.fields.items():
            self._rows[name].show_row(field.native, name not in unused)
        rare = [name for name, rows in self._rows.items() if rows is self._rare]
        self._more.setVisible(any(name not in unused for name in rare))
