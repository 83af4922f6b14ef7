"""Three exact ways to convolve, and the choice of the cheapest for a kernel.

Kernels have odd sizes and are centred. Each face of the field is either mirrored or dark. The
result keeps the leading `data_shape` voxels.
"""

from __future__ import annotations

import math
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array, Shape, is_smooth
from napari_edgerefine.deferred import torch
from napari_edgerefine.operators.blur.banded import Bands, cut_up, multiply
from napari_edgerefine.operators.explicit import PerDevice

#: Per axis, whether the first and the last face are mirrored.
Mirrors: TypeAlias = tuple[tuple[bool, bool], ...]

# A kernel stored as float32 misses an exact structure by about this share of its sum.
_ROUNDING = 1e-6
# The cost per voxel of an FFT, as the summed side lengths of equally slow dense transforms.
_FFT_COST = 160
# Complex numbers that are transformed at once on a CPU.
_CACHED = 2**17


def plan(kernel: Array, shape: Shape, data_shape: Shape, mirrors: Mirrors) -> Convolution:
    """The fastest convolution that reproduces `kernel` to float32 precision."""
    profiles = marginals(kernel)
    if _same(reduce(np.multiply.outer, profiles), kernel):
        return Separable(profiles, shape, data_shape, mirrors)
    fourier = Fourier(kernel, shape, data_shape, mirrors)
    even = all(_same(np.flip(kernel, axis), kernel) for axis in range(kernel.ndim))
    padding = math.prod(fourier.lengths) / math.prod(shape)
    if even and np.all(mirrors) and shape == data_shape and sum(shape) < _FFT_COST * padding:
        return Cosine(kernel, shape)
    return fourier


def marginals(kernel: Array) -> list[Array]:
    """Per axis, the kernel summed over all other axes."""
    axes = range(kernel.ndim)
    return [kernel.sum(tuple(other for other in axes if other != axis)) for axis in axes]


def _same(first: Array, second: Array) -> bool:
    return bool(np.abs(first - second).sum() <= _ROUNDING)


class Separable:
    """One banded matrix per axis, with the boundary folded in."""

    def __init__(
        self, profiles: list[Array], shape: Shape, data_shape: Shape, mirrors: Mirrors
    ) -> None:
        self._axes = list(zip(profiles, shape, data_shape, mirrors, strict=True))
        # Low blocks multiply fewer zeros, and high ones take fewer calls.
        self._height = 16 if math.prod(shape) > 10**5 else 32
        self._bands = PerDevice(self._build)
        self._normal = PerDevice(self._build_normal)
        self.working_bytes = 8 * math.prod(shape)

    def forward(self, field: torch.Tensor) -> torch.Tensor:
        return multiply(self._bands.on(field.device)[0], field)

    def adjoint(self, data: torch.Tensor) -> torch.Tensor:
        return multiply(self._bands.on(data.device)[1], data)

    def normal(self, field: torch.Tensor) -> torch.Tensor:
        return multiply(self._normal.on(field.device), field)

    def _build(self, device: torch.device) -> tuple[Bands, Bands]:
        matrices = [_axis_matrix(*axis) for axis in self._axes]
        forward = [cut_up(matrix, device, self._height) for matrix in matrices]
        if all(map(_is_symmetric, self._axes)):
            return forward, forward
        return forward, [cut_up(matrix.T, device, self._height) for matrix in matrices]

    def _build_normal(self, device: torch.device) -> Bands:
        matrices = (_axis_matrix(*axis) for axis in self._axes)
        return [cut_up(matrix.T @ matrix, device, self._height) for matrix in matrices]


def _is_symmetric(axis: tuple[Array, int, int, tuple[bool, bool]]) -> bool:
    profile, size, kept, mirrored = axis
    return size == kept and mirrored[0] == mirrored[1] and _same(profile, profile[::-1])


def _axis_matrix(profile: Array, size: int, kept: int, mirrored: tuple[bool, bool]) -> Array:
    from scipy import sparse

    rows, taps = np.indices((kept, profile.size))
    sources = rows + profile.size // 2 - taps
    first, last = -size * mirrored[0], size + size * mirrored[1]
    lit = all(mirrored) | ((sources >= first) & (sources < last))
    sources %= 2 * size
    columns = np.minimum(sources, 2 * size - 1 - sources)
    entries = (profile[taps[lit]], (rows[lit], columns[lit]))
    matrix: Array = sparse.csr_array(entries, shape=(kept, size))
    return matrix


