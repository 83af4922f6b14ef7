"""Views that differ by quarter turns or a mirror image, projected with one matrix.

On a square grid, turning the scanner by 90° is the same as turning the image back. So a full scan
needs the matrices of an eighth of its views, applied to eight copies of the image.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.operators.explicit import PerDevice
from napari_edgerefine.operators.xray.geometry import Geometry
from napari_edgerefine.operators.xray.projector import CACHE_BYTES, Projector

# With fewer pixels times views, the matrices are quick to build and copies would only cost time.
_WORTHWHILE = 2**22
# Every base view is taken of every copy. The scan may lack no more than this share of those.
_WASTE = 0.2
# Slices times copies that are projected at once.
_COLUMNS = 16
# Angles that agree to so many decimals of a degree count as equal.
_DECIMALS = 5


class _Symmetry(NamedTuple):
    turns: int
    mirrored: bool


class _Orbits(NamedTuple):
    """View `i` is the view at `bases[base_of[i]]` of the copy `symmetries[copy_of[i]]`."""

    bases: Array
    symmetries: list[_Symmetry]
    base_of: Array
    copy_of: Array


class SymmetricProjector:
    """Does what a `Projector` of `geometry` does."""

    def __init__(self, geometry: Geometry, orbits: _Orbits, cache_bytes: int) -> None:
        self.geometry, self._orbits = geometry, orbits
        self._base = Projector(replace(geometry, angles_deg=orbits.bases), cache_bytes)
        self.working_bytes = self._base.working_bytes + 8 * _COLUMNS * geometry.pixels
        self._views = PerDevice(self._views_per_copy)

    def forward(self, columns: torch.Tensor) -> torch.Tensor:
        bins, slices = self.geometry.bins, columns.shape[1]
        image = columns.view(self.geometry.y.size, -1, slices)
        rays = columns.new_empty(self.geometry.angles_deg.size, bins, slices)
        for batch in self._batches(columns):
            copies = torch.stack([_moved(image, symmetry) for symmetry, _, _ in batch], 2)
            seen = self._base.forward(copies.view(len(columns), -1))
            parts = seen.view(-1, bins, len(batch), slices).unbind(2)
            for (symmetry, views, bases), part in zip(batch, parts, strict=True):
                rays[views] = part[bases].flip(1) if symmetry.mirrored else part[bases]
        return rays.view(-1, slices)

    def adjoint(self, rays: torch.Tensor) -> torch.Tensor:
        side, slices = self.geometry.y.size, rays.shape[1]
        rays, image = rays.view(-1, self.geometry.bins, slices), rays.new_zeros(side, side, slices)
        for batch in self._batches(image.view(-1, slices)):
            seen = rays.new_zeros(len(self._orbits.bases), self.geometry.bins, len(batch), slices)
            for (symmetry, views, bases), part in zip(batch, seen.unbind(2), strict=True):
                part.index_add_(0, bases, rays[views].flip(1) if symmetry.mirrored else rays[views])
            copies = self._base.adjoint(seen.view(-1, len(batch) * slices))
            parts = copies.view(side, side, len(batch), slices).unbind(2)
            for (symmetry, _, _), part in zip(batch, parts, strict=True):
                image += (part.flip(1) if symmetry.mirrored else part).rot90(symmetry.turns)
        return image.view(-1, slices)

    def _batches(self, columns: torch.Tensor) -> list[list[_Copy]]:
        copies, size = self._views.on(columns.device), max(_COLUMNS // columns.shape[1], 1)
        return [copies[first : first + size] for first in range(0, len(copies), size)]

    def _views_per_copy(self, device: torch.device) -> list[_Copy]:
        copies = []
        for number, symmetry in enumerate(self._orbits.symmetries):
            views = np.flatnonzero(self._orbits.copy_of == number)
            pair = torch.from_numpy(np.stack([views, self._orbits.base_of[views]])).to(device)
            copies.append((symmetry, pair[0], pair[1]))
        return copies


#: A symmetry, the views that are taken of its copy, and their base views.
_Copy: TypeAlias = "tuple[_Symmetry, torch.Tensor, torch.Tensor]"
AnyProjector: TypeAlias = Projector | SymmetricProjector


def projector_for(geometry: Geometry, cache_bytes: int = CACHE_BYTES) -> AnyProjector:
    """A symmetric projector where the grid and the angles allow it, and else a plain one."""
    views = geometry.angles_deg.size
    if geometry.pixels * views >= _WORTHWHILE and _is_square(geometry):
        centred = abs(geometry.centre - (geometry.bins - 1) / 2) < 1e-6
        for mirrors in (True, False)[not centred :]:
            orbits = _orbits_of(geometry.angles_deg, mirrors=mirrors)
            bases, copies = len(orbits.bases), len(orbits.symmetries)
            if copies > 1 and views >= (1 - _WASTE) * bases * copies:
                return SymmetricProjector(geometry, orbits, cache_bytes)
    return Projector(geometry, cache_bytes)


def partners_together(angles_deg: Array) -> Array:
    """An order of the views in which any long stretch is as symmetric as the whole scan."""
    return np.argsort(np.abs((angles_deg + 45) % 90 - 45), kind="stable")


def _is_square(geometry: Geometry) -> bool:
    x, y, slack = geometry.x, geometry.y, 1e-6 * geometry.pixel[0]
    if x.size != y.size or geometry.pixel[0] != geometry.pixel[1]:
        return False
    return bool(abs(x[0] + x[-1]) < slack and abs(y[0] + y[-1]) < slack)


def _orbits_of(angles_deg: Array, *, mirrors: bool) -> _Orbits:
    symmetries = [_Symmetry(*each) for each in product(range(4), (False, True)[: 1 + mirrors])]
    turned = [(angles_deg - 90 * turns) * (-1 if mirrored else 1) for turns, mirrored in symmetries]
    bases = np.round(turned, _DECIMALS) % 360
    fits = bases <= 45 if mirrors else bases < 90
    # A view on the border of two sectors goes with the copy that other views need anyway.
    needed = fits[:, fits.sum(axis=0) == 1].any(axis=1, keepdims=True)
    choice = np.argmax(fits * (1 + needed), axis=0)
    used, copy_of = np.unique(choice, return_inverse=True)
    chosen = bases[choice, np.arange(len(choice))].round(_DECIMALS)
    distinct, base_of = np.unique(chosen, return_inverse=True)
    return _Orbits(distinct, [symmetries[number] for number in used], base_of, copy_of)


def _moved(image: torch.Tensor, symmetry: _Symmetry) -> torch.Tensor:
    turned = image.rot90(-symmetry.turns)
    return turned.flip(1) if symmetry.mirrored else turned
