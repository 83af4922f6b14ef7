"""A measurement, the physics that produced it, and what is known about the field."""

import math
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Bounds, Shape, finite_array, real_array, voxel_spacing
from napari_edgerefine.errors import InputError
from napari_edgerefine.memory import BYTES_PER_ENTRY, require_memory
from napari_edgerefine.operators.base import Operator
from napari_edgerefine.operators.identity import Identity

NoiseModel: TypeAlias = Literal["auto", "gaussian", "photon"]
ResponseChoice: TypeAlias = Literal["auto", "none", "linear", "hardening"]


class Problem:
    """Everything that a refinement is checked against. It keeps its own copy of each array.

    Parameters
    ----------
    data
        The measurement. NaN and infinite entries are masked and counted.
    operator
        The physics. Without one the data are the image itself, and no physics is checked.
    noise
        The standard deviation, as a scalar or per entry. Estimated from the data if not given.
    mask
        True where an entry was measured.
    bounds
        Lower and upper limit of the field; None for no limit. The default is what the physics
        allows: attenuation is never negative, nor is the source of a non-negative blurred image.
    spacing, unit
        The voxel size per axis and the name of its unit.
    support
        True where the object may be; elsewhere the field takes its lowest phase.
    tv, l1
        Weights of `Σ|∇x|` and `Σ|x|` against `½ Σ ((prediction − data) / noise)²`, with the
        gradient taken per smallest voxel side. `tv` follows from the problem if not given.
    response
        The detector response to fit: "none", "linear" (offset and gain), "hardening" (a square
        term too), or "auto" for the simplest one that the data call for.
    noise_model
        How noise is estimated: constant ("gaussian"), growing with the signal ("photon"), or
        "auto".
    notes
        Sentences for the report on how the data were prepared.
    """

    def __init__(
        self,
        data: ArrayLike,
        operator: Operator | None = None,
        noise: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        bounds: Bounds | None = None,
        spacing: float | Sequence[float] | None = None,
        *,
        unit: str | None = None,
        support: ArrayLike | None = None,
        tv: float | None = None,
        l1: float = 0.0,
        response: ResponseChoice = "auto",
        noise_model: NoiseModel = "auto",
        notes: Sequence[str] = (),
    ) -> None:
        # A lazy or broadcast array is refused before the copy that would exhaust the memory.
        require_memory(BYTES_PER_ENTRY * math.prod(getattr(data, "shape", ())))
        self.data = real_array(data, "measurement")
        self.operator = _matching_operator(operator, self.data.shape)
        self.notes = tuple(notes)
        if isinstance(data, np.ma.MaskedArray):
            self.data[np.ma.getmaskarray(data)] = np.nan
        self.mask = None if mask is None else _flags(mask, self.data.shape, "mask")
        #: The arguments whose attributes of the same name may hold derived values instead.
        self._given: dict[str, Any] = {"mask": self.mask, "notes": self.notes}
        self._mask_invalid_entries()
        self.noise = None if noise is None else _noise(noise, self.data.shape, self.mask)
        #: True where the field is bounded from below only because its image is non-negative.
        self.assumes_light = bounds is None and _is_light(self.operator, self.data, self.mask)
        natural = (
            (self.operator.dark_level, None) if self.assumes_light else self.operator.natural_bounds
        )
        self.bounds = _bounds(natural if bounds is None else bounds)
        self.spacing = voxel_spacing(
            self.operator.spacing if spacing is None else spacing, len(self.shape)
        )
        self._given["bounds"] = None if bounds is None else self.bounds
        self._given["spacing"] = None if spacing is None else self.spacing
        self.unit = unit
        self.support = None if support is None else _flags(support, self.shape, "support")
        self.tv = None if tv is None else _weight(tv, "tv")
        self.l1 = _weight(l1, "l1")
        self.response: ResponseChoice = _choice(response, ResponseChoice, "response")
        self.noise_model: NoiseModel = _choice(noise_model, NoiseModel, "noise_model")

    @property
    def shape(self) -> Shape:
        """The shape of the field."""
        return self.operator.shape

    def replace(self, **changes: Any) -> "Problem":
        """A problem with some constructor arguments changed, and all else derived anew."""
        arguments = {**vars(self), **self._given, **changes}
        del arguments["_given"], arguments["assumes_light"]
        changed = Problem(**arguments)
        if "data" not in changes:  # Nothing writes to them, so one copy serves both.
            changed.data = self.data
        if self._given["bounds"] is not None and "bounds" not in changes:
            changed.assumes_light = self.assumes_light
        return changed

    def part(self, **changes: Any) -> "Problem":
        """`replace` for a crop or a coarser copy, which keeps what was derived from the whole."""
        part = self.replace(**{name: getattr(self, name) for name in self._given} | changes)
        part.assumes_light = self.assumes_light
        return part

    def cropped(self, region: tuple[slice, ...]) -> "Problem":
        """The problem of a part of the field. Only axes with local physics can be cut."""
        operator, entries = self.operator.cropped(region)
        return self.part(
            data=self.data[entries],
            operator=operator,
            noise=self.noise[entries] if isinstance(self.noise, np.ndarray) else self.noise,
            mask=None if self.mask is None else self.mask[entries],
            support=None if self.support is None else self.support[region],
        )

    def checked_field(self, values: ArrayLike, name: str) -> Array:
        """A private copy of a field, which must be finite and lie on this problem's grid."""
        field = finite_array(values, name)
        if field.shape != self.shape:
            raise InputError(
                f"The {name} has shape {field.shape}, but the operator works on {self.shape}. "
                "Pick the matching layer, or build the operator for this shape."
            )
        return field

    def _mask_invalid_entries(self) -> None:
        finite = np.isfinite(self.data)
        if finite.all():
            return
        measured = np.ones_like(finite) if self.mask is None else self.mask
        if invalid := int(np.count_nonzero(measured & ~finite)):
            self.notes += (f"{invalid} NaN or infinite entries of the data were masked.",)
        self.mask = measured & finite
        if not self.mask.any():
            raise InputError("Every measured entry of the data is NaN or infinite.")


