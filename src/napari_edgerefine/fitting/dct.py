"""Smooth fields as truncated cosine series."""

from __future__ import annotations

import math

from napari_edgerefine.arrays import Shape, is_smooth
from napari_edgerefine.buffers import empty, room
from napari_edgerefine.deferred import torch

#: From this many kept modes on, a CPU's FFT beats the dense product: at a handy length, or any.
_FFT_MODES, _AWKWARD_FFT_MODES = 120, 400


class DCT:
    """The orthonormal DCT-II of a stack of fields, kept up to the wavenumber `highest`.

    Wavenumbers are in radians per unit length, for voxels with the given `sides`.
    """

    def __init__(
        self, shape: Shape, sides: tuple[float, ...], highest: float, device: torch.device
    ) -> None:
        self._axes: list[_DenseAxis | _FourierAxis] = []
        squared = torch.zeros((), device="cpu")
        for size, side in zip(shape, sides, strict=True):
            kept = min(size, max(math.ceil(highest * side * size / math.pi), 8))
            fewest = _FFT_MODES if is_smooth(size) else _AWKWARD_FFT_MODES
            many = device.type == "cpu" and kept >= fewest
            self._axes.append((_FourierAxis if many else _DenseAxis)(size, kept, device))
            squared = squared[..., None] + (_wavenumbers(size, kept).float() / side) ** 2
        self.squared_wavenumbers = squared.to(device)

    def analyse(self, fields: torch.Tensor) -> torch.Tensor:
        for axis, transform in reversed(list(enumerate(self._axes, 1))):
            fields = transform.analyse(fields, axis)
        return fields.contiguous()

    def synthesise(self, modes: torch.Tensor) -> torch.Tensor:
        for axis, transform in enumerate(self._axes, 1):
            modes = transform.synthesise(modes, axis)
        return modes


class _DenseAxis:
    def __init__(self, size: int, kept: int, device: torch.device) -> None:
        basis = torch.outer(_wavenumbers(size, kept), torch.arange(size, device="cpu") + 0.5).cos_()
        self._basis = basis.mul_(_norms(size, kept)[:, None]).float().to(device)

    def analyse(self, values: torch.Tensor, axis: int) -> torch.Tensor:
        return _multiply(self._basis, values, axis)

    def synthesise(self, modes: torch.Tensor, axis: int) -> torch.Tensor:
        return _multiply(self._basis.T, modes, axis)


class _FourierAxis:
    """After Makhoul (1980): one real FFT of the even samples followed by the odd ones backwards.

    Turned by half a sample, frequency `k` is mode `k` less `i` times mode `size − k`.
    """

    def __init__(self, size: int, kept: int, device: torch.device) -> None:
        self._size, self._kept, self._direct = size, kept, min(kept, size // 2 + 1)
        self._evens = size - size // 2
        turns = torch.exp(-0.5j * _wavenumbers(size, self._direct)) * _norms(size, self._direct)
        self._turns, self._returns = torch.stack([turns, 1 / turns]).to(torch.cfloat).to(device)

    def analyse(self, values: torch.Tensor, axis: int) -> torch.Tensor:
        lines = values.movedim(axis, -1)
        shuffled = torch.cat([lines[..., ::2], lines[..., 1::2].flip(-1)], -1)
        spectrum = torch.fft.rfft(shuffled)[..., : self._direct] * self._turns
        mirrored = spectrum.imag[..., self._size - self._kept + 1 : self._evens]
        return torch.cat([spectrum.real, -mirrored.flip(-1)], -1).movedim(-1, axis)

    def synthesise(self, modes: torch.Tensor, axis: int) -> torch.Tensor:
        lines = modes.movedim(axis, -1)
        pairs = lines.new_zeros(*lines.shape[:-1], self._size // 2 + 1, 2)
        pairs[..., : self._direct, 0] = lines[..., : self._direct]
        pairs[..., self._size - self._kept + 1 :, 1] = -lines[..., self._evens :].flip(-1)
        spectrum = torch.view_as_complex(pairs)
        spectrum[..., : self._direct] *= self._returns
        shuffled = torch.fft.irfft(spectrum, self._size)
        values = empty(shuffled.shape, shuffled)
        values[..., ::2] = shuffled[..., : self._evens]
        values[..., 1::2] = shuffled[..., self._evens :].flip(-1)
        return values.movedim(-1, axis)


def _wavenumbers(size: int, kept: int) -> torch.Tensor:
    return torch.arange(kept, dtype=torch.float64, device="cpu") * math.pi / size


def _norms(size: int, kept: int) -> torch.Tensor:
    norms = torch.full((kept,), math.sqrt(2 / size), dtype=torch.float64, device="cpu")
    norms[0] /= math.sqrt(2)
    return norms


def _multiply(matrix: torch.Tensor, values: torch.Tensor, axis: int) -> torch.Tensor:
    last = axis == values.ndim - 1
    factors = (values, matrix.T) if last else (matrix, values.flatten(axis + 1))
    shape = (*values.shape[:axis], len(matrix), *values.shape[axis + 1 :])
    product = room(shape, values)
    if product is None:
        return torch.matmul(*factors).view(shape)
    torch.matmul(*factors, out=product if last else product.flatten(axis + 1))
    return product
