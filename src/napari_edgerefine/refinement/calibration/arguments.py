"""The arguments of a run, as the calibration fills them in."""

from __future__ import annotations

from dataclasses import dataclass, replace

from napari_edgerefine.arrays import Array
from napari_edgerefine.fitting.data.noise_law import NoiseLaw
from napari_edgerefine.problem import Problem
from napari_edgerefine.refinement.calibration.record import Calibration
from napari_edgerefine.refinement.calibration.setup import Setup, set_up
from napari_edgerefine.refinement.methods.base import Method
from napari_edgerefine.refinement.phases.levels import (
    Levels,
    LevelsChoice,
    ThresholdChoice,
)
from napari_edgerefine.refinement.verdict.acceptance import Acceptance


@dataclass(frozen=True)
class Arguments:
    """What a setup is made from."""

    problem: Problem
    smooth: Array
    method: Method
    levels: LevelsChoice | Levels
    threshold: ThresholdChoice
    device: str
    acceptance: Acceptance
    known: Calibration | None
    saturated: Array | None = None
    region: Array | None = None
    #: From the user's labels; see `Task.drawn`.
    drawn: Array | None = None
    #: The noise, where it is known better than the data alone show it.
    law: NoiseLaw | None = None

    def set_up(self) -> Setup:
        arguments = {name: value for name, value in vars(self).items() if name != "region"}
        return replace(set_up(**arguments), region=self.region)

    def blurred_by(self, widths: tuple[float, ...]) -> Arguments:
        operator = self.problem.operator.with_parameters({"sigma": widths})
        if operator is self.problem.operator:
            return self
        return replace(self, problem=self.problem.replace(operator=operator))

    @property
    def counts_phases(self) -> bool:
        """Whether their number is left open."""
        return isinstance(self.levels, str) and self.known is None
