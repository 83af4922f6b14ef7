"""Projection of one slice's geometry as sparse products, with the slices as columns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.operators.explicit import PerDevice
from napari_edgerefine.operators.sparse import SparseRows
from napari_edgerefine.operators.xray.geometry import Geometry
from napari_edgerefine.progress import checkpoint

#: Views whose matrices do not fit in this many bytes are recomputed at every use.
CACHE_BYTES = 2 * 2**30

# Shadows per block of views, and per chunk that is computed at once (which fits a CPU's cache).
_BLOCK = 2**22
_CHUNK = 2**16
# Rays per block of a cone beam, whose products with a slab must stay in the cache too.
_CONE_BLOCK = 2**15
# Up to so many slices, streaming their shadows is quicker than sorting those into a matrix.
_FEW_SLICES = 8
# A weight and an index, once for each direction.
_BYTES_PER_ENTRY = 16


class _Matrices(NamedTuple):
    forward: SparseRows
    adjoint: SparseRows


class Projector:
    """Maps `(pixels, slices)` to `(views · bins, slices)` and back.

    Views are handled in blocks. A block's matrices are built on first use and kept while they fit
    in `cache_bytes`; the other blocks are streamed.
    """

    def __init__(self, geometry: Geometry, cache_bytes: int = CACHE_BYTES) -> None:
        self.geometry = geometry
        views = geometry.angles_deg.size
        step = min(max(_BLOCK // geometry.pixels, 16), views)
        if geometry.nodes > 1:
            step = min(max(_CONE_BLOCK // geometry.rays, 4), step)
        self._blocks = [range(views)[first : first + step] for first in range(0, views, step)]
        typical = (1 + max(geometry.pixel) / geometry.pitch) * min(geometry.nodes, 2)
        block_bytes = int(_BYTES_PER_ENTRY * typical * geometry.pixels * step)
        fitting = min(cache_bytes // block_bytes, len(self._blocks))
        # Keeping only a few of the views would take all that memory and save little time.
        self._cached = fitting if 2 * fitting >= len(self._blocks) else 0
        self.working_bytes = (self._cached + 2) * block_bytes
        self._matrices = PerDevice(self._build)
        self._points = PerDevice(geometry.points)
        self._directions = PerDevice(geometry.directions)

    def forward(self, columns: torch.Tensor) -> torch.Tensor:
        parts = [matrices.forward @ columns for matrices in self._matrices.on(columns.device)]
        parts += [self._streamed(views, columns) for views in self._blocks[self._cached :]]
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    def adjoint(self, rays: torch.Tensor) -> torch.Tensor:
        parts = self._back_projections(rays)
        total = next(parts)
        for part in parts:
            total += part
        return total

    def matrices(
        self, device: torch.device, *, transposed: bool
    ) -> Iterator[tuple[range, SparseRows]]:
        """Each block of views with its matrix, for callers that use it more than once."""
        for views, pair in zip(self._blocks, self._matrices.on(device), strict=False):
            yield views, pair.adjoint if transposed else pair.forward
        for views in self._blocks[self._cached :]:
            matrix = self.transpose(views)
            yield views, SparseRows(matrix if transposed else matrix.T.tocsr(), device)

    def _back_projections(self, rays: torch.Tensor) -> Iterator[torch.Tensor]:
        cached, bins = self._matrices.on(rays.device), self.geometry.bins
        for number, views in enumerate(self._blocks):
            block = rays[views.start * bins : views.stop * bins]
            if number < len(cached):
                yield cached[number].adjoint @ block
            else:
                yield self._streamed_back(views, block)

    def _build(self, device: torch.device) -> list[_Matrices]:
        transposes = (self.transpose(views) for views in self._blocks[: self._cached])
        return [
            _Matrices(SparseRows(matrix.T.tocsr(), device), SparseRows(matrix, device))
            for matrix in transposes
        ]

    def transpose(self, views: range) -> Any:
        """The SciPy matrix from a block's rays to the pixels."""
        from scipy import sparse

        pixels, taps = self.geometry.pixels, self.geometry.taps * min(self.geometry.nodes, 2)
        rays = torch.empty((pixels, len(views), taps), dtype=torch.int32, device="cpu")
        weights = torch.empty_like(rays, dtype=torch.float32)
        for chunk, tap, ray, weight in self._entries(views, rays.device):
            rays[chunk, :, tap] = ray
            weights[chunk, :, tap] = weight
        kind = np.int32 if rays.numel() < 2**31 else np.int64
        starts = np.arange(pixels + 1, dtype=kind) * (len(views) * taps)
        matrix = sparse.csr_array(
            (weights.numpy().ravel(), rays.numpy().ravel(), starts),
            shape=(pixels, len(views) * self.geometry.rays),
        )
        matrix.eliminate_zeros()
        return matrix.copy() if matrix.nnz < 0.8 * rays.numel() else matrix

    def _streamed(self, views: range, columns: torch.Tensor) -> torch.Tensor:
        slices = columns.shape[1]
        if slices > _FEW_SLICES:
            return SparseRows(self.transpose(views).T.tocsr(), columns.device) @ columns
        rays = columns.new_zeros(slices, len(views) * self.geometry.bins)
        for chunk, _, ray, weight in self._entries(views, columns.device):
            footprints = (columns[chunk].T.contiguous()[..., None] * weight).view(slices, -1)
            rays.scatter_add_(1, ray.long().view(-1).expand_as(footprints), footprints)
        return rays.T.contiguous()

    def _streamed_back(self, views: range, rays: torch.Tensor) -> torch.Tensor:
        total = rays.new_zeros(self.geometry.pixels, rays.shape[1])
        for chunk, _, ray, weight in self._entries(views, rays.device):
            total[chunk] += torch.nn.functional.embedding_bag(
                ray, rays, mode="sum", per_sample_weights=weight
            )
        return total

    def _entries(
        self, views: range, device: torch.device
    ) -> Iterator[tuple[slice, int, torch.Tensor, torch.Tensor]]:
        """Per chunk of pixels and per tap: the ray and the weight, both `(pixels, views)`."""
        geometry, points = self.geometry, self._points.on(device)
        directions = self._directions.on(device)[..., views.start : views.stop].contiguous()
        first_rays = torch.arange(len(views), dtype=torch.int32, device=device) * geometry.bins
        step = max((_CHUNK if device.type == "cpu" else _BLOCK) // len(views), 1)
        taps = geometry.taps
        for start in range(0, geometry.pixels, step):
            checkpoint()
            chunk = slice(start, start + step)
            middle, width, total, zoom = geometry.footprints(points[chunk], directions)
            nodes = None if zoom is None or geometry.nodes == 1 else _nodes(geometry, zoom)
            density = total / width
            # Bin b spans b to b + 1 here. What falls off the detector is cut away.
            low = middle.add_(0.5 - width / 2)
            high = (low + width).clamp_(0, geometry.bins)
            edge = low.clamp_(0, geometry.bins).floor()
            for tap in range(taps):
                ray = edge.clamp(max=geometry.bins - 1).int().add_(first_rays)
                reached = high if tap == taps - 1 else torch.minimum(edge.add_(1), high)
                weight, low = (reached - low).mul_(density), reached
                if nodes is None:
                    yield chunk, tap, ray, weight
                    continue
                ray, upper = ray.mul_(geometry.nodes).add_(nodes[0]), weight * nodes[1]
                yield chunk, 2 * tap, ray, weight.sub_(upper)
                yield chunk, 2 * tap + 1, ray + 1, upper


def _nodes(geometry: Geometry, zoom: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The node below each magnification, and the share of the node above it."""
    low, high = geometry.zoom_range
    position = (zoom - low).mul_((geometry.nodes - 1) / (high - low)).clamp_(0, geometry.nodes - 1)
    below = position.floor().clamp_(max=geometry.nodes - 2)
    return below.int(), position.sub_(below)
