"""Options from plain values and back, with pydantic's faults as sentences."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import pydantic
from pydantic import PlainValidator

from napari_edgerefine.errors import InputError
from napari_edgerefine.options import Options

OptionsT = TypeVar("OptionsT", bound=Options)


def options_from(kind: type[OptionsT], values: Mapping[str, Any]) -> OptionsT:
    """Options from plain values. Missing ones take their default; unknown ones are refused."""
    known = [entry.name for entry in dataclasses.fields(kind)]
    if unknown := [name for name in values if name not in known]:
        raise InputError(
            f"There is no setting {unknown[0]!r} here; there are: {', '.join(known) or 'none'}."
        )
    try:
        options = pydantic.TypeAdapter(kind).validate_python(dict(values))
    except pydantic.ValidationError as error:
        raise InputError(first_fault(error)) from None
    refuse_switches(values, options)
    return options


def refuse_switches(given: Mapping[str, Any], validated: object) -> None:
    """Pydantic reads true as the number 1."""
    for name, value in given.items():
        if isinstance(value, bool) and not isinstance(getattr(validated, name), bool):
            raise InputError(f"{name} cannot be {value}. Give a number.")


def first_fault(error: pydantic.ValidationError) -> str:
    """The first fault as a sentence."""
    fault = error.errors()[0]
    place = str(fault["loc"][0]) if fault["loc"] else "The content"
    if fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
        return f"{place}: {cause}" if fault["loc"] else cause
    if fault["type"] == "extra_forbidden":
        return f"There is no setting {place!r}. Correct or remove it."
    if fault["type"] == "missing":
        return f"{'.'.join(map(str, fault['loc']))} is missing."
    return f"{place} cannot be {repr(fault['input'])[:60]}. {fault['msg']}."


def one_of(kinds: Callable[[], Mapping[str, type[Options]]], base: Any) -> PlainValidator:
    def validate(value: Any) -> Any:
        if isinstance(value, base):
            return value
        values = dict(value) if isinstance(value, Mapping) else {"kind": value}
        key = values.pop("kind", None)
        if not isinstance(key, str) or key not in kinds():
            raise InputError(f"The kind is {key!r}; choose one of {', '.join(kinds())}.")
        return options_from(kinds()[key], values)

    return PlainValidator(validate)


def plain_values(options: Options) -> dict[str, Any]:
    kind = {"kind": options.key} if hasattr(options, "key") else {}
    values = {entry.name: getattr(options, entry.name) for entry in dataclasses.fields(options)}
    return {**kind, **{name: np.asarray(value).tolist() for name, value in values.items()}}
