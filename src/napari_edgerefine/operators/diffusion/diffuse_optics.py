"""Diffuse optical tomography: the absorption of a slab, from steady light at its surface."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators import probes
from napari_edgerefine.operators.base import Coarse, Operator, Pullback
from napari_edgerefine.operators.diffusion.cells import Cells
from napari_edgerefine.operators.diffusion.steady import UniformFactor
from napari_edgerefine.operators.explicit import AdjointStateOperator, PerDevice
from napari_edgerefine.operators.physics import Attachment, Preset, Setting
from napari_edgerefine.operators.sparse import SparseRows
from napari_edgerefine.options import option

# The solver's last correction, relative to the uniform slab's light in each voxel, and to the
# largest entry of the gradient. The error that is left is about ten times smaller.
_LIGHT_TOLERANCE = 5e-3
_ADJOINT_TOLERANCE = 5e-2
_FOOTPRINT_SAMPLES = 5


@dataclass(frozen=True)
class _Slab:
    """The uniform slab, solved once."""

    factor: UniformFactor
    light: torch.Tensor
    darkness: torch.Tensor
    detect: SparseRows
    detect_transposed: SparseRows
    gains: torch.Tensor


class DiffuseOptics(AdjointStateOperator):
    """`−∇·(D ∇Φ) + μa Φ = S` with `D = 1 / 3μs′` and `Φ + 2AD ∂Φ/∂n = 0` on all six faces.

    The field is μa, and the data, (sources, *detectors), are the light that leaves the surface
    per unit area and source power. Each probe belongs to the face nearest to it.

    Parameters
    ----------
    shape, spacing
        The slab, with depth first.
    sources, detectors
        Positions (z, y, x), with the centre of the first voxel at zero. Detectors may be arranged
        as an image, (rows, columns, 3). A source shines from `1 / μs′` under its face.
    absorption, scattering
        μa of the background and the uniform μs′, per unit of length.
    refractive_index
        That of the slab, relative to its surroundings.
    detector_size
        The side of the square over which a detector averages.
    relative
        Whether each reading is divided by that of the uniform background.
    """

    name = "diffuse optical tomography"
    natural_bounds = (0.0, None)
    spacing: tuple[float, ...]

    def __init__(
        self,
        shape: ArrayLike,
        sources: ArrayLike,
        detectors: ArrayLike,
        *,
        spacing: ArrayLike | None = None,
        absorption: float = 0.01,
        scattering: float = 1.0,
        refractive_index: float = 1.4,
        detector_size: float = 0.0,
        relative: bool = False,
    ) -> None:
        self.shape, self.spacing = probes.checked_grid(shape, spacing, 3, self.name)
        self.background = probes.positive(absorption, "absorption", or_zero=True)
        self._diffusion = 1 / (3 * probes.positive(scattering, "scattering"))
        # A face's conductance: half a voxel of tissue in series with the surface itself.
        halves = np.asarray(self.spacing) / (2 * self._diffusion)
        self._leaks = 1 / (halves + 2 * _mismatch(refractive_index))
        self._relative = relative
        sources = probes.checked_points(sources, 3, "sources").reshape(-1, 3)
        detectors = probes.checked_points(detectors, 3, "detectors")
        self.data_shape = (len(sources), *detectors.shape[:-1])
        self._probes = sources, detectors
        self._same_medium = partial(
            DiffuseOptics,
            absorption=absorption,
            scattering=scattering,
            refractive_index=refractive_index,
            detector_size=detector_size,
            relative=relative,
        )
        self._sources = self._source_matrix(sources, 1 / scattering)
        size = probes.positive(detector_size, "detector size", or_zero=True)
        self._detectors = self._detector_matrix(detectors.reshape(-1, 3), size)
        self._slabs = PerDevice(self._solve_slab)

    def _linearise(self, field: torch.Tensor) -> tuple[torch.Tensor, Pullback]:
        slab = self._slabs.on(field.device)
        extra = field.double().clamp_min(0).reshape(-1, 1) - self.background
        extra = extra.expand_as(slab.light).contiguous()
        light = slab.factor.solve_near(extra, slab.light, slab.darkness, _LIGHT_TOLERANCE)

        def pullback(weights: torch.Tensor) -> torch.Tensor:
            sources = slab.detect_transposed @ (weights.flatten(1).T * slab.gains)
            uniform = slab.factor.solve(sources)
            limit = _ADJOINT_TOLERANCE * float((uniform * light).abs_().amax())
            adjoint = slab.factor.solve_near(extra, uniform, light, limit)
            return adjoint.mul_(light).sum(1).neg_().view(self.shape)

        readings = (slab.detect @ light) * slab.gains
        return readings.T.reshape(self.data_shape).contiguous(), pullback

    def held_out(self) -> Array:
        """Whole sources; with few of them, a run of detectors."""
        sources, *detectors = self.data_shape
        if sources >= 4:
            return probes.middle_share(sources, 0.1).reshape(-1, *[1] * len(detectors))
        return probes.middle_share(math.prod(detectors), 0.1).reshape(detectors)

    def coarsened(self, factors: Shape) -> Coarse | None:
        if (grid := probes.coarse_grid(self.shape, self.spacing, factors)) is None:
            return None
        shape, spacing = grid
        shift = np.subtract(spacing, self.spacing) / 2
        sources, detectors = (points - shift for points in self._probes)
        coarse = self._same_medium(shape, sources, detectors, spacing=spacing)
        return Coarse(coarse, (1,) * len(self.data_shape))

    def working_bytes(self) -> int:
        return 14 * 8 * self.data_shape[0] * math.prod(self.shape)

    def shape_advice(self, found: Shape) -> str:
        return "The first axis counts the sources, and the others the detectors."

    def _solve_slab(self, device: torch.device) -> _Slab:
        lines = []
        for size, step, leak in zip(self.shape, self.spacing, self._leaks, strict=True):
            sink = torch.zeros(size, device=device, dtype=torch.float64)
            sink[0] = sink[-1] = leak / step
            cells = Cells((size,), (step,), device, torch.float64)
            lines.append(cells.system(torch.full_like(sink, self._diffusion), sink))
        factor = UniformFactor(lines, self.background)
        light = factor.solve(torch.tensor(self._sources.T.toarray(order="C"), device=device))
        # Below this, the light is lost in the rounding of the brightest voxel.
        darkest = 1e-12 * light.amax(0)
        detect, transposed = (
            SparseRows(matrix, device) for matrix in (self._detectors, self._detectors.T.tocsr())
        )
        reference = (detect @ light).maximum(darkest * self._leaks.min())
        gains = reference.reciprocal() if self._relative else torch.ones_like(reference)
        return _Slab(factor, light, light.maximum(darkest).reciprocal(), detect, transposed, gains)

    def _source_matrix(self, points: Array, depth: float) -> Any:
        axes, index = self._on_faces(points, "source")
        rows = np.arange(len(points))
        index[rows, axes] -= np.sign(index[rows, axes]) * depth / np.asarray(self.spacing)[axes]
        return _interpolation(index, self.shape) / math.prod(self.spacing)

    def _detector_matrix(self, points: Array, size: float) -> Any:
        axes, index = self._on_faces(points, "detector")
        count = _FOOTPRINT_SAMPLES if size else 1
        offsets = ((np.arange(count) + 0.5) / count - 0.5) * size
        across, along = (np.eye(3)[(axes + turn) % 3] / self.spacing for turn in (1, 2))
        total: Any = sum(
            _interpolation(index + first * across + second * along, self.shape)
            for first in offsets
            for second in offsets
        )
        return total.multiply(self._leaks[axes, None] / count**2).tocsr()

    def _on_faces(self, points: Array, name: str) -> tuple[Array, Array]:
        """The axis normal to each point's nearest face, and the point on it in voxels."""
        index, sizes = points / self.spacing, np.asarray(self.shape)
        depths = np.minimum(index + 0.5, sizes - 0.5 - index)
        axes, rows = depths.argmin(axis=1), np.arange(len(points))
        astray = np.abs(depths[rows, axes]) > 2
        if astray.any():
            first = int(astray.argmax())
            raise InputError(
                f"The {name} {first} at {points[first].tolist()} is not on the slab's surface. "
                "Give (z, y, x) in the unit of the voxel size, with the first voxel at zero."
            )
        index[rows, axes] = np.where(2 * index < sizes - 1, -0.5, sizes - 0.5)[rows, axes]
        return axes, index


