"""Typed settings while they are edited: an entry may be half typed, or wrong."""

import dataclasses
import typing
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any, Generic, Literal, TypeVar

from psygnal import Signal

from napari_edgerefine.errors import InputError
from napari_edgerefine.options import Hint, Options
from napari_edgerefine.widgets.model.choices.typed_text import format_value, parse_value

OptionsT = TypeVar("OptionsT", bound=Options)


class Field:
    """One setting. Numbers are typed as text, as no spin box spans 1e-9 to 1e9 or "automatic"."""

    changed = Signal()
    #: The unit or the placeholder has changed.
    described = Signal()

    def __init__(self, name: str, annotation: Any, hint: Hint, value: Any) -> None:
        self.annotation, self.hint = annotation, hint
        self.title = hint.label or name.replace("_", " ").capitalize()
        self.unit: str | None = None
        #: What an empty entry stands for.
        self.placeholder = "automatic" if type(None) in typing.get_args(annotation) else ""
        if hint.required:
            self.placeholder = "required"
        self._value = value
        self._typed: str | None = None

    @property
    def label(self) -> str:
        return self.title if self.unit is None else f"{self.title} ({self.unit})"

    @property
    def choices(self) -> tuple[Any, ...]:
        literal = typing.get_origin(self.annotation) is Literal
        return typing.get_args(self.annotation) if literal else ()

    @property
    def text(self) -> str:
        return format_value(self._value) if self._typed is None else self._typed

    @property
    def value(self) -> Any:
        """Raises `InputError` where the typed text cannot be used."""
        # An untouched field keeps the digits that its text leaves out.
        if self._typed is None:
            return self._value
        return parse_value(self._typed, self.annotation, self.title)

    @value.setter
    def value(self, value: Any) -> None:
        if self._typed is not None or value != self._value:
            self._value, self._typed = value, None
            self.changed.emit()

    def type(self, text: str) -> None:
        if text != self.text:
            self._typed = text
            self.changed.emit()

    def describe(self, *, unit: str | None = None, placeholder: str | None = None) -> None:
        described = unit or self.unit, placeholder or self.placeholder
        if described != (self.unit, self.placeholder):
            self.unit, self.placeholder = described
            self.described.emit()


class Fields:
    """Named fields that change as one."""

    changed = Signal()

    def __init__(self, fields: Mapping[str, Field]) -> None:
        self.fields = dict(fields)
        for field in fields.values():
            field.changed.connect(self._edited)

    def values(self) -> dict[str, Any]:
        return {name: field.value for name, field in self.fields.items()}

    def set_value(self, source: Any) -> None:
        """Take each field's value from the attribute of its name."""
        with self.changed.blocked():
            for name, field in self.fields.items():
                field.value = getattr(source, name)
        self._edited()

    def _edited(self) -> None:
        self.changed.emit()


class Form(Fields, Generic[OptionsT]):
    """The fields of one `Options` object."""

    def __init__(self, options: OptionsT, skip: Collection[str] = ()) -> None:
        self._options, types = options, typing.get_type_hints(type(options))
        hints = {name: hint for name, hint in options.hints().items() if name not in skip}
        super().__init__({n: Field(n, types[n], h, getattr(options, n)) for n, h in hints.items()})
        #: What the last usable entries left unused.
        self.unused = options.unused()

    @property
    def missing(self) -> list[str]:
        """The titles of the required fields that are empty."""
        used = (field for name, field in self.fields.items() if name not in self.unused)
        return [field.title for field in used if field.hint.required and not field.text.strip()]

    @property
    def value(self) -> OptionsT:
        """The settings as entered; raises `InputError` where an entry cannot be used."""
        return dataclasses.replace(self._options, **self.values())

    def set_value(self, source: OptionsT) -> None:
        self._options = source
        super().set_value(source)

    def _edited(self) -> None:
        # Half-typed entries are reported when the value is asked for.
        with suppress(InputError):
            self.unused = self.value.unused()
        super()._edited()


class Kinds:
    """A choice among kinds of options, such as physics or methods. Each keeps its entries."""

    kind_changed = Signal()
    changed = Signal()

    def __init__(
        self, kinds: Callable[[], Mapping[str, Any]], first: Any, skip: Collection[str] = ()
    ) -> None:
        self.available, self._skip = kinds, skip
        self.kind: Any = type(first)
        self.forms: dict[type, Form[Any]] = {}
        self._add_form(first)

    @property
    def form(self) -> Form[Any]:
        return self.forms[self.kind]

    @property
    def value(self) -> Any:
        return self.form.value

    def choose(self, key: str) -> None:
        self._switch(self.available()[key])

    def set_value(self, options: Any) -> None:
        self._switch(type(options))
        self.form.set_value(options)

    def reset(self, options: Any) -> None:
        """Forget the entries of every kind."""
        for kind, form in self.forms.items():
            form.set_value(kind())
        self.set_value(options)

    def refresh(self) -> None:
        """Take up a kind that was registered anew under the chosen key."""
        self._switch(self.available().get(self.kind.key, self.kind))

    def _switch(self, kind: Any) -> None:
        if kind is not self.kind:
            if kind not in self.forms:
                self._add_form(kind())
            self.kind = kind
            self.kind_changed.emit()
            self.changed.emit()

    def _add_form(self, options: Any) -> None:
        form = self.forms[type(options)] = Form(options, self._skip)
        form.changed.connect(self._edited)

    def _edited(self) -> None:
        self.changed.emit()
