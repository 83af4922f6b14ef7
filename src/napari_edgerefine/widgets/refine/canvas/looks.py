"""The styles of the main dock's layers."""

from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.refinement.outcome import Outcome
from napari_edgerefine.refinement.phases.levels import MOST_PHASES
from napari_edgerefine.widgets.common.plots import phase_colour
from napari_edgerefine.widgets.model.layers.outputs import layer_kind

#: In standard deviations, so that noise alone stays pale.
MISFIT_LOOK: dict[str, Any] = {"colormap": "PiYG", "contrast_limits": (-8.0, 8.0)}


def look_of(layer: Any) -> dict[str, Any]:
    """The style that makes a new image comparable with `layer`."""
    if layer is None or layer_kind(layer) != "image":
        return {}
    names = ("contrast_limits", "gamma")
    return {"colormap": layer.colormap.name, **{name: getattr(layer, name) for name in names}}


def signed_look(values: Array) -> dict[str, Any]:
    """The style for a residual or a difference: white is zero."""
    spread = values.ravel()[:: max(1, values.size // 10**5)]
    limit = float(np.percentile(np.abs(np.nan_to_num(spread)), 99.5)) or 1.0
    return {"colormap": "PiYG", "contrast_limits": (-limit, limit)}


def phase_look() -> dict[str, Any]:
    """Labels in the colours of the histogram's lines."""
    colours = {phase: phase_colour(phase) for phase in range(1, MOST_PHASES)}
    return {"colormap": {**colours, 0: "transparent", None: "white"}}


def object_look(outcome: Outcome) -> dict[str, Any]:
    """Objects that were told apart differ in colour. Others have that of their phase."""
    from napari.utils.colormaps import label_colormap

    if outcome.ids is not None or outcome.report.context.split:
        return {"colormap": label_colormap(49, 0.5)}
    upper = outcome.labels > 1
    ids, firsts = np.unique(outcome.objects[upper], return_index=True)
    phases = zip(ids.tolist(), outcome.labels[upper][firsts].tolist(), strict=True)
    colours = {number: phase_colour(phase) for number, phase in phases}
    return {
        "colormap": {
            **colours,
            1: colours.get(1, phase_colour(1)),
            0: "transparent",
            None: phase_colour(1),
        }
    }
