"""Blur by a point-spread function."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Shape, field_shape, voxel_spacing
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.base import Coarse, Operator, Parameters, PointSpread
from napari_edgerefine.operators.blur import psf as kernels
from napari_edgerefine.operators.blur.convolution import Mirrors, plan
from napari_edgerefine.operators.explicit import ExplicitOperator

Boundary: TypeAlias = Literal["reflect", "zero"]

# The share of a voxel's light that may fall beyond the margin.
_UNFELT = 1e-3
# In σ: the middle of such a block is only faintly seen from outside it.
_HELD_OUT_WIDTH = 2.5
# In voxels: the margin of a blur that is yet to be fitted. Wider ones call for binning.
_GUESSED_REACH = 12


class Blur(ExplicitOperator):
    """Convolution with a PSF whose centre is `psf.shape // 2`, as in `scipy.ndimage.convolve`.

    Parameters
    ----------
    shape
        The shape of the image.
    psf
        Any size and scale. A clean, centred PSF is only normalised. Otherwise its background is
        removed and it is recentred; `notes` says what was done, and `psf` holds the kernel used.
    boundary
        "reflect" mirrors the image at its faces; "zero" takes all beyond them to be dark. One
        for all axes, or one for each.
    spacing, psf_spacing
        The voxel sizes of the image and the PSF. The PSF is resampled where they differ.
    repair
        False leaves the PSF's background and position as they are.
    """

    name = "blur"
    response = "linear"
    psf: Array
    #: Per axis, the σ in voxels of a Gaussian that is as wide at half its height.
    width: tuple[float, ...]
    _sigmas: tuple[float, ...] | None = None
    _guessed = False

    def __init__(
        self,
        shape: Sequence[int],
        psf: ArrayLike,
        boundary: Boundary | Sequence[Boundary] = "reflect",
        *,
        spacing: float | Sequence[float] | None = None,
        psf_spacing: float | Sequence[float] | None = None,
        repair: bool = True,
    ) -> None:
        sizes = field_shape(shape)
        per_axis = (boundary,) * len(sizes) if np.ndim(boundary) == 0 else tuple(boundary)
        if len(per_axis) != len(sizes) or not all(each in get_args(Boundary) for each in per_axis):
            raise InputError(
                f"The boundary is {boundary!r}; choose 'reflect' or 'zero', once or for each axis."
            )
        self.boundary = boundary
        self.spacing = None if spacing is None else voxel_spacing(spacing, len(sizes))
        steps = _steps(voxel_spacing(spacing, len(sizes)), psf_spacing)
        kernel, self.notes = kernels.prepared(psf, len(sizes), steps, repair=repair)
        if any(taps > size + 1 for taps, size in zip(kernel.shape, sizes, strict=True)):
            self.notes += ("The PSF is larger than the image; all of it is applied.",)
        self._place(kernel, sizes, sizes, tuple((b == "reflect",) * 2 for b in per_axis))

    @classmethod
    def gaussian(
        cls,
        shape: Sequence[int],
        sigma: float | Sequence[float] | Literal["auto"],
        spacing: float | Sequence[float] | None = None,
        boundary: Boundary = "reflect",
    ) -> Blur:
        """A Gaussian blur, with `sigma` in the unit of `spacing`: one value, or one per axis.

        With "auto", a refinement fits the widths to the edges.
        """
        sizes = field_shape(shape)
        if isinstance(sigma, str):
            if sigma != "auto":
                raise InputError(f"The width is {sigma!r}; give a number, or 'auto'.")
            blur = cls.gaussian(shape, voxel_spacing(spacing, len(sizes)), spacing, boundary)
            blur._guessed = True
            return blur
        sigmas = np.atleast_1d(np.asarray(sigma, dtype=float))
        if sigmas.shape not in ((1,), (len(sizes),)) or not (sigmas >= 0).all():
            raise InputError(
                f"The width is {sigma}; give one σ, zero or above, for each of {len(sizes)} axes."
            )
        sigmas = sigmas / voxel_spacing(spacing, len(sizes))
        if (sigmas > max(sizes)).any():
            raise InputError(
                f"A width of {sigma} is {sigmas.max():.4g} voxels, more than the whole image. "
                "Give it in the unit of the voxel size."
            )
        blur = cls(sizes, kernels.gaussian(sigmas), boundary, spacing=spacing, repair=False)
        blur.notes, blur._sigmas = (), tuple(sigmas.tolist())
        return blur

    def parameters(self) -> Parameters:
        """ "sigma" is the width in voxels per axis. A PSF of another shape is stretched to it."""
        return {"sigma": self._sigmas or self.width}

    def with_parameters(self, values: Parameters) -> Blur:
        sigmas = values.get("sigma")
        if sigmas is None or (sigmas == self.parameters()["sigma"] and not self._guessed):
            return self
        if self._is_gaussian():
            kernel, steps = kernels.gaussian(sigmas), [1.0] * len(sigmas)
        else:
            pairs = zip(self.parameters()["sigma"], sigmas, strict=True)
            kernel, steps = self.psf, [own / new if own and new else 1.0 for own, new in pairs]
        blur = copy.copy(self)
        blur._place(kernels.resampled(kernel, steps), self.shape, self.data_shape, self._mirrors)
        blur._sigmas, blur._guessed = sigmas, False
        return blur

    def point_spread(self) -> PointSpread | None:
        if self.shape != self.data_shape:
            return None
        return PointSpread(
            None if self._is_gaussian() else self.psf,
            None if self._guessed else self.parameters()["sigma"],
            darkens=not all(map(all, self._mirrors)),
            hazy=not self._is_gaussian() and kernels.is_hazy(self.psf),
        )

    def _is_gaussian(self) -> bool:
        peak = math.prod(1 / kernels.bell(width).sum() for width in self.parameters()["sigma"])
        return bool(abs(peak / self.psf.max() - 1) <= 0.05)

    def _place(self, kernel: Array, shape: Shape, data_shape: Shape, mirrors: Mirrors) -> None:
        self.psf, self.width = kernel, kernels.widths(kernel)
        self.nonnegative = bool(kernel.clip(max=0).sum() > -0.02 * kernel.sum())
        self.shape, self.data_shape, self._mirrors = shape, data_shape, mirrors
        self._convolution = plan(kernel, shape, data_shape, mirrors)

    def _forward(self, field: torch.Tensor) -> torch.Tensor:
        return self._convolution.forward(field)

    def _adjoint(self, data: torch.Tensor) -> torch.Tensor:
        return self._convolution.adjoint(data)

    def _normal(self, field: torch.Tensor) -> torch.Tensor:
        return self._convolution.normal(field)

    def held_out(self) -> Array:
        """One block, at a random place, from each cell of eight or nine blocks."""
        long_axes = sum(size >= 4 for size in self.data_shape)
        if not long_axes:
            return np.resize(np.arange(8) == 0, self.data_shape)
        per_cell = {1: 8, 2: 3, 3: 2}[long_axes]
        cells, places, counts = [], [], []
        for size, width in zip(self.data_shape, self.width, strict=True):
            count = min(per_cell, size) if size >= 4 else 1
            side = int(np.clip(round(_HELD_OUT_WIDTH * width), 1, max(size // (2 * count), 1)))
            blocks = np.arange(size) // side
            cells.append(blocks // count)
            places.append(blocks % count)
            counts.append(count)
        draws = np.random.default_rng(0)
        hidden = np.ones(self.data_shape, bool)
        for place, count in zip(np.ix_(*places), counts, strict=True):
            chosen = draws.integers(count, size=[cell[-1] + 1 for cell in cells], dtype=np.int8)
            hidden &= chosen[np.ix_(*cells)] == place
        return hidden

    def coarsened(self, factors: Shape) -> Coarse | None:
        shape = tuple(-(-size // f) for size, f in zip(self.shape, factors, strict=True))
        data_shape = tuple(size // f for size, f in zip(self.data_shape, factors, strict=True))
        if not min(data_shape):
            return None
        coarse = copy.copy(self)
        coarse._sigmas = None
        coarse._place(kernels.resampled(self.psf, factors), shape, data_shape, self._mirrors)
        if self.spacing is not None:
            coarse.spacing = tuple(size * f for size, f in zip(self.spacing, factors, strict=True))
        return Coarse(coarse, tuple(factors))

    def margin(self) -> tuple[int | None, ...]:
        reaches = kernels.reaches(self.psf, _UNFELT)
        return tuple(_GUESSED_REACH if self._guessed else reach for reach in reaches)

    def cropped(self, region: tuple[slice, ...]) -> tuple[Operator, tuple[slice, ...]]:
        """The object goes on beyond a cut, so cut faces are mirrored whatever the boundary."""
        spans = [range(size)[cut] for cut, size in zip(region, self.shape, strict=True)]
        data_spans = [range(size)[cut] for cut, size in zip(region, self.data_shape, strict=True)]
        mirrors = tuple(
            (first or span.start > 0, last or span.stop < size)
            for (first, last), span, size in zip(self._mirrors, spans, self.shape, strict=True)
        )
        part = copy.copy(self)
        part._place(self.psf, tuple(map(len, spans)), tuple(map(len, data_spans)), mirrors)
        return part, region

    def working_bytes(self) -> int:
        return self._convolution.working_bytes

    def shape_advice(self, found: Shape) -> str:
        return "A blurred image has the shape of the field; pick one frame and one channel."


def _steps(spacing: tuple[float, ...], psf_spacing: float | Sequence[float] | None) -> list[float]:
    if psf_spacing is None:
        return [1.0] * len(spacing)
    # A 2-D PSF of a stack has no size of its own along z.
    own = voxel_spacing(psf_spacing, 2 if np.size(psf_spacing) == 2 else len(spacing))
    own = spacing[: len(spacing) - len(own)] + own
    steps = [size / psf_size for size, psf_size in zip(spacing, own, strict=True)]
    if not all(1 / 12 < step < 100 for step in steps):
        raise InputError(
            f"The PSF's voxel size {own} is far from the image's {spacing}. "
            "Give both in the same unit."
        )
    return steps
