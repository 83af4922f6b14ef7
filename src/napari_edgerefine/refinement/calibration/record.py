"""What one run learned, so that the tiles of a large volume can all use the same."""

from dataclasses import dataclass, field

from napari_edgerefine.fitting.preparation import Instrument
from napari_edgerefine.imaging.appearance import Appearance
from napari_edgerefine.operators.base import Parameters
from napari_edgerefine.problem import Problem


@dataclass(frozen=True)
class Calibration:
    """All in the user's units. `values` are the phase values after refinement.

    `parameters` are those of the operator that the run used, whether given or fitted. An image
    whose phases are not uniform has an `appearance`, and such a scan is `varying`.
    """

    instrument: Instrument
    thresholds: tuple[float, ...]
    start_values: tuple[float, ...]
    values: tuple[float, ...]
    feature_sizes: tuple[float, ...]
    parameters: Parameters = field(default_factory=dict)
    appearance: Appearance | None = None
    varying: bool = False

    def applied_to(self, problem: Problem) -> Problem:
        operator = problem.operator.with_parameters(self.parameters)
        return problem if operator is problem.operator else problem.replace(operator=operator)
