"""Typed settings: frozen dataclasses whose fields carry their own help text and limits."""

import dataclasses
import math
import numbers
import typing
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from napari_edgerefine.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class Hint:
    """What a form needs to know about one setting. `rare` settings are folded away."""

    help: str
    label: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    rare: bool = False
    #: For a width in the unit of the voxel size: the axis it lies along, counted from the last.
    width_along: int | None = None
    #: Whether a run is refused while this is None.
    required: bool = False


def option(
    default: T,
    help: str,
    *,
    label: str | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    rare: bool = False,
    width_along: int | None = None,
    required: bool = False,
) -> T:
    """Declare a field of an `Options` dataclass."""
    hint = Hint(help, label, minimum, maximum, rare, width_along, required)
    return dataclasses.field(default=default, metadata={"hint": hint})


@dataclass(frozen=True)
class Options:
    """Base of every settings object. Checks limits and choices on construction."""

    @classmethod
    def hints(cls) -> dict[str, Hint]:
        fields = dataclasses.fields(cls)
        return {field.name: field.metadata["hint"] for field in fields if "hint" in field.metadata}

    def unused(self) -> frozenset[str]:
        """Options, and attachments as "attachment:key", that the current choices ignore."""
        return frozenset()

    def __post_init__(self) -> None:
        types = typing.get_type_hints(type(self))
        for name, hint in self.hints().items():
            _check(f"{type(self).__name__}.{name}", getattr(self, name), types[name], hint)


def _check(name: str, value: Any, annotation: Any, hint: Hint) -> None:
    if typing.get_origin(annotation) is Literal and value not in typing.get_args(annotation):
        raise InputError(f"{name} is {value!r}; choose one of {typing.get_args(annotation)}.")
    low = -math.inf if hint.minimum is None else hint.minimum
    high = math.inf if hint.maximum is None else hint.maximum
    for entry in value if isinstance(value, tuple | list) else (value,):
        if isinstance(entry, numbers.Real) and not (
            math.isfinite(entry) and low <= float(entry) <= high
        ):
            raise InputError(f"{name} is {value!r}; give a finite number from {low} to {high}.")
