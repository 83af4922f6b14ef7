"""The user's choice of phases, and what it comes to on a sample of the smooth field. No Qt."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.refinement.phases.levels import Levels, VolumeFractions, estimate_levels
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot

Mode: TypeAlias = Literal["learned", "fixed", "free"]

SAMPLE_SIZE = 2**18
#: Each plane of a lazy volume may cost a read from disk or from the network.
LAZY_PLANES = 8


@dataclass(frozen=True)
class Phases:
    """Only what the user gave. All else is left for the run to estimate on the whole field."""

    values: tuple[float | None, ...] = (None, None)
    modes: tuple[Mode, ...] = ("learned", "learned")
    threshold: Any = "auto"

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
        return cls(values, tuple(modes), threshold)

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def levels(self) -> int | tuple[float | None, ...]:
        return self.count if all(value is None for value in self.values) else self.values

    def estimate(self, sample: Array) -> Levels:
        return estimate_levels(sample, self.levels, self.threshold)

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

    def applied_to(self, method: Any) -> Any:
        """The method with those of the fixed and free phases that it supports."""
        chosen = {name: found for name, found in self.by_mode().items() if hasattr(method, name)}
        return replace(method, **chosen)


def replaced(entries: tuple[Any, ...], index: int, entry: Any) -> tuple[Any, ...]:
    return (*entries[:index], entry, *entries[index + 1 :])


def between_neighbours(positions: tuple[float, ...], index: int, position: float) -> float:
    """A dragged position, stopped just short of its neighbours so that their order holds."""
    padded = (-math.inf, *positions, math.inf)
    gap = 1e-3 * (positions[-1] - positions[0])
    return min(max(position, padded[index] + gap), padded[index + 2] - gap)


def thresholds_for_volumes(
    sample: Array, percents: tuple[float, ...], count: int
) -> tuple[float, ...]:
    """The thresholds that give phases 1 and up these shares of the volume."""
    if len(percents) != count - 1 or min(percents) <= 0 or sum(percents) >= 100:
        raise InputError(
            f"Type {count - 1} percentage(s), one for each phase above 0, that add up to under 100."
        )
    shares = VolumeFractions([percent / 100 for percent in (100 - sum(percents), *percents)])
    return estimate_levels(sample, count, shares).thresholds


def sample_steps(smooth: Snapshot) -> Job[Array]:
    """Evenly spread values of a field, few enough for estimates to follow a drag."""
    field = smooth.view()
    strides = [math.ceil((field.size / SAMPLE_SIZE) ** (1 / field.ndim))] * field.ndim
    if smooth.in_memory or field.ndim < 3:
        planes = [field[:: strides[0]]]
    else:
        step = math.ceil(len(field) / LAZY_PLANES)
        planes = [field[index : index + 1] for index in range(step // 2, len(field), step)]
    parts = []
    for done, plane in enumerate(planes):
        yield Progress("reading the histogram", done / len(planes))
        parts.append(np.asarray(plane[(..., *(slice(None, None, s) for s in strides[1:]))]).ravel())
    sample = np.concatenate(parts).astype(float)
    if not np.isfinite(sample).all():
        raise InputError(
            f"The smooth layer {smooth.name!r} holds NaN or infinite values. Replace them."
        )
    return sample
