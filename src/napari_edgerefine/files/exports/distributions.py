"""Plots of the objects' sizes and the phases' local thickness, and their connectivity."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_edgerefine.arrays import Array
from napari_edgerefine.files.exports.figures import panels_of
from napari_edgerefine.measures.thickness import local_thickness
from napari_edgerefine.numerals import number
from napari_edgerefine.refinement.outcome import Outcome
from napari_edgerefine.refinement.report.sections import Table

#: A plot of thickness is made on at most so many voxels, with so many sizes of ball.
_MOST_VOXELS, _SIZES = 2**18, 14
#: A coarser grid is used while the features stay this many of its voxels thick.
_THINNEST = 6


def connectivity_table(outcome: Outcome) -> Table:
    names = outcome.report.context.phase_names
    rows = tuple(
        (name, str(each.pieces), f"{each.largest:.1%}", f"{each.open:.1%}", each.spans or "–")
        for name, each in zip(names, map(outcome.connectivity, range(len(names))), strict=True)
    )
    header = ("Phase", "Pieces", "In the largest", "Open to the edge", "Crosses along")
    return Table("Connectivity", header, rows)


def distributions(outcome: Outcome) -> Figure:
    figure, [(sizes, thickness)] = panels_of(2, [2.4])
    unit, whole = outcome.report.context.unit or "px", True
    for phase, name in enumerate(outcome.report.context.phase_names):
        diameters = outcome.table(phase)["equivalent_diameter"]
        _histogram(sizes, diameters, f"{phase} {name}: {len(diameters)}", phase)
        values, complete = _thickness(outcome, phase)
        _cumulative(thickness, values, f"{phase} {name}", phase)
        whole &= complete
    sizes.set(title="Sizes", ylabel="objects", xscale="log")
    low, high = sizes.get_xlim()
    ticks = [float(f"{tick:.2g}") for tick in np.geomspace(low, high, 7)[1:-1]]
    sizes.set_xticks(ticks, list(map(number, ticks)))
    sizes.minorticks_off()
    sizes.set_xlabel(f"equivalent diameter ({unit})", parse_math=False)
    title = "Local thickness" if whole else "Local thickness, in the middle of the region"
    thickness.set(title=title, ylabel="share that is no thicker", ylim=(0, 1.02))
    thickness.set_xlabel(f"thickness ({unit})", parse_math=False)
    for panel in (sizes, thickness):
        if panel.get_legend_handles_labels()[0]:
            for text in panel.legend().get_texts():
                text.set_parse_math(False)
    return figure


def _histogram(panel: Axes, values: Array, label: str, phase: int) -> None:
    if len(values):
        bins = int(np.clip(2 * math.sqrt(len(values)), 4, 40))
        edges = np.geomspace(values.min() / 1.05, values.max() * 1.05, bins + 1)
        panel.stairs(np.histogram(values, edges)[0], edges, label=label, color=f"C{phase}")


def _cumulative(panel: Axes, values: Array, label: str, phase: int) -> None:
    steps, counts = np.unique(values[values > 0], return_counts=True)
    if len(steps):
        shares = [0, *(counts.cumsum() / counts.sum())]
        panel.step([0, *steps], shares, where="post", label=label, color=f"C{phase}")


def _thickness(outcome: Outcome, phase: int) -> tuple[Array, bool]:
    """A sample of the phase's thickness, and whether it is of the whole region."""
    mask, spacing = outcome.extent.members(phase), np.array(outcome.report.context.spacing)
    if not mask.any():
        return np.zeros(0), True
    surface = outcome.report.specific_surfaces[phase]
    typical = 2 * outcome.report.fractions[phase] / surface if surface > 0 else 0.0
    wanted = math.ceil((mask.size / _MOST_VOXELS) ** (1 / mask.ndim))
    strides = np.clip(typical / _THINNEST // spacing, 1, wanted).astype(int)
    mask = coarse = mask[tuple(slice(None, None, stride) for stride in strides)]
    if not mask.any():
        return np.zeros(0), True
    middle = np.median(np.argwhere(mask), axis=0).astype(int)
    while mask.size > _MOST_VOXELS:
        axis = int(np.argmax(mask.shape * strides * spacing))
        kept = mask.shape[axis] * 4 // 5
        first = int(np.clip(middle[axis] - kept // 2, 0, mask.shape[axis] - kept))
        mask, middle[axis] = mask.take(range(first, first + kept), axis), middle[axis] - first
    return local_thickness(mask, tuple(strides * spacing), _SIZES)[mask], mask is coarse
