"""Physics with so few independent data that its whole Jacobian costs no more than a gradient."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.operators.explicit import AdjointStateOperator

#: From flat voxel indices to the derivatives of the independent data, (voxels, independent).
Derivatives: TypeAlias = Callable[["torch.Tensor"], "torch.Tensor"]


@dataclass(frozen=True)
class Errors:
    """The deviation of each entry's own noise, and errors that entries share.

    `modes` is (count, *data_shape). Each is added to the data with a weight of unit variance.
    """

    deviation: Array
    modes: Array


class FactoredOperator(AdjointStateOperator):
    """Sees objects in a known `background`, which lies within two finite `natural_bounds`.

    Its Jacobian is `mix() @ derivatives.T`, which allows Gauss-Newton steps. Its coarser forms
    keep the data, and span the same extent.
    """

    @abstractmethod
    def body(self) -> Array:
        """True on the voxels that belong to the body."""

    @abstractmethod
    def mix(self) -> Array:
        """How the flattened data follow from the independent ones, (data, independent)."""

    @abstractmethod
    def differentiate(self, field: torch.Tensor) -> tuple[torch.Tensor, Derivatives]:
        """The prediction, and its derivatives."""

    @abstractmethod
    def errors(self, data: Array, mask: Array | None) -> Errors:
        """What separates these data from any prediction."""
