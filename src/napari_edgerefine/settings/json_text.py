"""The JSON in which settings and runs are saved."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError

FORMAT = 1


def to_json(values: Mapping[str, Any]) -> str:
    return json.dumps(values, indent=2, ensure_ascii=False, default=_plain_array) + "\n"


def _plain_array(value: Array | np.generic) -> Any:
    return value.tolist()


def parse_json(text: str) -> dict[str, Any]:
    """A JSON object in which no name stands twice."""
    try:
        values = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"This is not valid JSON ({error}). Correct it, or save it again."
        ) from None
    if not isinstance(values, dict):
        raise InputError("This JSON holds no named settings. Save it again from the dock.")
    return values


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name in values:
            raise ValueError(f"{name!r} stands twice")
        values[name] = value
    return values


def require_format(values: Mapping[str, Any]) -> None:
    if str(found := values.get("format", FORMAT)) != str(FORMAT):
        raise InputError(
            f"The format is {found!r}, and this version reads format {FORMAT}. "
            "Update napari-edgerefine."
        )
