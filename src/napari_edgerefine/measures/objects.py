"""The size, surface, shape and brightness of each object, for all objects at once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import combinations_with_replacement
from typing import TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.measures import areas
from napari_edgerefine.measures.amounts import Doubt
from napari_edgerefine.measures.extent import Extent
from napari_edgerefine.measures.instances import numbered, with_fringes

#: Columns of equal length, by name.
Columns: TypeAlias = dict[str, Array]
_EXTREMES = {"phase": np.maximum, "darkest": np.minimum, "brightest": np.maximum}


@dataclass(frozen=True)
class Tally:
    """Sums with a row per object, so that the parts of an object in several tiles add up.

    `filled` and its moments are in voxels. `interface` is the part of `surface` that meets another
    phase, and `border` counts the voxels on the edge of what is measured.
    """

    ids: Array
    phase: Array
    voxels: Array
    border: Array
    filled: Array
    moments: Array
    second_moments: Array
    surface: Array
    interface: Array
    brightness: Array
    darkest: Array
    brightest: Array

    @classmethod
    def joined(cls, parts: Sequence[Tally]) -> Tally:
        """Rows with the same id become one."""
        ids = np.concatenate([part.ids for part in parts])
        order = np.argsort(ids, kind="stable")
        present, starts = np.unique(ids[order], return_index=True)
        sums = {
            name: _EXTREMES.get(name, np.add).reduceat(
                np.concatenate([getattr(part, name) for part in parts])[order], starts
            )
            for name in (field.name for field in fields(cls)[1:])
        }
        return cls(present, **sums)


def tally(
    extent: Extent,
    ids: Array,
    image: Array,
    spacing: tuple[float, ...],
    core: Region = (),
    corner: Sequence[int] | None = None,
) -> Tally:
    """The sums over the `core` of a field whose first voxel has the index `corner`.

    Each voxel with an id counts for its own phase, and partly filled voxels for their neighbour.
    """
    present, rows = numbered(ids)
    counted = np.zeros(ids.shape, bool)
    counted[core] = True
    sums = _Sums(len(present), ids.shape, counted.ravel(), spacing)
    members = np.flatnonzero((rows > 0) & counted)
    own, values = rows.ravel()[members], image.ravel()[members].astype(float)
    darkest, brightest = np.full(len(present), np.inf), np.full(len(present), -np.inf)
    np.minimum.at(darkest, own, values)
    np.maximum.at(brightest, own, values)
    phases = np.zeros(len(present), np.uint8)
    phases[rows] = extent.labels
    for phase in np.unique(phases[1:]):
        share = extent.share(phase)
        owners = with_fringes(rows * (extent.labels == phase), share)
        sums.add_volumes(owners, share, corner or (0,) * ids.ndim)
        sums.add_surfaces(owners, share, extent.inside)
    columns = (
        present,
        phases,
        sums.per_row(own),
        sums.per_row(own[extent.border.ravel()[members]]),
        sums.filled,
        sums.moments,
        sums.second_moments,
        sums.surface,
        sums.interface,
        sums.per_row(own, values),
        darkest,
        brightest,
    )
    return Tally(*(column[1:] for column in columns))


class _Sums:
    """Row 0 takes what belongs to no object."""

    def __init__(
        self, rows: int, shape: tuple[int, ...], counted: Array, spacing: tuple[float, ...]
    ) -> None:
        self.shape, self.counted, self.spacing, ndim = shape, counted, spacing, len(shape)
        self.filled, self.surface, self.interface = np.zeros((3, rows))
        self.moments, self.second_moments = np.zeros((rows, ndim)), np.zeros((rows, ndim, ndim))

    def per_row(self, rows: Array, weights: Array | None = None) -> Array:
        return np.bincount(rows, weights, len(self.filled))

    def add_volumes(self, owners: Array, share: Array, corner: Sequence[int]) -> None:
        voxels = np.flatnonzero((owners.ravel() > 0) & self.counted)
        rows, weights = owners.ravel()[voxels].astype(np.intp), share.ravel()[voxels].astype(float)
        places = np.unravel_index(voxels, self.shape)
        self.filled += self.per_row(rows, weights)
        for axis, (place, size) in enumerate(zip(places, self.shape, strict=True)):
            face = math.prod(self.spacing) / self.spacing[axis]
            for end in (place == 0, place == size - 1):
                self.surface += face * self.per_row(rows[end], weights[end])
            place += corner[axis]
            self.moments[:, axis] += self.per_row(rows, weights * place)
        for first, second in combinations_with_replacement(range(len(places)), 2):
            products = self.per_row(rows, weights * (places[first] * places[second]))
            self.second_moments[:, second, first] += products

    def add_surfaces(self, owners: Array, share: Array, inside: Array | None) -> None:
        flat = owners.ravel()
        for faces in areas.interface_faces(share, self.spacing):
            rows = flat[faces.inner] * self.counted[faces.inner]
            self.surface += (whole := self.per_row(rows, faces.areas))
            if inside is not None:
                rows *= inside.ravel()[faces.inner] & inside.ravel()[faces.outer]
            self.interface += whole if inside is None else self.per_row(rows, faces.areas)
        for faces in areas.contact_faces(owners, share, self.spacing):
            for side in (faces.inner, faces.outer):
                self.surface += self.per_row(flat[side] * self.counted[side], faces.areas)


def columns_of(sums: Tally, spacing: tuple[float, ...], doubt: Doubt | None) -> Columns:
    """The table in physical units. An image has areas and perimeters."""
    ndim, filled = len(spacing), sums.filled.clip(1e-9)
    size, surface, roundness = (
        ("volume", "surface", "sphericity") if ndim == 3 else ("area", "perimeter", "circularity")
    )
    volumes = filled * math.prod(spacing)
    surfaces = areas.closed_surfaces(sums.surface, volumes, spacing)
    margins = np.nan if doubt is None else doubt.margins(sums.interface)
    least, most = (volumes - margins).clip(0), volumes + margins
    centres = sums.moments / filled[:, None]
    spread = sums.second_moments / filled[:, None, None] - centres[:, None] * centres[:, :, None]
    # Sheppard's correction, since shares are means over voxels.
    spread = (spread - np.eye(ndim) / 12) * np.outer(spacing, spacing)
    axes = 2 * np.sqrt((ndim + 2) * np.linalg.eigvalsh(spread).clip(0))[:, ::-1]
    names = ("major", "middle", "minor") if ndim == 3 else ("major", "minor")
    return {
        "object": sums.ids,
        "phase": sums.phase,
        "voxels": sums.voxels,
        size: volumes,
        f"{size}_low": least,
        f"{size}_high": most,
        surface: surfaces,
        "equivalent_diameter": areas.ball_diameters(volumes, ndim),
        "equivalent_diameter_low": areas.ball_diameters(least, ndim),
        "equivalent_diameter_high": areas.ball_diameters(most, ndim),
        roundness: (areas.ball_surfaces(volumes, ndim) / surfaces) ** (4 - ndim),
        **{f"{name}_axis": axis for name, axis in zip(names, axes.T, strict=True)},
        **{f"centroid_{n}": at for n, at in zip("zyx"[-ndim:], (centres * spacing).T, strict=True)},
        "mean_intensity": sums.brightness / sums.voxels.clip(1),
        "min_intensity": sums.darkest,
        "max_intensity": sums.brightest,
        "touches_border": sums.border > 0,
    }


def rows_of(columns: Columns, phase: int | None) -> Columns:
    """A copy with the rows of one phase, or all. Pores that touch the border are open."""
    rows = np.flatnonzero((columns["phase"] == phase) | (phase is None))
    chosen = {name: column[rows] for name, column in columns.items()}
    return chosen | {"open": chosen["touches_border"].copy()} if phase == 0 else chosen
