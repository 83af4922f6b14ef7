"""One repair under review: which of its changes the user has taken."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from psygnal import Signal

from napari_edgerefine.arrays import Array
from napari_edgerefine.topology.proposals import DEFAULT_CONFIDENCE, Proposal
from napari_edgerefine.topology.segmentations import Form
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.topology.class_axes import without_axis


@dataclass(frozen=True, eq=False)
class Subject:
    """What was repaired. `placement` is that of the input, with any class axis."""

    name: str
    placement: Placement
    layer: Any
    unit: str | None
    #: Whether these are the phases of a refinement, and `layer` the image that they lie on.
    refined: bool = False
    #: What the results need in their metadata to keep the input's voxel size and space.
    metadata: Mapping[str, Any] = field(default_factory=dict)


class Review:
    """The slider decides each change that the user has not ticked or unticked by hand."""

    #: The accepted changes are others now.
    changed = Signal()
    #: The user wants to see the change with this number.
    visited = Signal(int)

    def __init__(self, proposal: Proposal, subject: Subject) -> None:
        self.proposal, self.subject = proposal, subject
        self.confidence = DEFAULT_CONFIDENCE
        self.decided: dict[int, bool] = {}
        self.accepted: Array = proposal.above(self.confidence)

    @property
    def field(self) -> Placement:
        """The placement of arrays without the class axis."""
        axis, placement = self.proposal.given.class_axis, self.subject.placement
        return placement if axis is None else without_axis(placement, placement.kept[axis])

    @property
    def mask_placement(self) -> Placement:
        """Maps that overlap keep their class axis as a mask."""
        overlapping = self.proposal.given.form is Form.OVERLAPPING
        return self.subject.placement if overlapping else self.field

    def set_confidence(self, confidence: float) -> None:
        self.confidence = confidence
        self._update()

    def decide(self, number: int, accepted: bool) -> None:
        self.decided[number] = accepted
        self._update()

    def forget_decisions(self) -> None:
        self.decided = {}
        self._update()

    def summary(self) -> str:
        changes, name = self.proposal.changes, self.subject.name
        made = [change for change, taken in zip(changes, self.accepted, strict=True) if taken]
        joins, left = sum(change.kind.adds for change in made), len(changes) - len(made)
        if made:
            sentences = [f"Repaired {name}. Joins: {joins}. Removals: {len(made) - joins}."]
        else:
            sentences = [f"{name} is unchanged."]
        if left:
            sentences.append(f"Offered but not made: {left}.")
        return " ".join([*sentences, *self.proposal.notes])

    @property
    def has_ids(self) -> bool:
        return self.proposal.given.form in (Form.LABELS, Form.SOFTMAX)

    def _update(self) -> None:
        accepted = self.proposal.above(self.confidence)
        accepted[list(self.decided)] = list(self.decided.values())
        if not np.array_equal(accepted, self.accepted):
            self.accepted = accepted
            self.changed.emit()
