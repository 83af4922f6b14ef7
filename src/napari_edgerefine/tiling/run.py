"""A whole run in tiles: survey, calibrate on one tile, refine all, conclude."""

import json
import math
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from napari_edgerefine.errors import InputError
from napari_edgerefine.files import atomic
from napari_edgerefine.files.exports.object_table import placed, table_text
from napari_edgerefine.files.images import read_image
from napari_edgerefine.files.placement import place_zarr_images
from napari_edgerefine.files.reading import AnyPath, reading
from napari_edgerefine.files.saved import manifest, runs
from napari_edgerefine.files.saved.ownership import add_to_listing
from napari_edgerefine.files.saved.settings_files import read_json
from napari_edgerefine.measures.objects import Columns, columns_of, rows_of
from napari_edgerefine.memory import available_bytes, estimate_bytes
from napari_edgerefine.progress import Job, Progress, portion
from napari_edgerefine.refinement.report.context import Context
from napari_edgerefine.refinement.report.report import Report
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.settings.json_text import to_json
from napari_edgerefine.tiling import schedulers, survey, tiles
from napari_edgerefine.tiling.census import CENSUS, Census, read_census, tally_in
from napari_edgerefine.tiling.conclusion import write_conclusion
from napari_edgerefine.tiling.layout import Layout, Tile, fitting_layout, given_layout
from napari_edgerefine.tiling.options import Tiling
from napari_edgerefine.tiling.volume import Volume
from napari_edgerefine.tiling.workspace import Images, Workspace

T = TypeVar("T")

#: Larger tiles would save little overlap, and lose more to an interruption.
_MOST_VOXELS = 12_000_000
#: The share of the free memory that tiles are sized for.
_MEMORY_SHARE = 0.6
#: Labels and crisp fields compress well, but not beyond this.
_LEAST_BYTES_PER_VOXEL = 0.02
_SURVEY_SHARE = 0.03


@dataclass(frozen=True)
class TiledRun:
    """A finished run on the disk. Its images are dask arrays; `fit` holds χ for each tile."""

    report: Report
    folder: Path

    @property
    def candidate(self) -> Any:
        return self._image(runs.marked("candidate.ome.zarr", self.report.accepted))

    @property
    def labels(self) -> Any:
        return self._image(runs.marked("labels.ome.zarr", self.report.accepted))

    @property
    def start_labels(self) -> Any:
        """The thresholded start, which only a refused run keeps."""
        return self._image_if_there(f"{runs.START}.ome.zarr")

    @property
    def misfit(self) -> Any:
        """As in `Outcome`, rounded to whole standard deviations."""
        return self._image_if_there("misfit.ome.zarr")

    @property
    def fit(self) -> Any:
        return self._image("fit.ome.zarr")

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.report.context.spacing

    @property
    def unit(self) -> str | None:
        return self.report.context.unit

    def table(self, phase: int | None = None) -> Columns:
        """As `Outcome.table`. The ids number the rows; no image holds them."""
        if phase not in (None, *range(len(self.report.phase_values))):
            raise InputError(f"The phase is {phase!r}, and this run has no such phase.")
        sums = tally_in(self._census, "pores" if phase == 0 else "objects")
        return rows_of(columns_of(sums, self.spacing, self.report.context.doubt), phase)

    def save_tables(self) -> None:
        """Write objects.csv and pores.csv into the run's folder, unless they are there."""
        affine = self._census["affine"]
        for name, phase in (("objects.csv", None), ("pores.csv", 0)):
            if not (file := self.folder / runs.marked(name, self.report.accepted)).exists():
                table = placed(self.table(phase), affine, self.spacing)
                atomic.write_text(file, table_text(table, self.report), overwrite=False)
                add_to_listing(self.folder, file)

    @cached_property
    def _census(self) -> Census:
        if not (self.folder / CENSUS).exists():
            raise InputError("This run was saved without its objects. Make it again for a table.")
        return read_census(self.folder / CENSUS)

    def _image_if_there(self, name: str) -> Any:
        return self._image(name) if (self.folder / name).exists() else None

    def _image(self, name: str) -> Any:
        data = read_image(self.folder / name).data
        return data[(None,) * (len(self.spacing) - data.ndim)]


def open_tiled(path: AnyPath) -> TiledRun | None:
    """The finished run in a folder, or at its run.json; None unless it was made in tiles."""
    folder = runs.run_folder(path)
    return None if _finished_plan(folder) is None else TiledRun(runs.read_report(folder), folder)


