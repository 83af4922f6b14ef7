"""A simulated measurement, with its truth and the settings that suit it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from napari_edgerefine.arrays import Array
from napari_edgerefine.operators.physics import Physics, Setting
from napari_edgerefine.problem import Problem


@dataclass(frozen=True, eq=False)
class Sample:
    """`noise` is the true standard deviation, which `problem()` leaves to be estimated."""

    title: str
    data: Array
    truth: Array
    physics: Physics
    attachments: Mapping[str, Array] = field(default_factory=dict)
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    levels: int | Literal["auto"] | tuple[float | None, ...] = 2
    free_phases: tuple[int, ...] = ()
    data_axes: tuple[str, ...] = ()
    noise: float | None = None
    #: Only an image: it is opened without a start or a truth.
    bare: bool = False

    def setting(self) -> Setting:
        return Setting(self.data, self.truth.shape, self.spacing, self.unit, self.attachments)

    def problem(self) -> Problem:
        operator = self.physics.build(self.setting())
        return Problem(self.data, operator, spacing=self.spacing, unit=self.unit)

    @cached_property
    def smooth(self) -> Array:
        """A smooth start, reconstructed from the data on first use."""
        from napari_edgerefine.reconstruction.starts import reconstruct

        return reconstruct(self.problem())
