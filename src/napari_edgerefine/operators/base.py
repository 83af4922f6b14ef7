"""The protocol that every physics follows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Bounds, Shape, finite_array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError

Pullback: TypeAlias = Callable[["torch.Tensor"], "torch.Tensor"]
Parameters: TypeAlias = dict[str, tuple[float, ...]]
Response: TypeAlias = Literal["none", "linear", "hardening"]


@dataclass(frozen=True)
class Effort:
    """How hard the priors must work to fill in what the data leave open."""

    #: Multiplies the steps of a fit from scratch.
    steps: float = 1.0
    #: Multiplies them again on each coarser grid.
    patience: float = 1.3
    #: The pull to the phase values in the level set's start, over that of total variation.
    wells: float = 0.25
    #: True where so many directions are unseen that the start has to be annealed.
    anneals: bool = False
    #: The share of the usual steps on the finest grid, if the features are large.
    finish: float = 1.0


class Operator(ABC):
    """Maps a field of `shape` to data of `data_shape`.

    Tensors are float32 on any device. Arguments are never changed, and results are fresh tensors
    that the caller may overwrite.
    """

    shape: Shape
    data_shape: Shape
    name: str = "custom physics"
    #: The voxel size, where the geometry fixes it.
    spacing: tuple[float, ...] | None = None
    #: What the physics allows the field to be, for problems that give no bounds.
    natural_bounds: Bounds = (None, None)
    #: What an image reads without light. It bounds the field from below, and where it is set the
    #: background, not zero, lies beyond dark faces.
    dark_level: float = 0.0
    #: The richest detector response worth trying: offset and gain, or beam hardening too.
    response: Response = "none"
    #: True for a linear map without negative entries, whose row sums then bound its norm.
    nonnegative: bool = False
    #: True where the data's first axis counts views that the same detector pixels took.
    has_views: bool = False
    #: Sentences for the report on what was done to the user's input.
    notes: tuple[str, ...] = ()
    #: False where the data are the field itself, so that a verdict checks no physics.
    checks_physics: bool = True
    #: A uniform field to start a reconstruction from.
    background: float = 0.0

    @abstractmethod
    def forward(self, field: torch.Tensor) -> torch.Tensor:
        """The data that `field` predicts."""

    def linearise(self, field: torch.Tensor) -> tuple[torch.Tensor, Pullback]:
        """The prediction, and the transposed Jacobian at `field` as a function."""
        with torch.enable_grad():
            leaf = field.detach().requires_grad_()
            predicted = self.forward(leaf)

        def pullback(weights: torch.Tensor) -> torch.Tensor:
            (gradient,) = torch.autograd.grad(predicted, leaf, weights, retain_graph=True)
            return gradient.clone()

        return predicted.detach().clone(), pullback

    def held_out(self) -> Array:
        """True on the entries to hide in the held-out check; broadcasts to `data_shape`.

        Choose entries that their neighbours do not give away. The default is a fixed tenth.
        """
        return np.random.default_rng(0).random(self.data_shape) < 0.1

    def coarsened(self, factors: Shape) -> Coarse | None:
        """The same physics on a coarser grid, or None where there is no cheaper form.

        Coarse voxel `i` covers fine voxels `i * f` to `(i + 1) * f - 1`, so the coarse shape is
        `ceil(shape / factors)`.
        """
        return None

    def parameters(self) -> Parameters:
        """The values, by name, that a calibration may fit."""
        return {}

    def with_parameters(self, values: Parameters) -> Operator:
        """The same physics with other values for some of its `parameters`."""
        return self

    def point_spread(self) -> PointSpread | None:
        """What is known of the blur, where the data are an image of the field."""
        return None

    def preconditioner(self, device: torch.device) -> Pullback | None:
        """A symmetric, positive filter on the data that evens out how well all scales are seen."""
        return None

    def shows_background(self, data: Array, mask: Array | None) -> bool:
        """Whether some of the data see no object, so that an offset in them can be told."""
        return True

    def has_symmetric_mean(self) -> bool:
        """Whether the mean over the views of any object is symmetric along the detector."""
        return False

    def grid_error(self) -> float:
        """The scatter in the data that voxels cannot avoid, for an object of unit contrast."""
        return 0.0

    def directions_seen(self) -> float:
        """The share of all directions in which an edge can leave a trace in the data."""
        return 1.0

    def effort(self) -> Effort:
        return Effort()

    def margin(self) -> tuple[int | None, ...]:
        """Per axis, how many voxels away a voxel is still felt; None where that is unlimited."""
        return (None,) * len(self.shape)

    def cropped(self, region: tuple[slice, ...]) -> tuple[Operator, tuple[slice, ...]]:
        """The physics of a region and the data it predicts. Only axes with a margin can be cut."""
        raise InputError(f"The physics ({self.name}) is not local, so it cannot be cut into parts.")

    def own_entries(self, region: tuple[slice, ...]) -> tuple[slice, ...]:
        """The data that count for a region, so that regions which fill the field share them out."""
        return self.cropped(region)[1]

    def working_bytes(self) -> int:
        """Memory that this operator needs beyond a few copies of the field and the data."""
        return 0

    def shape_advice(self, found: Shape) -> str:
        """A sentence on why data of shape `found` do not fit, if the cause can be told."""
        return ""

    def __call__(self, field: ArrayLike) -> Array:
        """The data that a NumPy field predicts."""
        values = finite_array(field, "field")
        if values.shape != self.shape:
            raise InputError(
                f"The field has shape {values.shape}; the operator needs {self.shape}."
            )
        with torch.no_grad():
            return self.forward(torch.from_numpy(values).float()).cpu().numpy()


class LinearOperator(Operator):
    """An operator with an explicit adjoint, which spares the descent automatic differentiation."""

    @abstractmethod
    def adjoint(self, data: torch.Tensor) -> torch.Tensor:
        """The transpose of `forward`."""

    def linearise(self, field: torch.Tensor) -> tuple[torch.Tensor, Pullback]:
        return self.forward(field), self.adjoint

    def normal(self, field: torch.Tensor) -> torch.Tensor:
        """`adjoint(forward(field))`, for operators that have a faster way to it."""
        return self.adjoint(self.forward(field))


@dataclass(frozen=True)
class PointSpread:
    """`psf` is None for a Gaussian, and `widths` (σ in voxels) None while they are to be fitted.

    A blur `darkens` the image's border if all beyond it is dark. Under a `hazy` one, no grey
    value of the image tells a phase.
    """

    psf: Array | None
    widths: tuple[float, ...] | None
    darkens: bool
    hazy: bool


@dataclass(frozen=True)
class Coarse:
    """A coarse operator. It predicts the fine data averaged over blocks of `data_factors`.

    Its data shape is `data_shape // data_factors`: incomplete blocks at the far ends are dropped.
    """

    operator: Operator
    data_factors: Shape
