"""The table of a run in tiles: each tile tallies its core, and objects are joined across the cuts.

A tile also looks a little beyond its core. An object that it sees there is the same as the one
that the neighbour has on those voxels.
"""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from itertools import product
from pathlib import Path
from typing import TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.files.atomic import new_file
from napari_edgerefine.files.reading import reading
from napari_edgerefine.measures.extent import Extent
from napari_edgerefine.measures.instances import objects_of, pores_of
from napari_edgerefine.measures.objects import Tally, tally
from napari_edgerefine.tiling.layout import Layout, Tile, within

#: Arrays by name, as in an .npz file. Names start with one of `KINDS`.
Census: TypeAlias = dict[str, Array]
KINDS = ("objects", "pores")
#: The file of a finished run that holds the joined tallies, and the affine of its field.
CENSUS = "census.npz"
#: In voxels: how far partly filled voxels and normals reach, and how deep ids are compared.
_HALO, _SEAM = 3, 2


def census_of(
    whole: Extent,
    image: Array,
    tile: Tile,
    shape: Shape,
    spacing: tuple[float, ...],
    divided: Array | None = None,
) -> Census:
    """From fields on the tile's region. `divided` are its objects, if touching ones were split."""
    around = tuple(
        slice(max(core.start - _HALO, region.start), min(core.stop + _HALO, region.stop))
        for core, region in zip(tile.core, tile.region, strict=True)
    )
    box, core = within(around, tile.region), within(tile.core, around)
    region = None if whole.region is None else whole.region[box]
    extent = Extent(whole.labels[box], whole.shares[(slice(None), *box)], region)
    corner = [cut.start for cut in around]
    # How far each voxel lies outside the core, or inside it if negative.
    depths: Array = np.full(extent.labels.shape, -_HALO, np.int8)
    for axis, (cut, size) in enumerate(zip(core, depths.shape, strict=True)):
        places, layers = np.arange(size), np.moveaxis(depths, axis, -1)
        beyond = np.maximum(cut.start - places - 1, places - cut.stop).clip(-_HALO).astype(np.int8)
        np.maximum(layers, beyond, out=layers)
    objects = objects_of(extent.labels, spacing) if divided is None else divided[box]
    census: Census = {}
    for kind, ids in zip(KINDS, (objects, pores_of(extent.members(0))), strict=True):
        sums = tally(extent, ids, image[box], spacing, core, corner)
        census |= {f"{kind}.{name}": values for name, values in vars(sums).items()}
        for side, low in (("inner", -_SEAM), ("outer", 0)):
            seam = np.nonzero((ids > 0) & (depths >= low) & (depths < low + _SEAM))
            places = np.ravel_multi_index(tuple(np.add(seam, np.c_[corner])), shape)
            census[f"{kind}.{side}"] = np.stack([places, ids[seam]])
    return census


def write_census(file: Path, census: Census) -> None:
    with new_file(file, overwrite=True) as draft, draft.open("wb") as stream:
        np.savez_compressed(stream, allow_pickle=False, **census)


def read_census(file: Path) -> Census:
    with reading(file, "the sums behind a table"), np.load(file) as stored:
        return dict(stored)


def tally_in(census: Census, kind: str) -> Tally:
    return Tally(**{field.name: census[f"{kind}.{field.name}"] for field in fields(Tally)})


def joined_census(layout: Layout, read: Callable[[Tile], Census | None], *, split: bool) -> Census:
    """The tallies of the whole volume, with ids from 1 up."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    tiles = {tile.index: tile for tile in layout.tiles()}
    result: Census = {}
    for kind in KINDS:
        parts = {index: tally_in(own, kind) for index, tile in tiles.items() if (own := read(tile))}
        counts = [int(part.ids.max(initial=0)) + 1 for part in parts.values()]
        firsts, total = dict(zip(parts, np.cumsum([0, *counts]), strict=False)), sum(counts)
        links = np.concatenate(
            [
                np.zeros((2, 0), int),
                *(
                    pairs + np.c_[[firsts[index], firsts[other]]]
                    for index in parts
                    for other, pairs in _links(index, tiles, read, kind, split and kind != "pores")
                ),
            ],
            axis=1,
        )
        phases = np.zeros(total, int)
        for index, part in parts.items():
            phases[firsts[index] + part.ids] = part.phase
        links = links[:, phases[links[0]] == phases[links[1]]]
        graph = coo_array((np.ones(links.shape[1], bool), tuple(links)), (total, total))
        groups = connected_components(graph, directed=False)[1]
        whole = Tally.joined([replace(p, ids=groups[firsts[i] + p.ids]) for i, p in parts.items()])
        kept = {name: values[whole.voxels > 0] for name, values in vars(whole).items()}
        kept["ids"] = np.arange(1, len(kept["ids"]) + 1)
        result |= {f"{kind}.{name}": values for name, values in kept.items()}
    return result


def _links(
    index: tuple[int, ...],
    tiles: dict[tuple[int, ...], Tile],
    read: Callable[[Tile], Census | None],
    kind: str,
    split: bool,
) -> Iterator[tuple[tuple[int, ...], Array]]:
    """For each neighbour, the pairs of ids that are one object."""
    own = read(tiles[index])
    assert own is not None
    places, ids = own[f"{kind}.outer"]
    for other in product(*(range(at - 1, at + 2) for at in index)):
        if other == index or other not in tiles or not (theirs := read(tiles[other])):
            continue
        their_places, their_ids = theirs[f"{kind}.inner"]
        _, here, there = np.intersect1d(places, their_places, True, True)
        scale = int(their_ids.max(initial=0)) + 1
        codes, counts = np.unique(ids[here] * scale + their_ids[there], return_counts=True)
        pairs = np.stack(np.divmod(codes, scale))
        if split:  # Two tiles may divide a neck a voxel apart.
            halves = [np.bincount(side, counts)[side] / 2 for side in pairs]
            pairs = pairs[:, counts > np.maximum(*halves)]
        yield other, pairs
