"""What one run learned, so that the tiles of a large volume can all use the same."""

from dataclasses import asdict, dataclass
from typing import Any

from napari_edgerefine.fitting.data.noise import NoiseLaw
from napari_edgerefine.fitting.data.nuisance import DetectorResponse
from napari_edgerefine.fitting.preparation import Instrument


@dataclass(frozen=True)
class Calibration:
    """All in the user's units. `values` are the phase values after refinement."""

    instrument: Instrument
    thresholds: tuple[float, ...]
    start_values: tuple[float, ...]
    values: tuple[float, ...]
    feature_sizes: tuple[float, ...]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Calibration":
        measured = stored["instrument"]
        instrument = Instrument(
            measured["noise"] and NoiseLaw(**measured["noise"]),
            DetectorResponse(**measured["response"]),
            measured["tv"],
        )
        names = ("thresholds", "start_values", "values", "feature_sizes")
        return cls(instrument, *(tuple(stored[name]) for name in names))
