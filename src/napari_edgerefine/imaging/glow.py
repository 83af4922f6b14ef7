"""Background glow and uneven light, told from objects by having no sharp edges."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.imaging.filters import (
    binned,
    local_maximum,
    local_mean,
    quantile,
    restored,
    sample,
    softened,
)
from napari_edgerefine.imaging.spectra import Spectra

#: In widths of the sharpest edges: a slope that holds over this distance is no edge, and a plateau
#: that reaches this far to all sides is no object.
STEADY, BROAD = 2.6, 16.0
_ROUNDS = 4
#: An edge with this share of the steepest ones' slope counts half.
_FAINT_EDGE = 0.1


def glow(
    image: torch.Tensor, measured: torch.Tensor | None, edges: Sequence[float]
) -> torch.Tensor:
    """The smooth part of an image whose sharpest edges are `edges` voxels wide."""
    factors = binning(image.shape, edges)
    coarse = binned(image, factors)
    widths = [edge / factor for edge, factor in zip(edges, factors, strict=True)]
    steady = _integrated(
        _steady_slopes(
            coarse, _coarse_mask(measured, factors), [STEADY * width for width in widths]
        )
    )
    # Slopes that were read wrongly add up over long distances; the floor of the rest shows where.
    rest, reaches = softened(coarse - steady, widths), [BROAD * width for width in widths]
    floor = local_maximum(-local_maximum(-rest, reaches), reaches)
    return restored(steady.add_(softened(floor, [r / 4 for r in reaches])), image.shape)


class EdgeAgreement:
    """The correlation of outlines with an image's sharp edges, of which faint ones count too."""

    def __init__(
        self, image: torch.Tensor, measured: torch.Tensor | None, edges: Sequence[float]
    ) -> None:
        self._image, self._factors = image, binning(image.shape, edges)
        self._measured = _coarse_mask(measured, self._factors)
        self._widths = np.divide(edges, self._factors)

    def __call__(self, labels: torch.Tensor) -> float:
        drawing = softened(binned(labels.float(), self._factors), list(1.4 * self._widths))
        outlines = sample(slope(drawing, tuple(self._widths)), self._measured)
        return float(torch.corrcoef(torch.stack([self._edges, outlines]))[0, 1].nan_to_num())

    @cached_property
    def _edges(self) -> torch.Tensor:
        fine = softened(binned(self._image, self._factors), list(0.8 * self._widths))
        detail = fine - softened(fine, list(2 * self._widths))
        squares = sample(slope(detail, tuple(self._widths)), self._measured).square()
        # A glow brings noise of its own, which the median over the whole image does not show.
        faint = 4 * squares.median() + _FAINT_EDGE**2 * quantile(squares, 0.995)
        return squares / (squares + faint + 1e-12)


def binning(shape: Sequence[int], edges: Sequence[float]) -> tuple[int, ...]:
    """Factors that leave the edges most of a voxel wide."""
    pairs = zip(edges, shape, strict=True)
    return tuple(max(min(int(edge / 0.7), size // 24), 1) for edge, size in pairs)


def _coarse_mask(measured: torch.Tensor | None, factors: tuple[int, ...]) -> torch.Tensor | None:
    if measured is None:
        return None
    shares = binned(measured.float(), factors)
    return shares >= 0.75 * shares.max()


def _steady_slopes(
    image: torch.Tensor, measured: torch.Tensor | None, widths: Sequence[float]
) -> list[torch.Tensor]:
    """A robust local mean of the gradient, which edges are too narrow to sway."""
    slopes = [
        torch.gradient(image, dim=axis)[0] if size > 1 else torch.zeros_like(image)
        for axis, size in enumerate(image.shape)
    ]
    steady = [torch.zeros_like(image)] * image.ndim
    for _ in range(_ROUNDS):
        misses = reduce(torch.add, ((a - b).square_() for a, b in zip(slopes, steady, strict=True)))
        usual = 4 * sample(misses, measured).median() + 1e-8
        weights = softened(misses, (0.7,) * image.ndim).div_(usual).add_(1).reciprocal_()
        steady = [local_mean(each, weights, widths, 1e-12) for each in slopes]
    return steady


def _integrated(slopes: list[torch.Tensor]) -> torch.Tensor:
    """The field whose gradient is nearest to `slopes`, by Poisson's equation."""
    divergence = torch.zeros_like(slopes[0])
    laplacian = divergence.new_zeros(())
    for axis, each in enumerate(slopes):
        size = each.shape[axis]
        faces = each.lerp(each.roll(-1, axis), 0.5)
        faces.narrow(axis, -1, 1).zero_()
        divergence += faces - faces.roll(1, axis)
        turns = torch.arange(size, device=each.device) * (math.pi / 2 / size)
        laplacian = laplacian[..., None] - 4 * turns.sin().square()
    laplacian.view(-1)[0] = 1.0
    spectra = Spectra(divergence.shape, (1.0,) * divergence.ndim, divergence.device)
    return spectra.synthesise(spectra.analyse(divergence) / laplacian)