def tiled_steps(
    settings: Settings,
    inputs: Inputs,
    out: AnyPath,
    tiling: Tiling | None = None,
    *,
    overwrite: bool = False,
) -> Job[TiledRun]:
    """Refine a volume that need not fit in memory, and save it in the folder `out`.

    The large arrays of `inputs` may be dask or Zarr arrays, or `Image`s. The run grows in
    `out.partial`, where the same call takes it up again after an interruption.
    """
    yield Progress("Planning", 0)
    folder, tiling = Path(out).resolve(), tiling or Tiling()
    runs.require_room(folder, overwrite=True)
    volume, workspace = Volume.of(settings, inputs), Workspace.beside(folder)
    finished, unfinished = _finished_plan(folder), workspace.plan()
    if finished is None:
        runs.require_room(folder, overwrite=overwrite)
    free = _tile_memory(tiling)
    layout = _layout(volume, tiling, unfinished or finished, free)
    _require_resources(volume, layout, free, folder)
    every = layout.tiles()
    samples = max(survey.SAMPLES // len(every), 64)
    looks = [partial(survey.glance_steps, volume, tile, samples) for tile in every]
    glances = yield from portion(_each(looks, "Reading", tiling), 0, _SURVEY_SHARE)
    plan = _plan(volume, layout, survey.volume_checksums(glances))
    if plan == finished:
        return TiledRun(runs.read_report(folder), folder)
    runs.require_room(folder, overwrite=overwrite)
    if unfinished not in (None, plan) and not overwrite:
        raise InputError(
            f"{workspace.folder} holds an unfinished run with other settings, data or tiles, or by "
            "another version. Repeat that run, choose a new folder, or overwrite it."
        )
    begun = _SURVEY_SHARE
    if unfinished != plan:
        begun += (1 - begun) / (len(every) + 1)
        job = _calibrate(volume, [every[number] for number in survey.richest(glances)], tiling)
        context = yield from portion(job, _SURVEY_SHARE, begun)
        workspace.begin(plan, context, layout, _images(inputs))
    context = workspace.resume()
    tasks = [
        partial(tiles.tile_steps, volume, tile, context.calibration, workspace.folder)
        for tile in every
        if not workspace.is_done(tile)
    ]
    yield from portion(
        _each(tasks, f"Refining {len(tasks)} of {len(every)} tiles", tiling), begun, 1
    )
    yield Progress("Writing the report", 1)
    with atomic.writing(folder):
        masked = sum(glance.masked for glance in glances)
        report = write_conclusion(workspace, volume, layout, context, masked)
        place_zarr_images(workspace.folder, inputs, context.spacing, context.unit)
        record = {**manifest.stamp(report), **plan, "sources": dict(inputs.sources)}
        atomic.write_text(workspace.folder / runs.MANIFEST, to_json(record), overwrite=True)
        workspace.publish(folder, accepted=report.accepted, overwrite=overwrite)
    return TiledRun(report, folder)


def _each(tasks: Sequence[schedulers.Task[T]], stage: str, tiling: Tiling) -> Job[list[T]]:
    if tiling.scheduler is None:
        return schedulers.local_steps(tasks, stage, tiling.workers)
    return schedulers.cluster_steps(tasks, stage, tiling.scheduler)


def _calibrate(volume: Volume, candidates: list[Tile], tiling: Tiling) -> Job[Context]:
    """An artefact makes a tile look rich, so one that is refused has to compete with the next."""
    reports = []
    for number, tile in enumerate(candidates):
        job = _each([partial(tiles.calibration_steps, volume, tile)], "Calibrating", tiling)
        reports += yield from portion(job, number / len(candidates), (number + 1) / len(candidates))
        if reports[-1].accepted:
            return reports[-1].context
    return min(reports, key=lambda report: report.evidence.refined.chi).context


def _tile_memory(tiling: Tiling) -> float:
    if tiling.scheduler is None:
        return available_bytes() / tiling.workers
    return schedulers.task_bytes(tiling.scheduler)


def _layout(volume: Volume, tiling: Tiling, earlier: dict[str, Any] | None, free: float) -> Layout:
    shape, overlap = volume.shape, volume.overlap()
    if tiling.tile is not None:
        return given_layout(shape, overlap, tiling.tile)
    # Free memory changes, and a resumed run must keep its tiles.
    if earlier is not None and earlier["tiles"]["shape"] == list(shape):
        return given_layout(shape, overlap, tuple(earlier["tiles"]["core"]))
    probe = fitting_layout(shape, overlap, _MOST_VOXELS)
    room = _MEMORY_SHARE * free / _tile_bytes(volume, probe)
    return fitting_layout(shape, overlap, int(min(room, 1) * math.prod(probe.largest)))


def _tile_bytes(volume: Volume, layout: Layout) -> int:
    region = tuple(slice(0, size) for size in layout.largest)
    return estimate_bytes(volume.operator.cropped(region)[0])


def _require_resources(volume: Volume, layout: Layout, free: float, folder: Path) -> None:
    if (needed := _tile_bytes(volume, layout)) > free:
        raise InputError(
            f"Tiles of {layout.largest} voxels, overlap included, need about {needed / 1e9:.3g} GB "
            f"of memory, and {free / 1e9:.3g} GB are available to each. Choose smaller tiles "
            "or fewer workers, crop the PSF, or bin the data."
        )
    least = _LEAST_BYTES_PER_VOXEL * math.prod(layout.shape)
    disk = shutil.disk_usage(next(place for place in folder.parents if place.exists())).free
    if least > disk:
        raise InputError(
            f"The result needs at least {least / 1e9:.3g} GB on the disk of {folder}, and "
            f"{disk / 1e9:.3g} GB are free. Make room, or choose another place."
        )


def _plan(volume: Volume, layout: Layout, checksums: dict[str, str]) -> dict[str, Any]:
    """All that decides the result, as it reads back from JSON."""
    plan = {**manifest.identity(volume.settings, volume.inputs, checksums), "tiles": asdict(layout)}
    plain: dict[str, Any] = json.loads(to_json(plan))
    return plain


def _finished_plan(folder: Path) -> dict[str, Any] | None:
    if not runs.is_run(folder):
        return None
    with reading(folder / runs.MANIFEST, "a saved run"):
        record = read_json(folder / runs.MANIFEST)
    others = ("format", "accepted", "sources")
    return {k: v for k, v in record.items() if k not in others} if "tiles" in record else None


def _images(inputs: Inputs) -> Images:
    start = inputs.data if inputs.smooth is None else inputs.smooth
    dtype = np.float32 if np.can_cast(start.dtype, np.float32) else np.float64
    made: Images = {"smooth": dtype} if inputs.smooth is None else {}
    return {"candidate": dtype, "labels": np.uint8, runs.START: np.uint8, "misfit": np.int8, **made}
