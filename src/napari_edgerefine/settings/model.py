"""Every choice of a run, and the problem that those choices make of data."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
import pydantic
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator

from napari_edgerefine.arrays import voxel_spacing
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators import registry
from napari_edgerefine.operators.base import Operator
from napari_edgerefine.operators.identity import IdentityPhysics
from napari_edgerefine.operators.physics import Physics, Setting
from napari_edgerefine.operators.xray.sinograms import air_support
from napari_edgerefine.problem import NoiseModel, Problem, ResponseChoice
from napari_edgerefine.reconstruction.starts import Start
from napari_edgerefine.refinement.methods.base import Method
from napari_edgerefine.refinement.methods.level_set.method import LevelSet
from napari_edgerefine.refinement.methods.registry import METHODS
from napari_edgerefine.refinement.phases.choice import Phases
from napari_edgerefine.refinement.phases.levels import MOST_PHASES, VolumeFractions
from napari_edgerefine.refinement.verdict.acceptance import Acceptance
from napari_edgerefine.settings.json_text import FORMAT, parse_json, require_format, to_json
from napari_edgerefine.settings.validation import (
    first_fault,
    one_of,
    options_from,
    plain_values,
    refuse_switches,
)

SettingT = TypeVar("SettingT", bound=Setting)


def _acceptance(value: Any) -> Acceptance:
    if isinstance(value, Mapping):
        return options_from(Acceptance, value)
    if not isinstance(value, Acceptance):
        raise InputError(f"{value!r} is not a set of acceptance settings.")
    return value


_AsPlain = PlainSerializer(plain_values)
_Positive = Annotated[float, Field(gt=0)]
_Weight = Annotated[float, Field(ge=0)]
_Rule = Literal["auto", "otsu", "midpoint", "mass"]
_Fractions = Annotated[
    VolumeFractions, AfterValidator(lambda given: VolumeFractions(given.fractions))
]


class Settings(pydantic.BaseModel):
    """Every choice of a run, without its arrays. Bad values raise `InputError`.

    The fields are the arguments of `Problem` and `refine` with the same names. `start` makes the
    smooth field where there is none, `air_support` keeps a projected object out of the space that
    rays found empty, `sample_outline` is `region="sample"`, and `spacing` with its `unit` replaces
    the one that comes with the data. `names` are what the phases are called, from the lowest up.
    """

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    physics: Annotated[Physics, one_of(registry.available, Physics), _AsPlain] = IdentityPhysics()
    method: Annotated[Method, one_of(METHODS.copy, Method), _AsPlain] = LevelSet()
    acceptance: Annotated[Acceptance, PlainValidator(_acceptance), _AsPlain] = Acceptance()
    levels: (
        Annotated[int, Field(ge=2, le=MOST_PHASES)] | tuple[float | None, ...] | Literal["auto"]
    ) = 2
    threshold: _Rule | float | tuple[float, ...] | _Fractions = "auto"
    names: tuple[str, ...] = ()
    background: int | None = None
    split: bool = False
    sample_outline: bool = False
    noise: _Positive | None = None
    noise_model: NoiseModel = "auto"
    response: ResponseChoice = "auto"
    bounds: tuple[float | None, float | None] | None = None
    tv: _Weight | None = None
    l1: _Weight = 0.0
    air_support: bool = False
    start: Start = "smooth"
    spacing: Annotated[tuple[_Positive, ...], Field(min_length=1, max_length=3)] | None = None
    unit: str | None = None
    device: str = "auto"

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise InputError(first_fault(error)) from None
        refuse_switches(values, self)

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**dict(self), **changes})

    @property
    def phases(self) -> Phases:
        """The levels, the threshold and the method's fixed and free phases, as one choice."""
        fixed, free = (getattr(self.method, f"{mode}_phases", ()) for mode in ("fixed", "free"))
        return Phases.of(self.levels, self.threshold, fixed, free)

    def with_phases(self, phases: Phases) -> Self:
        method = phases.applied_to(self.method)
        return self.replace(levels=phases.levels, threshold=phases.threshold, method=method)

    def with_method(self, method: Method) -> Self:
        """Another method for the same phases."""
        return self.replace(method=self.phases.applied_to(method))

    def changed(self, changes: Mapping[str, Any], *, preset: bool = False) -> Self:
        """With changes by dotted name. With `preset`, the physics suggests the phases."""
        kinds = {
            group: kind
            for group in ("physics", "method")
            if (kind := changes.get(f"{group}.kind")) not in (None, getattr(self, group).key)
        }
        # A new kind of physics or method starts from its own defaults, and keeps the phases.
        base = self.replace(**kinds)
        if "method" in kinds:
            base = self.with_method(base.method).replace(physics=base.physics)
        result = base._with_values(changes)
        if not preset or "levels" in changes:
            return result
        return result.with_phases(Phases.suggested(result.physics.preset()))._with_values(changes)

    def _with_values(self, changes: Mapping[str, Any]) -> Self:
        values = self.to_dict()
        for name, value in changes.items():
            group, dot, option = name.partition(".")
            if not dot:
                values[name] = value
            elif isinstance(values.get(group), dict):
                values[group][option] = value
            else:
                raise InputError(
                    f"There is no setting {name!r}. Groups: physics, method, acceptance."
                )
        return self.from_dict(values)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **self.model_dump(mode="json")}

    def to_json(self) -> str:
        return to_json(self.to_dict())

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        require_format(values)
        return cls(**{name: value for name, value in values.items() if name != "format"})

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.from_dict(parse_json(text))

    def problem(
        self,
        setting: Setting,
        mask: ArrayLike | None = None,
        support: ArrayLike | None = None,
        *,
        noise: ArrayLike | None = None,
        notes: Sequence[str] = (),
    ) -> Problem:
        """These settings applied to data. `noise` per entry replaces the scalar setting."""
        setting = self.calibrated(setting)
        physics, found = self.physics.settled(setting)
        operator = physics.build(setting)
        if (conversion := physics.conversion(setting)) is not None:
            setting = dataclasses.replace(setting, data=conversion.data[()])
            mask = None if mask is None else conversion.mask(np.asarray(mask) != 0)[()]
            noise = None if noise is None else conversion.noise(np.asarray(noise))[()]
            found = (*conversion.notes, *found)
        return self.problem_with(operator, setting, mask, support, noise, (*notes, *found))

    def calibrated(self, setting: SettingT) -> SettingT:
        """The setting with this voxel size and unit, where these settings have them."""
        if self.spacing is None:
            return dataclasses.replace(setting, unit=setting.unit or self.unit)
        ndim = len(setting.shape or setting.data.shape) if len(self.spacing) == 1 else None
        spacing = voxel_spacing(self.spacing, ndim or len(self.spacing))
        return dataclasses.replace(setting, spacing=spacing, unit=self.unit)

    def problem_with(
        self,
        operator: Operator,
        setting: Setting,
        mask: ArrayLike | None,
        support: ArrayLike | None,
        noise: ArrayLike | None,
        notes: Sequence[str],
    ) -> Problem:
        """`problem` under an operator that is built already."""
        problem = Problem(
            setting.data,
            operator,
            self.noise if noise is None else noise,
            mask,
            self.bounds,
            _spacing(operator, setting),
            unit=setting.unit,
            support=support,
            tv=self.tv,
            l1=self.l1,
            response=self.response,
            noise_model=self.noise_model,
            notes=notes,
        )
        return _outside_air(problem) if self.air_support else problem


def _spacing(operator: Operator, setting: Setting) -> tuple[float, ...] | None:
    """A scan fixes the size of a pixel, and leaves the distance between its slices open."""
    given, fixed = setting.spacing, operator.spacing
    return (
        given if fixed is None or (given and np.allclose(given[-2:], fixed[-2:], atol=0)) else fixed
    )


def _outside_air(problem: Problem) -> Problem:
    support = air_support(problem.data, problem.operator, problem.mask)
    return problem.replace(
        support=support if problem.support is None else support & problem.support
    )
