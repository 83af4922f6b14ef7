"""Smooth fields as truncated cosine series."""

from __future__ import annotations

import math

from napari_edgerefine.arrays import Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.devices import empty


class Cosines:
    """The orthonormal DCT-II of a stack of fields, kept up to the wavenumber `highest`.

    Wavenumbers are in radians per unit length, for voxels with the given `sides`. Dense matrices
    are used because few modes are kept, and they take any size and any device.
    """

    def __init__(
        self, shape: Shape, sides: tuple[float, ...], highest: float, device: torch.device
    ) -> None:
        self._bases = []
        squared = torch.zeros((), device="cpu")
        for size, side in zip(shape, sides, strict=True):
            kept = min(size, max(math.ceil(highest * side * size / math.pi), 8))
            wavenumbers, basis = cosine_basis(size, kept)
            self._bases.append(basis.to(device))
            squared = squared[..., None] + (wavenumbers / side) ** 2
        self.squared_wavenumbers = squared.to(device)

    def analyse(self, fields: torch.Tensor) -> torch.Tensor:
        for axis, basis in reversed(list(enumerate(self._bases, 1))):
            fields = _multiply(basis, fields, axis)
        return fields

    def synthesise(self, modes: torch.Tensor) -> torch.Tensor:
        for axis, basis in enumerate(self._bases, 1):
            modes = _multiply(basis.T, modes, axis)
        return modes


def cosine_basis(size: int, kept: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The lowest wavenumbers of an axis, in radians per sample, and a row of cosines for each."""
    wavenumbers = torch.arange(kept, dtype=torch.float64, device="cpu") * math.pi / size
    basis = torch.outer(wavenumbers, torch.arange(size, device="cpu") + 0.5).cos_() * math.sqrt(
        2 / size
    )
    basis[0] /= math.sqrt(2)
    return wavenumbers.float(), basis.float()


def _multiply(matrix: torch.Tensor, values: torch.Tensor, axis: int) -> torch.Tensor:
    last = axis == values.ndim - 1
    factors = (values, matrix.T) if last else (matrix, values.flatten(axis + 1))
    shape = (*values.shape[:axis], len(matrix), *values.shape[axis + 1 :])
    if values.requires_grad:
        return torch.matmul(*factors).view(shape)
    product = empty(shape, values)
    torch.matmul(*factors, out=product if last else product.flatten(axis + 1))
    return product
