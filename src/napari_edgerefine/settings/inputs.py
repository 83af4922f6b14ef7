"""The arrays of one run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from napari_edgerefine.arrays import Array
from napari_edgerefine.operators.physics import Setting


@dataclass(frozen=True)
class Inputs(Setting):
    """`sources` names the file or layer behind each array. `view` is any JSON that a viewer wants
    back when the run is reopened.
    """

    smooth: Array | None = None
    mask: Array | None = None
    support: Array | None = None
    noise: Array | None = None
    truth: Array | None = None
    notes: tuple[str, ...] = ()
    sources: Mapping[str, str] = field(default_factory=dict)
    view: Mapping[str, Any] = field(default_factory=dict)
    region: Array | None = None
    labels: Array | None = None
    strokes: Array | None = None
