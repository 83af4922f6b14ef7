"""Projection of a large slice in two sparse steps, which together are far smaller than one.

A small patch needs few directions to describe all lines through it, and every patch has the same
matrix. So all patches are first projected at once onto a table of directions and offsets, and each
ray then interpolates the tables of the patches that it crosses. That interpolation adds a blur of
about 0.06 squared bins. The two-level idea is that of hierarchical back-projection.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.operators.explicit import PerDevice
from napari_edgerefine.operators.sparse import SparseRows
from napari_edgerefine.operators.xray.geometry import Geometry
from napari_edgerefine.operators.xray.projector import CACHE_BYTES, Projector
from napari_edgerefine.progress import checkpoint

_SIDES = (8, 16, 32, 64, 128)
# From one direction of the table to the next, the middle of a patch's side moves so many pixels.
_TRAVEL = 0.8
# An entry that serves all patches at once costs this share of one that is fetched for one ray.
_SHARED_COST = 0.1
# Pairs of a ray and a patch that are examined at once.
_CHUNK = 2**18
# Wider fans and other proportions of pixel and bin need more than one width of strip.
_MOST_DEPTH, _MOST_RATIO = 0.35, 2.1


class _Steps(NamedTuple):
    """From the pixels of a patch to its table, and from all tables to the rays."""

    tables: SparseRows
    rays: SparseRows


def patch_projector(geometry: Geometry, least_entries: float) -> PatchProjector | None:
    """The cheapest one, if a plain matrix has `least_entries` and would cost twice as much."""
    ratios = np.divide(geometry.pixel, geometry.pitch)
    plain = geometry.pixels * geometry.angles_deg.size * (1 + ratios.max())
    alike = max(ratios.max(), 1 / ratios.min()) < _MOST_RATIO
    if plain < least_entries or not alike or geometry.divergence * geometry.radius > _MOST_DEPTH:
        return None
    best = min((PatchProjector(geometry, side) for side in _SIDES), key=lambda each: each.cost)
    return best if 2 * best.cost < plain and best.working_bytes < CACHE_BYTES else None


class PatchProjector:
    """Does what a `Projector` of `geometry` does, for patches of `side` pixels."""

    def __init__(self, geometry: Geometry, side: int) -> None:
        self.geometry, self._side = geometry, side
        self._grid = (-(-geometry.y.size // side), -(-geometry.x.size // side))
        self._turns = 4 * math.ceil(math.pi * side / 8 / _TRAVEL)
        reach = side * math.hypot(*geometry.pixel) / 2 + geometry.pitch
        #: The table's offsets are half a bin apart, and this one passes the patch's middle.
        self._middle = math.ceil(2 * reach / geometry.pitch) + 1
        self._matrices = PerDevice(self._build)

    @property
    def _entries(self) -> tuple[float, float]:
        """About how many the two steps have."""
        geometry = self.geometry
        fan = 2 * math.degrees(math.atan(geometry.divergence * geometry.pitch * geometry.bins / 2))
        turns = self._turns * min((np.ptp(geometry.angles_deg) + fan) / 180, 1) + 2
        taps = 2 + 2 * max(geometry.pixel) / geometry.pitch
        crossed = 1.3 * math.prod(self._grid) * self._side * max(geometry.pixel) / geometry.pitch
        return turns * taps * self._side**2, 4 * crossed * geometry.angles_deg.size

    @property
    def cost(self) -> float:
        """In entries of a plain sparse product."""
        shared, single = self._entries
        return shared * max(_SHARED_COST * math.prod(self._grid), 2) + single

    @property
    def working_bytes(self) -> int:
        return int(24 * sum(self._entries))

    def forward(self, columns: torch.Tensor) -> torch.Tensor:
        steps, side, slices = self._matrices.on(columns.device)[0], self._side, columns.shape[1]
        image = columns.view(self.geometry.y.size, self.geometry.x.size, slices)
        missing = [-size % side for size in image.shape[:2]]
        if any(missing):
            image = torch.nn.functional.pad(image, (0, 0, 0, missing[1], 0, missing[0]))
        patches = image.view(self._grid[0], side, self._grid[1], side * slices)
        pixels = torch.unflatten(patches, 3, (side, slices)).permute(1, 3, 0, 2, 4)
        return steps.rays @ (steps.tables @ pixels.reshape(side * side, -1)).view(-1, slices)

    def adjoint(self, rays: torch.Tensor) -> torch.Tensor:
        steps, side, slices = self._matrices.on(rays.device)[1], self._side, rays.shape[1]
        pixels = steps.tables @ (steps.rays @ rays).view(-1, math.prod(self._grid) * slices)
        patches = pixels.view(side, side, *self._grid, slices).permute(2, 0, 3, 1, 4)
        image = patches.reshape(self._grid[0] * side, -1, slices)
        return image[: self.geometry.y.size, : self.geometry.x.size].reshape(-1, slices)

    def _build(self, device: torch.device) -> tuple[_Steps, _Steps]:
        normals, distances = self._lines()
        below = np.minimum((normals * (self._turns / np.pi)).astype(int), self._turns - 1)
        used = np.union1d(below, below + 1)
        tables = self._table_matrix(used * (180 / self._turns))
        rays = self._ray_matrix(normals, distances, below, used)
        return (
            _Steps(SparseRows(tables, device), SparseRows(rays, device)),
            _Steps(SparseRows(tables.T.tocsr(), device), SparseRows(rays.T.tocsr(), device)),
        )

    def _lines(self) -> tuple[Array, Array]:
        """Each ray as `x cos n + y sin n = distance`, with `n` from 0 to π."""
        geometry = self.geometry
        offsets = (np.arange(geometry.bins) - geometry.centre) * geometry.pitch
        slants = np.arctan(offsets * geometry.divergence)
        halves, normals = np.divmod(np.deg2rad(geometry.angles_deg)[:, None] - slants, np.pi)
        return normals.ravel(), (offsets * np.cos(slants) * (1 - 2 * (halves % 2))).ravel()

    def _table_matrix(self, angles_deg: Array) -> Any:
        """Line integrals over strips of one bin, as the means of two half bins."""
        geometry, places = self.geometry, np.arange(self._side) - (self._side - 1) / 2
        y, x = -geometry.pixel[0] * places, geometry.pixel[1] * places
        count = 2 * self._middle + 1
        patch = Geometry(
            y, x, geometry.pixel, angles_deg, count + 1, geometry.pitch / 2, self._middle + 0.5
        )
        halves = Projector(patch, 0).transpose(range(angles_deg.size)).T.tocsr()
        first = (np.arange(angles_deg.size)[:, None] * (count + 1) + np.arange(count)).ravel()
        return (halves[first] + halves[first + 1]) * np.float32(0.5)

    def _ray_matrix(self, normals: Array, distances: Array, below: Array, used: Array) -> Any:
        from scipy import sparse

        geometry, patches, count = self.geometry, math.prod(self._grid), 2 * self._middle + 1
        step, (height, width) = geometry.pitch / 2, geometry.pixel
        down, right = (
            index.ravel() * self._side + (self._side - 1) / 2 for index in np.indices(self._grid)
        )
        centres = [-geometry.x[0] - width * right, height * down - geometry.y[0], np.ones(patches)]
        cos, sin = np.cos(normals), np.sin(normals)
        reach = self._side * (width * np.abs(cos) + height * np.abs(sin)) / (2 * step) + 2
        lines, centre_table, reaches, later = (
            torch.from_numpy(np.asarray(part, np.float32))
            for part in (
                np.stack([cos, sin, distances], 1) / step,
                centres,
                np.minimum(reach, self._middle - 1e-3),
                (normals * (self._turns / np.pi) - below).clip(0, 1),
            )
        )
        origins = torch.from_numpy(np.searchsorted(used, below) * count + self._middle)
        corners = torch.tensor([0, 1, count, count + 1], dtype=torch.int32, device="cpu") * patches
        counts, columns, weights = [], [], []
        for first in range(0, len(lines), max(_CHUNK // patches, 1)):
            checkpoint()
            some = slice(first, first + max(_CHUNK // patches, 1))
            offsets = lines[some] @ centre_table
            crossed = offsets.abs() < reaches[some, None]
            ray, patch = crossed.nonzero(as_tuple=True)
            offset, turned = offsets[ray, patch], later[some][ray]
            left = offset.floor()
            index = (origins[some][ray] + left.long()) * patches + patch
            beyond = offset.sub_(left)
            shares = [a * b for a in (1 - turned, turned) for b in (1 - beyond, beyond)]
            counts.append(crossed.sum(1))
            columns.append(index.int()[:, None] + corners)
            weights.append(torch.stack(shares, 1))
        starts = np.append(0, 4 * torch.cat(counts).numpy().cumsum()).astype(np.int32)
        return sparse.csr_array(
            (torch.cat(weights).numpy().ravel(), torch.cat(columns).numpy().ravel(), starts),
            shape=(len(lines), used.size * count * patches),
        )
