"""The settings from which docks, the command line and saved runs build an operator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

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
class Conversion:
    """Stored data as the operator predicts them, in an array of which regions can be read.

    `mask` and `noise` carry an array that goes with the stored data over in the same way.
    """

    data: Any
    mask: Callable[[Any], Any]
    noise: Callable[[Any], Any]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Preset:
    """The phases that suit a physics, as a starting point."""

    levels: int | Literal["auto"] | tuple[float | None, ...] = 2
    free_phases: tuple[int, ...] = ()


@dataclass(frozen=True)
class Physics(Options, ABC):
    """One kind of instrument. Its `option` fields become its form, and all have defaults."""

    key: ClassVar[str]
    title: ClassVar[str]
    attachments: ClassVar[tuple[Attachment, ...]] = ()
    #: True where the data lie on the field's own grid, as a blurred image does.
    data_on_grid: ClassVar[bool] = False
    #: How a viewer should lay the data out.
    data_kind: ClassVar[Literal["field", "projections", "signals"]] = "signals"

    @abstractmethod
    def build(self, setting: Setting) -> Operator:
        """The operator; raises `InputError` where the form and the arrays do not agree."""

    def field_shape(self, data_shape: Shape) -> Shape | None:
        """The shape of the field while none is given, where the data's shape alone tells it."""
        return data_shape if self.data_on_grid else None

    def settled(self, setting: Setting) -> tuple[Self, tuple[str, ...]]:
        """This form with all that `build` would estimate filled in, and sentences on that.

        `setting.data` may be lazy and larger than memory, so read a small part of it only.
        """
        return self, ()

    def conversion(self, setting: Setting) -> Conversion | None:
        """None where the operator predicts the data as they are stored."""
        return None

    def converted_shape(self, data_shape: Shape) -> Shape:
        return data_shape

    def preset(self) -> Preset:
        return Preset()
