"""Smooth fields as truncated cosine series."""

from __future__ import annotations

import math
from functools import cached_property, reduce

from napari_edgerefine.arrays import Shape
from napari_edgerefine.buffers import empty, room
from napari_edgerefine.deferred import torch

#: From this many kept modes on, a CPU's FFT beats the dense product. A length's largest prime
#: factor adds two modes for each unit, up to the second number.
_FFT_MODES, _AWKWARD_FFT_MODES = 80, 400
#: Voxels that repay a thread of the FFT.
_PER_THREAD = 2**20


class DCT:
    """The orthonormal DCT-II of a stack of fields, kept up to the wavenumber `highest`.

    Wavenumbers are in radians per unit length, for voxels with the given `sides`.
    """

    def __init__(
        self, shape: Shape, sides: tuple[float, ...], highest: float, device: torch.device
    ) -> None:
        self._axes: list[_Axis] = []
        self._wavenumbers: list[torch.Tensor] = []
        for size, side in zip(shape, sides, strict=True):
            kept = min(size, max(math.ceil(highest * side * size / math.pi), 8))
            self._axes.append(_Axis(size, kept, device))
            self._wavenumbers.append((_wavenumbers(size, kept).float() / side).to(device))

    @property
    def squared_wavenumbers(self) -> torch.Tensor:
        squares = (wavenumbers**2 for wavenumbers in self._wavenumbers)
        return reduce(lambda outer, inner: outer[..., None] + inner, squares)

    def analyse(self, fields: torch.Tensor, *, overwrite: bool = False) -> torch.Tensor:
        for axis, transform in reversed(list(enumerate(self._axes, 1))):
            fields, overwrite = transform.analyse(fields, axis, overwrite=overwrite), True
        return fields.contiguous()

    def synthesise(self, modes: torch.Tensor, *, overwrite: bool = False) -> torch.Tensor:
        for axis, transform in enumerate(self._axes, 1):
            modes, overwrite = transform.synthesise(modes, axis, overwrite=overwrite), True
        return modes

    def filtered(self, fields: torch.Tensor, gains: torch.Tensor) -> torch.Tensor:
        """With each mode multiplied by its gain. Overwrites `fields`."""
        return self.synthesise(self.analyse(fields, overwrite=True).mul_(gains), overwrite=True)


class _Axis:
    """A product with the basis. Torch has no fast DCT, so long axes borrow SciPy's if they can."""

    def __init__(self, size: int, kept: int, device: torch.device) -> None:
        self._size, self._kept, self._device = size, kept, device
        fewest = min(_FFT_MODES + 2 * _largest_factor(size), _AWKWARD_FFT_MODES)
        self._fast = device.type == "cpu" and kept >= fewest

    def analyse(self, values: torch.Tensor, axis: int, *, overwrite: bool) -> torch.Tensor:
        if not self._fast or values.requires_grad:
            return _multiply(self._basis, values, axis)
        modes = values if overwrite else empty(values.shape, values).copy_(values)
        return _transformed(modes, axis, kind=2).narrow(axis, 0, self._kept)

    def synthesise(self, modes: torch.Tensor, axis: int, *, overwrite: bool) -> torch.Tensor:
        if not self._fast or modes.requires_grad:
            return _multiply(self._basis.T, modes, axis)
        values = modes
        if not overwrite or self._kept < self._size:
            values = empty((*modes.shape[:axis], self._size, *modes.shape[axis + 1 :]), modes)
            values.narrow(axis, 0, self._kept).copy_(modes)
            values.narrow(axis, self._kept, self._size - self._kept).zero_()
        return _transformed(values, axis, kind=3)

    @cached_property
    def _basis(self) -> torch.Tensor:
        with torch.inference_mode(False):  # It outlives the step that first asks for it.
            places = torch.arange(self._size, device="cpu") + 0.5
            basis = torch.outer(_wavenumbers(self._size, self._kept), places).cos_()
            basis[0] /= math.sqrt(2)
            return basis.mul_(math.sqrt(2 / self._size)).float().to(self._device)


def _transformed(values: torch.Tensor, axis: int, kind: int) -> torch.Tensor:
    """The DCT of type 2, or its inverse of type 3. Overwrites `values`."""
    from scipy import fft

    workers = min(torch.get_num_threads(), values.numel() // _PER_THREAD + 1)
    return torch.from_numpy(fft.dct(values.numpy(), kind, None, axis, "ortho", True, workers))


def _largest_factor(size: int) -> int:
    smallest = next((n for n in range(2, math.isqrt(size) + 1) if size % n == 0), size)
    return size if smallest == size else _largest_factor(size // smallest)


def _wavenumbers(size: int, kept: int) -> torch.Tensor:
    return torch.arange(kept, dtype=torch.float64, device="cpu") * math.pi / size


def _multiply(matrix: torch.Tensor, values: torch.Tensor, axis: int) -> torch.Tensor:
    last = axis == values.ndim - 1
    factors = (values, matrix.T) if last else (matrix, values.flatten(axis + 1))
    shape = (*values.shape[:axis], len(matrix), *values.shape[axis + 1 :])
    product = room(shape, values)
    if product is None:
        return torch.matmul(*factors).view(shape)
    torch.matmul(*factors, out=product if last else product.flatten(axis + 1))
    return product
