"""Settings as the text that users type."""

import re
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from napari_edgerefine.errors import InputError
from napari_edgerefine.numerals import number


def format_value(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ", ".join(format_value(entry) or "none" for entry in value)
    if isinstance(value, float):
        return number(value, 6)
    return "" if value is None else str(value)


def parse_value(text: str, annotation: Any, label: str) -> Any:
    """The value of type `annotation` that `text` spells. Empty text is None, or an empty list."""
    adapter = TypeAdapter(annotation)
    if re.fullmatch(r"\s*-?\d+,\d+\s*", text):
        # Where one number is not allowed, the comma can only separate two.
        with suppress(ValidationError):
            adapter.validate_python([text.replace(",", ".")])
            raise InputError(
                f"{label} is {text!r}, which could be one number or two. Type one with a decimal "
                "point, or two with a space after the comma."
            )
    words = [None if word == "none" else word for word in text.replace(",", " ").split()]
    for reading in (text.strip() or None, words, text):
        try:
            return adapter.validate_python(reading)
        except ValidationError as error:
            for fault in error.errors():
                if fault["type"].startswith(("greater_than", "less_than", "too_")) and text.strip():
                    raise InputError(f"{label} is {text!r}. {fault['msg']}.") from None
    raise InputError(
        f"{label} is {text!r}, which cannot be used. Type a number such as 2 or 1.5e-3, with a "
        "decimal point; where several are allowed, put commas between them."
    )
