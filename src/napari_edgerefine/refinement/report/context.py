"""What a run was, as opposed to what it measured."""

import math
from dataclasses import dataclass, field
from typing import Any

from napari_edgerefine.measures.amounts import Doubt
from napari_edgerefine.refinement.calibration.record import Calibration
from napari_edgerefine.refinement.phases.names import phase_names
from napari_edgerefine.refinement.report.notes import Note, Topic
from napari_edgerefine.refinement.verdict.rules import Circumstances


@dataclass(frozen=True)
class Context:
    """`roles` says how each value was treated, and `options` holds all of the method's."""

    method: str
    physics: str
    checks_physics: bool
    spacing: tuple[float, ...]
    unit: str | None
    roles: tuple[str, ...]
    calibration: Calibration
    notes: tuple[Note, ...]
    split: bool = False
    #: Whether the region is the sample's own outline.
    outlined: bool = False
    doubt: Doubt | None = None
    #: Of given labels: the ids that were left as drawn, their share of the labelled volume, how
    #: far the others lie to one side of their objects, and whether they mark the lowest phase.
    unsupported: tuple[int, ...] | None = None
    left_as_drawn: float | None = None
    displacement: float = 0.0
    dark: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    #: Whether the data are views from several directions, and the share of those that they cover.
    scanned: bool = False
    directions: float = 1.0
    #: The grey levels that the start shows, where they were looked for.
    plateaus: tuple[float, ...] = ()
    #: What the user calls the phases.
    names: tuple[str, ...] = ()

    def has_note(self, topic: Topic) -> bool:
        return any(note.topic == topic for note in self.notes)

    @property
    def labelled(self) -> bool:
        return self.unsupported is not None

    @property
    def phase_names(self) -> tuple[str, ...]:
        return phase_names(self.names, len(self.roles), outlined=self.outlined, dark=self.dark)

    @property
    def blur(self) -> tuple[float, ...]:
        """The blur's σ per axis in voxels; empty for other physics."""
        return self.calibration.parameters.get("sigma", ())

    @property
    def circumstances(self) -> Circumstances:
        calibration = self.calibration
        scatter = 0.0 if self.doubt is None else self.doubt.scatter
        return Circumstances(
            calibration.values,
            calibration.instrument.noise is None,
            tuple(self.options.get("fixed_phases", ())),
            tuple(self.options.get("free_phases", ())),
            math.prod(self.blur) ** (1 / len(self.blur)) if self.blur else 0.0,
            bool(self.blur) and self.has_note("parameter"),
            calibration.appearance is not None,
            self.scanned,
            self.directions,
            self.left_as_drawn,
            self.plateaus,
            self.displacement,
            math.sqrt(scatter / (math.prod(self.spacing) * min(self.spacing))),
            len(self.spacing),
        )
