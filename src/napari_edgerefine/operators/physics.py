"""The settings from which docks, the command line and saved runs build an operator."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.operators.base import Operator
from napari_edgerefine.options import Options


@dataclass(frozen=True)
class Attachment:
    """An array that a physics takes besides the data, such as a PSF or sensor positions.

    Points are rows of physical coordinates in the field's axis order, with the centre of the first
    voxel at zero. Values are one number per row.
    """

    key: str
    label: str
    kind: Literal["image", "points", "values"]
    help: str


@dataclass(frozen=True)
class Setting:
    """What a physics is applied to. `shape` is None until there is a field."""

    data: Array
    shape: Shape | None = None
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    attachments: Mapping[str, Array] = field(default_factory=dict)
    attachment_spacings: Mapping[str, tuple[float, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Preset:
    """The phases that suit a physics, as a starting point."""

    levels: int | tuple[float | None, ...] = 2
    free_phases: tuple[int, ...] = ()


@dataclass(frozen=True)
class Physics(Options, ABC):
    """One kind of instrument. Its `option` fields become its form, and all have defaults."""

    key: ClassVar[str]
    title: ClassVar[str]
    attachments: ClassVar[tuple[Attachment, ...]] = ()
    #: True where the data lie on the field's own grid, as a blurred image does.
    data_on_grid: ClassVar[bool] = False

    @abstractmethod
    def build(self, setting: Setting) -> Operator:
        """The operator; raises `InputError` where the form and the arrays do not agree."""

    def preset(self) -> Preset:
        return Preset()