class Cosine:
    """A kernel that is even in every axis, between mirrors, is diagonal in the cosine basis.

    That needs no padding, which pays for wide kernels such as a widefield PSF.
    """

    def __init__(self, kernel: Array, shape: Shape) -> None:
        self._kernel, self._shape = kernel, shape
        self._constants = PerDevice(self._build)
        self.working_bytes = 16 * math.prod(shape)

    def forward(self, field: torch.Tensor) -> torch.Tensor:
        analysis, synthesis, gains = self._constants.on(field.device)
        return multiply(synthesis, multiply(analysis, field).mul_(gains))

    adjoint = forward

    def normal(self, field: torch.Tensor) -> torch.Tensor:
        analysis, synthesis, gains = self._constants.on(field.device)
        return multiply(synthesis, multiply(analysis, field).mul_(gains).mul_(gains))

    def _build(self, device: torch.device) -> tuple[Bands, Bands, torch.Tensor]:
        from scipy import fft

        bases = [fft.dct(np.eye(size), norm="ortho", axis=0) for size in self._shape]
        waves = [
            np.cos(np.pi / size * np.outer(np.arange(size), np.arange(taps) - taps // 2))
            for size, taps in zip(self._shape, self._kernel.shape, strict=True)
        ]
        analysis, synthesis, transfer = (
            [cut_up(matrix, device, len(matrix)) for matrix in matrices]
            for matrices in (bases, [basis.T for basis in bases], waves)
        )
        kernel = torch.from_numpy(self._kernel.astype(np.float32)).to(device)
        return analysis, synthesis, multiply(transfer, kernel)


class _Ring(NamedTuple):
    """A periodic axis: the field, `after` mirrored voxels, zeros, and `before` mirrored ones."""

    size: int
    length: int
    before: int
    after: int

    def reflections(self) -> list[tuple[int, int, int]]:
        """The start of each mirrored stretch, the start of its original, and its length."""
        both = [
            (self.size, self.size - self.after, self.after),
            (self.length - self.before, 0, self.before),
        ]
        return [stretch for stretch in both if stretch[2]]


def _ring(size: int, reach: int, mirrored: tuple[bool, bool]) -> _Ring:
    if all(mirrored) and fast_length(size + 2 * reach) > 2 * size:
        return _Ring(size, 2 * size, 0, size)
    before, after = (min(reach, size) * face for face in mirrored)
    padding = 2 * reach if any(mirrored) else reach
    return _Ring(size, fast_length(size + padding), before, after)


def fast_length(least: int) -> int:
    """The next length with factors up to 7 only and, as those are fastest, a few twos."""
    step = 8 if least > 48 else 4 if least > 6 else 1
    length = -(-least // step) * step
    while not is_smooth(length):
        length += step
    return length


class Fourier:
    """Circular convolution on a grid padded just past the kernel's reach.

    After a real transform of the last axis, each frequency is a convolution of its own over the
    other axes. A few are done at a time, so the padded grid never exists and the work stays in
    the cache.
    """

    def __init__(self, kernel: Array, shape: Shape, data_shape: Shape, mirrors: Mirrors) -> None:
        # Between dark faces, nothing further out than the field is wide can matter.
        reaches = [
            taps // 2 if any(faces) else min(taps // 2, size - 1)
            for taps, size, faces in zip(kernel.shape, shape, mirrors, strict=True)
        ]
        self._kernel = central(kernel, reaches)
        self._shape, self._data_shape = shape, data_shape
        self._rings = [_ring(*axis) for axis in zip(shape, reaches, mirrors, strict=True)]
        self.lengths = tuple(ring.length for ring in self._rings)
        self._transfer = PerDevice(self._build)
        lines = math.prod(shape[:-1]) * self.lengths[-1]
        self.working_bytes = 4 * math.prod(self.lengths) + 12 * lines

    def forward(self, field: torch.Tensor) -> torch.Tensor:
        return self._convolved(field, self._data_shape, transposed=False)

    def adjoint(self, data: torch.Tensor) -> torch.Tensor:
        return self._convolved(data, self._shape, transposed=True)

    def normal(self, field: torch.Tensor) -> torch.Tensor:
        return self.adjoint(self.forward(field))

    def _convolved(self, values: torch.Tensor, shape: Shape, *, transposed: bool) -> torch.Tensor:
        transfer, (*rings, last) = self._transfer.on(values.device), self._rings
        axes = tuple(range(1, values.ndim))
        source = torch.fft.rfft(_extended(values, [last], mirror=not transposed))
        target = source if values.shape == shape else source.new_empty(*shape[:-1], len(transfer))
        step = max(_CACHED // transfer[0].numel(), 1) if values.is_cpu else len(transfer)
        parts = (
            part.split(step) for part in (source.movedim(-1, 0), target.movedim(-1, 0), transfer)
        )
        for planes, result, gains in zip(*parts, strict=True):
            spectrum = torch.fft.fftn(_extended(planes, rings, mirror=not transposed), dim=axes)
            spectrum *= gains.conj() if transposed else gains
            padded = torch.fft.ifftn(spectrum, dim=axes, norm="forward")
            result.copy_(_reduced(padded, rings, shape[:-1], fold=transposed))
        lines = torch.fft.irfft(target, last.length, norm="forward")
        return _reduced(lines, [last], shape[-1:], fold=transposed).contiguous()

    def _build(self, device: torch.device) -> torch.Tensor:
        """The transfer function, with the frequencies of the last axis first."""
        spectrum = torch.from_numpy(self._kernel.astype(np.float32)).to(device)
        spectrum = torch.fft.rfft(_wrapped(spectrum, -1, self.lengths[-1]), norm="forward")
        transfer = spectrum.new_empty(spectrum.shape[-1], *self.lengths[:-1])
        step = max(_CACHED // transfer[0].numel(), 1)
        for planes, gains in zip(
            spectrum.movedim(-1, 0).split(step), transfer.split(step), strict=True
        ):
            for axis, length in enumerate(self.lengths[:-1], 1):
                planes = torch.fft.fft(_wrapped(planes, axis, length), dim=axis, norm="forward")
            gains.copy_(planes)
        result: torch.Tensor = transfer
        return result


def _wrapped(kernel: torch.Tensor, axis: int, length: int) -> torch.Tensor:
    """The kernel wound onto a periodic axis, with its centre at zero."""
    taps, shape = kernel.shape[axis], list(kernel.shape)
    shape[axis] = length
    wound = kernel.new_zeros(shape)
    for turn in torch.split(kernel, length, axis):
        wound.narrow(axis, 0, turn.shape[axis]).add_(turn)
    return wound.roll(-(taps // 2), axis)


def _extended(values: torch.Tensor, rings: list[_Ring], *, mirror: bool) -> torch.Tensor:
    """`values` with its last axes padded to the rings' lengths, by zeros and mirror images."""
    first = values.ndim - len(rings)
    padded = values.new_zeros(*values.shape[:first], *(ring.length for ring in rings))
    _leading(padded, values.shape).copy_(values)
    for axis, ring in reversed(list(enumerate(rings, first))) if mirror else ():
        filled = _leading(padded, values.shape[:axis])
        for image, original, count in ring.reflections():
            filled.narrow(axis, image, count).copy_(filled.narrow(axis, original, count).flip(axis))
    return padded


def _reduced(padded: torch.Tensor, rings: list[_Ring], sizes: Shape, *, fold: bool) -> torch.Tensor:
    """The transpose of `_extended`. It works in place and returns a view."""
    for axis, (ring, size) in enumerate(zip(rings, sizes, strict=True), padded.ndim - len(rings)):
        for image, original, count in ring.reflections() if fold else ():
            padded.narrow(axis, original, count).add_(padded.narrow(axis, image, count).flip(axis))
        padded = padded.narrow(axis, 0, size)
    return padded


def _leading(values: torch.Tensor, sizes: Shape) -> torch.Tensor:
    return values[tuple(slice(size) for size in sizes)]


def central(kernel: Array, reaches: list[int]) -> Array:
    """The part of a kernel within `reaches` of its centre."""
    middles = [taps // 2 for taps in kernel.shape]
    return kernel[tuple(slice(m - r, m + r + 1) for m, r in zip(middles, reaches, strict=True))]


Convolution: TypeAlias = Separable | Cosine | Fourier
