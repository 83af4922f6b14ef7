"""Linear physics given as a matrix."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from napari_edgerefine.arrays import field_shape, finite_array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.explicit import ExplicitOperator, PerDevice
from napari_edgerefine.operators.sparse import SparseRows

_Factor: TypeAlias = "torch.Tensor | SparseRows"


class Matrix(ExplicitOperator):
    """`data.ravel() = matrix @ field.ravel()`, for a NumPy array or a SciPy sparse matrix.

    The data are one vector unless `data_shape` is given.
    """

    name = "matrix"

    def __init__(
        self, shape: Sequence[int], matrix: Any, data_shape: Sequence[int] | None = None
    ) -> None:
        from scipy import sparse

        self.shape = field_shape(shape)
        if sparse.issparse(matrix):
            self._matrix = sparse.csr_array(matrix, copy=True)
            self._matrix.data = finite_array(self._matrix.data, "matrix").astype(np.float32)
        else:
            self._matrix = finite_array(matrix, "matrix").astype(np.float32, copy=False)
        found = self._matrix.shape
        if len(found) != 2 or found[1] != math.prod(self.shape):
            raise InputError(
                f"The matrix has shape {found}; a field of shape {self.shape} needs one row per "
                f"measurement and {math.prod(self.shape)} columns."
            )
        self.data_shape = found[:1] if data_shape is None else tuple(map(int, data_shape))
        if math.prod(self.data_shape) != found[0]:
            raise InputError(
                f"The matrix has {found[0]} rows, but the data have shape {self.data_shape}."
            )
        self._factors = PerDevice(self._build)

    def _build(self, device: torch.device) -> tuple[_Factor, _Factor]:
        if isinstance(self._matrix, np.ndarray):
            dense = torch.from_numpy(self._matrix).to(device)
            return dense, dense.T
        return SparseRows(self._matrix, device), SparseRows(self._matrix.T.tocsr(), device)

    def _forward(self, field: torch.Tensor) -> torch.Tensor:
        return (self._factors.on(field.device)[0] @ field.reshape(-1, 1)).view(self.data_shape)

    def _adjoint(self, data: torch.Tensor) -> torch.Tensor:
        return (self._factors.on(data.device)[1] @ data.reshape(-1, 1)).view(self.shape)
