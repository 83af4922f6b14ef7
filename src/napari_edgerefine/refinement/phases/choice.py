"""The user's choice of phases, which the dock, the command line and saved settings share."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias, TypeVar

from napari_edgerefine.arrays import Array
from napari_edgerefine.operators.physics import Preset
from napari_edgerefine.options import Options
from napari_edgerefine.refinement.phases.levels import Levels, estimate_levels

#: A phase's value is fitted, kept as it starts, or fitted for every voxel.
Mode: TypeAlias = Literal["learned", "fixed", "free"]
MethodT = TypeVar("MethodT", bound=Options)


@dataclass(frozen=True)
class Phases:
    """Only what the user gave. All else is left for the run to estimate on the whole field.

    `automatic` leaves their number open too; `values` and `modes` then stand for two.
    """

    values: tuple[float | None, ...] = (None, None)
    modes: tuple[Mode, ...] = ("learned", "learned")
    threshold: Any = "auto"
    automatic: bool = False

    @classmethod
    def of(
        cls,
        levels: int | Literal["auto"] | tuple[float | None, ...],
        threshold: Any = "auto",
        fixed: tuple[int, ...] = (),
        free: tuple[int, ...] = (),
    ) -> Self:
        values = (
            levels if isinstance(levels, tuple) else (None,) * (2 if levels == "auto" else levels)
        )
        if isinstance(threshold, float):
            threshold = (threshold,)
        modes: list[Mode] = [
            "free" if phase in free else "fixed" if phase in fixed else "learned"
            for phase in range(len(values))
        ]
        return cls(values, tuple(modes), threshold, automatic=levels == "auto")

    @classmethod
    def suggested(cls, preset: Preset) -> Self:
        """The phases that suit a physics."""
        return cls.of(preset.levels, free=preset.free_phases)

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def levels(self) -> int | Literal["auto"] | tuple[float | None, ...]:
        if any(value is not None for value in self.values):
            return self.values
        return "auto" if self.automatic else self.count

    def estimate(self, field: Array) -> Levels:
        return estimate_levels(field, self.levels, self.threshold)

    def laid_over(self, levels: Levels | None) -> Levels | None:
        """Earlier estimates with what is given now in their place, even where that does not fit."""
        if levels is None or len(levels.values) != self.count:
            return None
        pairs = zip(levels.values, self.values, strict=True)
        values = tuple(estimate if given is None else given for estimate, given in pairs)
        explicit = isinstance(self.threshold, tuple) and len(self.threshold) == self.count - 1
        return Levels(values, self.threshold if explicit else levels.thresholds)

    def with_value(self, phase: int, value: float | None) -> Self:
        return replace(self, values=replaced(self.values, phase, value))

    def with_mode(self, phase: int, mode: Mode) -> Self:
        return replace(self, modes=replaced(self.modes, phase, mode))

    def by_mode(self) -> dict[str, tuple[int, ...]]:
        """The fixed and the free phases, under the names that methods give them."""
        return {
            f"{wanted}_phases": tuple(i for i, mode in enumerate(self.modes) if mode == wanted)
            for wanted in ("fixed", "free")
        }

    def applied_to(self, method: MethodT) -> MethodT:
        """The method with those of the fixed and free phases that it supports."""
        chosen = {name: found for name, found in self.by_mode().items() if hasattr(method, name)}
        return replace(method, **chosen)


def replaced(entries: tuple[Any, ...], index: int, entry: Any) -> tuple[Any, ...]:
    return (*entries[:index], entry, *entries[index + 1 :])
