"""The work on one tile."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.files.atomic import writing
from napari_edgerefine.files.saved.runs import START
from napari_edgerefine.measures.amounts import Amounts, amounts_in
from napari_edgerefine.measures.extent import Extent
from napari_edgerefine.pipeline import refined_steps
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.refinement.calibration.record import Calibration
from napari_edgerefine.refinement.report.notes import Note
from napari_edgerefine.refinement.report.report import Report
from napari_edgerefine.refinement.verdict.evidence import Evidence
from napari_edgerefine.tiling.census import Census, census_of
from napari_edgerefine.tiling.layout import Tile, within
from napari_edgerefine.tiling.survey import is_void
from napari_edgerefine.tiling.volume import Volume, measured
from napari_edgerefine.tiling.workspace import Workspace

#: A core of this size needs no overlap to calibrate on.
_ENOUGH_VOXELS = 2**21


def calibration_steps(volume: Volume, tile: Tile) -> Job[Report]:
    """Refine one tile as if it were the whole, for the values that all tiles will share."""
    yield Progress("Reading", 0)
    large = math.prod(tile.core_shape) > _ENOUGH_VOXELS
    region = tile.core if large else tile.region
    arrays, settings = volume.read(region), volume.settings
    # Its verdict only ranks tiles, which is not worth a held-out check.
    settings = settings.replace(acceptance=replace(settings.acceptance, held_out=False))
    problem = volume.problem(region, arrays)
    _, outcome = yield from refined_steps(
        settings, problem, arrays.get("smooth"), region=arrays.get("region")
    )
    # What holds for this tile alone does not belong in the report on the volume.
    context = outcome.report.context
    shared = (note for note in context.notes if note.topic not in ("input", "support"))
    origin = (
        "All tiles share the phase values, noise and response found in the tile at voxel "
        f"{tile.corner}."
    )
    notes = (*shared, *(Note("input", text) for text in volume.inputs.notes), Note("tiles", origin))
    return replace(outcome.report, context=replace(context, notes=notes))


def tile_steps(volume: Volume, tile: Tile, calibration: Calibration, folder: Path) -> Job[None]:
    """Refine a tile, and write its core and then its evidence, which marks it as done."""
    yield Progress("Reading", 0)
    workspace = Workspace(folder)
    workspace.require_reachable()
    fields, evidence, measures = yield from _refined(volume, tile, calibration)
    with writing(folder):
        workspace.write_tile(tile, fields, evidence, *measures)


def _refined(
    volume: Volume, tile: Tile, calibration: Calibration
) -> Job[tuple[dict[str, Array], Evidence | None, tuple[Amounts | None, Census | None]]]:
    settings, arrays = volume.settings, volume.read(tile.region)
    entries = within(
        volume.operator.own_entries(tile.core), volume.operator.cropped(tile.region)[1]
    )
    voxels, smooth = within(tile.core, tile.region), arrays.get("smooth")
    outside = "region" in arrays and not arrays["region"][voxels].any()
    if is_void(arrays) or outside or not measured(arrays)[entries].any():
        lowest = np.asarray(calibration.values[0])
        return (
            {"candidate": lowest, "smooth": lowest, "labels": np.asarray(0)},
            None,
            _empty(volume, tile, calibration, arrays),
        )
    problem = volume.problem(tile.region, arrays)
    region = arrays.get("region")
    del arrays
    job = refined_steps(
        settings, problem, smooth, region=region, known=calibration, core=(voxels, entries)
    )
    start, outcome = yield from job
    fields = {"candidate": outcome.candidate, "smooth": start, "labels": outcome.labels}
    assert outcome.misfit is not None
    assert outcome.start_labels is not None
    misfit = outcome.misfit.round().clip(-127, 127).astype(np.int8)
    fields |= {"misfit": misfit, START: outcome.start_labels}
    kept, report = {name: field[voxels] for name, field in fields.items()}, outcome.report
    census = census_of(
        outcome.extent,
        outcome.smooth,
        tile,
        volume.shape,
        problem.spacing,
        outcome.objects if settings.split else None,
    )
    return kept, report.evidence, (report.amounts, census)


def _empty(
    volume: Volume, tile: Tile, calibration: Calibration, arrays: dict[str, Array]
) -> tuple[Amounts | None, Census | None]:
    """A tile outside the support is all of the lowest phase, as it is in a whole run."""
    region = arrays["region"] != 0 if "region" in arrays else None
    if "support" not in arrays or arrays["support"].any() or not measured(arrays).any():
        return None, None
    labels = np.zeros(arrays["support"].shape, np.uint8)
    shares = np.zeros((len(calibration.values), *labels.shape), np.float32)
    shares[0] = 1
    extent = Extent(labels, shares, region)
    spacing = volume.problem(tile.region, {"data": arrays["data"]}).spacing
    image = arrays.get("smooth", shares[0] * calibration.values[0])
    census = census_of(extent, image, tile, volume.shape, spacing)
    return amounts_in(extent, spacing, within(tile.core, tile.region)), census
