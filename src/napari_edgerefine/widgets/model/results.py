"""What the last job produced, and how the user wants to look at it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from psygnal import Signal

from napari_edgerefine import units
from napari_edgerefine.arrays import Array
from napari_edgerefine.numerals import listed
from napari_edgerefine.pipeline import Run
from napari_edgerefine.refinement.report.diagnosis import Remedy
from napari_edgerefine.refinement.report.report import Report
from napari_edgerefine.widgets.model.layers.file_voxels import FILE_VOXEL
from napari_edgerefine.widgets.model.layers.outputs import REFINED_FROM, short_name
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.layers.snapshots import OWN_SCALE, Snapshot

if TYPE_CHECKING:
    from napari_edgerefine.tiling.run import TiledRun

Aid: TypeAlias = Literal["candidate", "misfit", "difference", "profile", "surface"]
#: The title of the labels that a refusal leaves.
START = "NOT REFINED"


@dataclass(frozen=True, eq=False)
class Origin:
    """The image that a result is drawn on. Its layer may have left the viewer since."""

    name: str
    placement: Placement
    layer: Any
    spacing: tuple[float, ...]
    unit: str | None
    #: See `Snapshot.marks`.
    marks: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, image: Snapshot, layer: Any) -> Origin:
        return cls(image.name, image.placement, layer, image.spacing, image.unit, image.marks)

    @property
    def metadata(self) -> dict[str, Any]:
        """For the layers of a result."""
        return {REFINED_FROM: self.name, **self.marks}

    def measured_in(self, spacing: tuple[float, ...], unit: str | None) -> Origin:
        """The same place, for a result that was computed with this voxel size."""
        same_size = np.allclose(spacing, self.spacing, rtol=1e-6, atol=0)
        if same_size and units.symbol(unit) == units.symbol(self.unit):
            return self
        placement = self.placement.calibrated(spacing, unit)
        marks = {key: mark for key, mark in self.marks.items() if key != FILE_VOXEL}
        return Origin(self.name, placement, self.layer, spacing, unit, marks | {OWN_SCALE: True})


@dataclass(frozen=True, eq=False)
class Result:
    origin: Origin
    html: str
    #: Images by their titles, in the order in which they stand beside the origin.
    fields: Mapping[str, Array]
    #: A whole run's objects, and else the phases.
    labels: Array | None = None
    accepted: bool = True
    run: Run | None = None
    #: Where the result is stored. Only another result from there takes its layers' place.
    folder: str = ""
    #: The thresholded start, which stands in for refused labels.
    start_labels: Array | None = None
    misfit: Array | None = None
    remedy: Remedy | None = None
    tiled: TiledRun | None = None

    @classmethod
    def of_run(cls, run: Run, origin: Origin) -> Result:
        outcome, origin = run.outcome, origin.measured_in(run.spacing, run.unit)
        fields = {"refined" if outcome.accepted else "candidate": outcome.candidate}
        result = cls(
            origin, outcome.report.to_html(), fields, outcome.objects, outcome.accepted, run
        )
        return result.judged(outcome.report, outcome.start_labels, outcome.misfit)

    def judged(self, report: Report, start_labels: Array | None, misfit: Array | None) -> Result:
        start = None if report.accepted else start_labels
        return replace(self, start_labels=start, misfit=misfit, remedy=report.remedy)

    @property
    def findings(self) -> str:
        """What the run chose for itself: the number of phases, and a Gaussian blur's widths."""
        if self.run is None:
            return ""
        run, report = self.run, self.run.outcome.report
        text = f" {len(report.phase_values)} phases"
        if (voxels := report.context.calibration.parameters.get("sigma")) is not None:
            widths = listed(np.multiply(voxels, run.spacing), 3)
            axes = ", ".join("zyx"[-len(run.spacing) :])
            text += f"; blur σ ({axes}) = {widths} {units.symbol(run.unit) or 'px'}"
        return f"{text}."

    def layer_name(self, title: str) -> str:
        mark = "" if self.accepted or title in (START, "misfit") else "REFUSED "
        return short_name(f"{mark}{title}", self.origin.name)


class Results:
    #: A result has come or gone, or a run has begun or been given up.
    changed = Signal()
    aids_changed = Signal()
    #: The running job's field.
    progressed = Signal(object)
    #: The running job's fraction done and its χ.
    fitted = Signal(float, float)

    def __init__(self) -> None:
        self.last: Result | None = None
        #: Where the run under way will lie.
        self.awaited: Origin | None = None
        self.aids: frozenset[Aid] = frozenset()

    @property
    def shown(self) -> Result | None:
        """None during a run, when the last verdict could be mistaken for the coming one."""
        return self.last if self.awaited is None else None

    @property
    def run(self) -> Run | None:
        return None if self.last is None else self.last.run

    def show(self, result: Result | None) -> None:
        self.last, self.awaited, self.aids = result, None, frozenset()
        self.changed.emit()

    def await_run(self, origin: Origin) -> None:
        self.awaited, self.aids = origin, frozenset()
        self.changed.emit()

    def abandon_run(self) -> None:
        """After a run that gave no result, bring back the one before it."""
        if self.awaited is not None:
            self.show(self.last)

    def set_aid(self, aid: Aid, wanted: bool) -> None:
        if wanted != (aid in self.aids):
            self.aids ^= {aid}
            self.aids_changed.emit()
