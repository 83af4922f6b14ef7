"""Colours and words for changes of topology."""

from collections.abc import Mapping, Sequence
from typing import Any

from napari_edgerefine.topology import Change

ADDED, REMOVED = "#56b4e9", "#d55e00"
DOCK_WIDTH = 330
BETTI_NAMES = {2: ("Objects", "Holes"), 3: ("Objects", "Loops", "Cavities")}


def betti_lines(before: Sequence[int], after: Sequence[int]) -> list[str]:
    """One line per Betti number, such as "Objects (β0): 5 → 1"."""
    numbers = zip(BETTI_NAMES[len(before)], before, after, strict=True)
    return [f"{name} (β{k}): {old} → {new}" for k, (name, old, new) in enumerate(numbers)]


def colour(change: Change) -> str:
    return ADDED if change.kind.adds else REMOVED


def label_colours(colours: Mapping[int, str]) -> Any:
    """A colormap for a Labels layer; other values are clear."""
    from napari.utils import DirectLabelColormap

    clear: dict[int | None, str] = {None: "transparent", 0: "transparent"}
    return DirectLabelColormap(color_dict=clear | dict(colours))