def _matching_operator(operator: object, found: Shape) -> Operator:
    if operator is None:
        return Identity(found)
    if not isinstance(operator, Operator):
        raise InputError(
            f"The operator is a {type(operator).__name__}. Use one from `operators`, or wrap your "
            "function in `operators.Function(shape, fn)`."
        )
    if operator.data_shape != found:
        raise InputError(
            f"The data have shape {found}, but the operator predicts {operator.data_shape}. "
            f"{operator.shape_advice(found)}".strip()
        )
    return operator


def _is_light(operator: Operator, data: Array, mask: Array | None) -> bool:
    """Whether the data are a blurred image that dips below zero by no more than noise would."""
    if not (operator.nonnegative and operator.response == "linear"):
        return False
    measured = data if mask is None else data[mask]
    return bool(-measured.clip(max=0).mean() <= 0.04 * measured.max())


def _broadcast(values: Array, shape: Shape, name: str) -> Array:
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise InputError(
            f"The {name} has shape {values.shape}, which does not broadcast to {shape}."
        ) from None


def _flags(values: ArrayLike, shape: Shape, name: str) -> Array:
    flags: Array = _broadcast(finite_array(values, name), shape, name) != 0
    if not flags.any():
        raise InputError(f"The {name} is False everywhere. Mark the entries to keep with True.")
    return flags


def _noise(values: ArrayLike, shape: Shape, mask: Array | None) -> float | Array:
    noise = real_array(values, "noise")
    usable = _broadcast(np.isfinite(noise) & (noise > 0), shape, "noise")
    if not (usable if mask is None else usable[mask]).all():
        raise InputError(
            "The noise must be positive and finite on every measured entry. "
            "Mask the others, or leave the noise out to have it estimated."
        )
    return float(noise.item()) if noise.size == 1 else np.broadcast_to(noise, shape)


def _bounds(bounds: Bounds) -> Bounds:
    if np.asarray(bounds, object).shape != (2,):
        raise InputError(f"The bounds are {bounds!r}; give (lower, upper), with None for no limit.")
    low = -math.inf if bounds[0] is None else float(bounds[0])
    high = math.inf if bounds[1] is None else float(bounds[1])
    if not low < high:
        raise InputError(f"The bounds are {bounds!r}; the lower must lie below the upper.")
    return (low if math.isfinite(low) else None, high if math.isfinite(high) else None)


def _weight(value: float, name: str) -> float:
    if not (math.isfinite(value) and value >= 0):
        raise InputError(f"The {name} weight is {value}; give a finite number, zero or above.")
    return float(value)


def _choice(value: Any, choices: Any, name: str) -> Any:
    if value not in get_args(choices):
        raise InputError(f"The {name} is {value!r}; choose one of {get_args(choices)}.")
    return value
