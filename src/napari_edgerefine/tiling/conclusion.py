"""From the evidence of all tiles to one verdict, a map of the fit, and their files."""

import operator
from dataclasses import replace
from functools import reduce

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.files.exports.spreadsheets import Cell, csv_text
from napari_edgerefine.files.images import read_image
from napari_edgerefine.files.placement import field_affine
from napari_edgerefine.files.saved import runs
from napari_edgerefine.refinement.report.context import Context
from napari_edgerefine.refinement.report.notes import Note
from napari_edgerefine.refinement.report.report import Report, conclude
from napari_edgerefine.refinement.verdict.evidence import Evidence
from napari_edgerefine.tiling.census import CENSUS, joined_census, write_census
from napari_edgerefine.tiling.layout import Layout, Tile
from napari_edgerefine.tiling.volume import Volume
from napari_edgerefine.tiling.workspace import Workspace


def write_conclusion(
    workspace: Workspace, volume: Volume, layout: Layout, context: Context, masked: int
) -> Report:
    """Judge the volume, and write the reports, the fit map and the settings."""
    tiles = layout.tiles()
    evidence = [workspace.evidence(tile) for tile in tiles]
    fit = np.array([np.nan if each is None else each.refined.chi for each in evidence])
    worst = tiles[int(np.nanargmax(fit))]
    notes = (Note("tiles", text) for text in _notes(layout, fit, worst, masked))
    context = replace(context, notes=(*context.notes, *notes))
    total = reduce(operator.add, (each for each in evidence if each is not None))
    report = conclude(total, context, volume.settings.acceptance)
    report = replace(
        report, amounts=reduce(operator.add, filter(None, map(workspace.amounts, tiles)))
    )
    census = joined_census(layout, workspace.census, split=context.split)
    census["affine"] = field_affine(volume.inputs, context.spacing, context.unit)
    write_census(workspace.folder / CENSUS, census)
    fit = fit.reshape(layout.counts)
    workspace.write_fit(fit, layout, context)
    table = csv_text([_header(fit.ndim), *map(_row, tiles, evidence)])
    (workspace.folder / "tiles.csv").write_text(table, encoding="utf-8", newline="")
    runs.write_inputs(workspace.folder, volume.settings, volume.inputs, {})
    runs.write_reports(workspace.folder, report, _page(workspace, volume, report, fit, worst))
    return report


def _notes(layout: Layout, fit: Array, worst: Tile, masked: int) -> list[str]:
    notes = [
        f"The volume was refined in {fit.size} tiles of {layout.core} voxels, each grown by "
        f"{layout.overlap} into its neighbours.",
        f"χ per tile runs from {np.nanmin(fit):.3g} to {np.nanmax(fit):.3g}; the worst tile starts "
        f"at voxel {worst.corner}.",
    ]
    if masked:
        notes.append(f"{masked} NaN or infinite entries of the data were masked.")
    if void := np.count_nonzero(np.isnan(fit)):
        notes.append(
            f"{void} tiles had no measured entry or lay outside the support. They hold the lowest "
            "phase, and are left out of the verdict."
        )
    return notes


def _header(ndim: int) -> list[Cell]:
    corners = [f"{end} {axis}" for end in ("start", "stop") for axis in "zyx"[-ndim:]]
    return [*corners, "chi smooth", "chi control", "chi refined"]


def _row(tile: Tile, evidence: Evidence | None) -> list[Cell]:
    fits = () if evidence is None else (evidence.smooth, evidence.control, evidence.refined)
    corners = [*tile.corner, *(cut.stop for cut in tile.core)]
    return [*corners, *(fit.chi for fit in fits)]


def _page(workspace: Workspace, volume: Volume, report: Report, fit: Array, worst: Tile) -> str:
    # Matplotlib loads slowly, and an impossible job is to be refused at once.
    from napari_edgerefine.files.exports import page

    def part(name: str) -> Array:
        image = read_image(workspace.folder / f"{name}.ome.zarr")
        # An image of one slice opens without its z axis.
        return image[worst.core[-image.ndim :]].reshape(worst.core_shape)

    given = volume.inputs.smooth is not None
    smooth = volume.read(worst.core, own=True)["smooth"] if given else part("smooth")
    shown = page.pictures(smooth, part("candidate"), part("labels"), report)
    pictures = {f"{title} of the worst tile": figure for title, figure in shown.items()}
    pictures["Fit per tile"] = page.fit_map(fit)
    return page.page(report, pictures, volume.inputs.sources, volume.settings.to_json())
