"""No physics: for users who have only an image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from napari_edgerefine.arrays import field_shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.operators.base import LinearOperator, Operator
from napari_edgerefine.operators.physics import Physics, Setting


class Identity(LinearOperator):
    """The data are the field."""

    name = "no physics"
    checks_physics = False
    nonnegative = True

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = self.data_shape = field_shape(shape)

    def forward(self, field: torch.Tensor) -> torch.Tensor:
        return field.clone()

    def adjoint(self, data: torch.Tensor) -> torch.Tensor:
        return data.clone()

    def margin(self) -> tuple[int | None, ...]:
        return (0,) * len(self.shape)

    def cropped(self, region: tuple[slice, ...]) -> tuple[Operator, tuple[slice, ...]]:
        sizes = [len(range(size)[cut]) for cut, size in zip(region, self.shape, strict=True)]
        return Identity(sizes), region


@dataclass(frozen=True)
class IdentityPhysics(Physics):
    key = "identity"
    title = "Image only (no physics)"
    data_on_grid = True
    data_kind = "field"

    def build(self, setting: Setting) -> Operator:
        return Identity(setting.data.shape)
