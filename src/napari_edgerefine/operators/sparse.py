"""A sparse matrix on a torch device."""

from __future__ import annotations

import warnings
from typing import Any

from napari_edgerefine.deferred import torch


class SparseRows:
    """A SciPy CSR matrix, for products with one column or many."""

    def __init__(self, matrix: Any, device: torch.device) -> None:
        self._starts, self._columns, self._weights = (
            torch.from_numpy(part).to(device)
            for part in (matrix.indptr, matrix.indices, matrix.data)
        )
        self._csr = None
        if device.type != "mps":
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sparse (CSR tensor|invariant)", UserWarning)
                self._csr = torch.sparse_csr_tensor(
                    self._starts, self._columns, self._weights, matrix.shape, check_invariants=False
                )

    def __matmul__(self, columns: torch.Tensor) -> torch.Tensor:
        if self._csr is not None and columns.shape[1] == 1:
            return torch.mv(self._csr, columns.reshape(-1))[:, None]
        # A weighted sum of table rows is the same product, and faster than the sparse one.
        return torch.nn.functional.embedding_bag(
            self._columns,
            columns.contiguous(),
            self._starts,
            mode="sum",
            per_sample_weights=self._weights,
            include_last_offset=True,
        )