def _mismatch(index: float) -> float:
    """The factor A of the boundary condition, from Groenhuis's fit of the internal reflection."""
    if not 1 <= index <= 3:
        raise InputError(f"The refractive index is {index}; give a number from 1 to 3.")
    reflected = -1.440 / index**2 + 0.710 / index + 0.668 + 0.0636 * index
    return (1 + reflected) / (1 - reflected)


def _interpolation(index: Array, shape: Shape) -> Any:
    """Trilinear weights, (points, voxels), at positions in voxels; constant beyond the ends."""
    from scipy import sparse

    sizes = np.asarray(shape)
    index = np.clip(index, 0, sizes - 1)[:, None]
    corners = np.minimum(index.astype(int), sizes - 2) + np.array(list(np.ndindex(2, 2, 2)))
    weights = (1 - np.abs(index - corners)).prod(axis=-1)
    columns = np.ravel_multi_index(tuple(corners.reshape(-1, 3).T), shape)
    rows = np.arange(len(index)).repeat(8)
    return sparse.csr_array((weights.ravel(), (rows, columns)), (len(index), math.prod(shape)))


@dataclass(frozen=True)
class DiffuseOpticsPhysics(probes.ProbedPhysics):
    key = "dot"
    title = "Diffuse optical tomography"
    layout = "(sources, detectors) or (sources, rows, columns)"
    attachments = (
        Attachment("sources", "Sources", "points", "Else a square array on the front face."),
        Attachment("detectors", "Detectors", "points", "Else a regular array on the front face."),
    )

    absorption: float = option(
        0.01, "μa of the background, per unit of length (tissue: 0.01 / mm).", label="μa", minimum=0
    )
    scattering: float = option(
        1.0, "Reduced scattering, per unit of length (tissue: 1 / mm).", label="μs′", minimum=0
    )
    relative: bool = option(
        True, "The readings were divided by those of a uniform reference.", label="Relative data"
    )
    refractive_index: float = option(
        1.4, "Of the slab, relative to its surroundings.", label="Index", minimum=1, rare=True
    )
    detector_size: float = option(
        0.0, "The side of a square detector.", label="Detector size", minimum=0, rare=True
    )
    span: float = option(
        0.85,
        "The share of the front face that arrays without positions tile.",
        label="Array span",
        minimum=0,
        maximum=1,
        rare=True,
    )

    def build(self, setting: Setting) -> Operator:
        shape, spacing = probes.checked_grid(*self.field_grid(setting), 3, DiffuseOptics.name)
        layouts = {"sources": setting.data.shape[:1], "detectors": setting.data.shape[1:]}
        sources, detectors = (
            probes.front_points(setting, key, layout, shape, spacing, self.span)
            for key, layout in layouts.items()
        )
        return DiffuseOptics(
            shape,
            sources,
            detectors,
            spacing=spacing,
            absorption=self.absorption,
            scattering=self.scattering,
            refractive_index=self.refractive_index,
            detector_size=self.detector_size,
            relative=self.relative,
        )

    def preset(self) -> Preset:
        return Preset(levels=(self.absorption, None))
