"""What run.json records: all that decides a result, and the checksums that guard it."""

import hashlib
import json
from collections.abc import Mapping
from importlib.metadata import version
from typing import Annotated, Any

import numpy as np
import pydantic

from napari_edgerefine.arrays import Array
from napari_edgerefine.files.saved.settings_files import (
    Spacing,
    taken_by,
)
from napari_edgerefine.refinement.report.report import Report
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.settings.json_text import FORMAT

_INPUTS = ("data", "smooth", "mask", "support", "noise", "truth", "region", "labels", "strokes")
_Name = Annotated[str, pydantic.Field(pattern=r"^[\w-]+$")]


class Manifest(pydantic.BaseModel, extra="forbid"):
    """The content of run.json. Checksums are SHA-256; see `checksum`."""

    format: int
    version: str
    accepted: bool
    settings: dict[str, Any]
    spacing: Spacing | None
    unit: str | None
    attachment_spacings: dict[_Name, Spacing]
    notes: tuple[str, ...]
    sources: dict[str, str]
    view: dict[str, Any]
    inputs: dict[_Name, str]
    attachments: dict[_Name, str]
    results: dict[_Name, str]


def checksum(values: Array) -> str:
    """SHA-256 of an array's entries as little-endian bytes in C order."""
    entries = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
    return hashlib.sha256(entries.data).hexdigest()


def checksums(arrays: Mapping[str, Array]) -> dict[str, str]:
    return {name: checksum(np.asarray(values)) for name, values in arrays.items()}


def arrays_of(inputs: Inputs) -> dict[str, Array]:
    present = {name: getattr(inputs, name) for name in _INPUTS}
    return {name: np.asarray(values) for name, values in present.items() if values is not None}


def identity(settings: Settings, inputs: Inputs, arrays: Mapping[str, str]) -> dict[str, Any]:
    """All that decides the result of a run, given the checksums of its `arrays`."""
    return {
        "version": version("napari-edgerefine"),
        "settings": settings.to_dict(),
        "spacing": inputs.spacing,
        "unit": inputs.unit,
        "inputs": dict(arrays),
        "attachments": checksums(taken_by(settings.physics, inputs.attachments)),
        "attachment_spacings": dict(inputs.attachment_spacings),
    }


def stamp(report: Report) -> dict[str, Any]:
    return {"format": FORMAT, "accepted": report.accepted}


def json_checksum(values: Mapping[str, Any]) -> str:
    """Blind to layout and line ends, which version control may change."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
