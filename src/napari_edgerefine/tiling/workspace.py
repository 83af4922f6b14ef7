"""The folder in which a tiled run grows, and from which it resumes."""

import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files import atomic
from napari_edgerefine.files.formats import ome_zarr
from napari_edgerefine.files.reading import reading
from napari_edgerefine.files.saved import runs
from napari_edgerefine.files.saved.records import context_from, record_from
from napari_edgerefine.files.saved.settings_files import read_json
from napari_edgerefine.measures.amounts import Amounts
from napari_edgerefine.refinement.report.context import Context
from napari_edgerefine.refinement.verdict.evidence import Evidence
from napari_edgerefine.settings.json_text import to_json
from napari_edgerefine.tiling.census import Census, read_census, write_census
from napari_edgerefine.tiling.layout import Layout, Tile

Images = dict[str, DTypeLike]
_PROGRESS = "progress"
_JUDGED = ("candidate.ome.zarr", "labels.ome.zarr")


@dataclass(frozen=True)
class Workspace:
    """`progress/plan.json` says which run this is. A tile is done once its evidence is there."""

    folder: Path

    @classmethod
    def beside(cls, out: Path) -> "Workspace":
        return cls(out.with_name(f"{out.name}.partial"))

    def plan(self) -> dict[str, Any] | None:
        """The plan of the unfinished run that is here, if any."""
        file = self._record("plan")
        if file.exists():
            with reading(file, "the plan of a run"):
                return read_json(file)
        if self.folder.exists() and not atomic.is_empty_folder(self.folder):
            raise InputError(f"{self.folder} is needed for unfinished tiles. Move it away.")
        return None

    def begin(self, plan: dict[str, Any], context: Context, layout: Layout, images: Images) -> None:
        """Start afresh, with empty images. An unfinished run that is here is dropped."""
        with atomic.draft_folder(self.folder) as draft:
            for name, dtype in images.items():
                path = draft / f"{name}.ome.zarr"
                ome_zarr.create(
                    path, layout.shape, dtype, layout.chunks, context.spacing, context.unit
                )
            Workspace(draft)._write("plan", plan)
            Workspace(draft)._write("context", asdict(context))
            earlier = [entry.name for entry in self.folder.glob("*")]
            atomic.publish(draft, self.folder, last=_PROGRESS, replaces=earlier)

    def resume(self) -> Context:
        """The calibration of the unfinished run."""
        for name in _JUDGED:
            if (refused := self.folder / runs.marked(name, accepted=False)).exists():
                refused.rename(self.folder / name)
        with reading(self._record("context"), "the calibration of a run"):
            return context_from(read_json(self._record("context")))

    def require_reachable(self) -> None:
        if not self._record("plan").exists():
            raise InputError(
                f"A worker cannot see {self.folder}. On a cluster, the inputs and the output must "
                "lie on a file system that all workers share."
            )

    def is_done(self, tile: Tile) -> bool:
        return self._record(tile.name).exists()

    def write_tile(
        self,
        tile: Tile,
        fields: dict[str, Array],
        evidence: Evidence | None,
        amounts: Amounts | None,
        census: Census | None,
    ) -> None:
        for name, field in fields.items():
            if (image := self.folder / f"{name}.ome.zarr").exists():
                ome_zarr.write_region(image, tile.core, field)
        if census is not None:
            write_census(self._record(tile.name).with_suffix(".npz"), census)
        records = {"evidence": evidence, "amounts": amounts}
        self._write(tile.name, {name: each and asdict(each) for name, each in records.items()})

    def amounts(self, tile: Tile) -> Amounts | None:
        with reading(self._record(tile.name), "the evidence of a tile"):
            stored = read_json(self._record(tile.name))["amounts"]
            return None if stored is None else record_from(Amounts, stored)

    def census(self, tile: Tile) -> Census | None:
        file = self._record(tile.name).with_suffix(".npz")
        return read_census(file) if file.exists() else None

    def evidence(self, tile: Tile) -> Evidence | None:
        """None for a tile in which nothing was measured, or no object may be."""
        with reading(self._record(tile.name), "the evidence of a tile"):
            stored = read_json(self._record(tile.name))["evidence"]
            return None if stored is None else record_from(Evidence, stored)

    def write_fit(self, fit: Array, layout: Layout, context: Context) -> None:
        """An image with one voxel per tile, which lies on that tile."""
        sides = np.multiply(layout.core, context.spacing)
        origin = tuple(((sides - context.spacing) / 2).tolist())
        path = self.folder / "fit.ome.zarr"
        scale = tuple(sides.tolist())
        ome_zarr.create(path, fit.shape, np.float32, fit.shape, scale, context.unit, origin)
        ome_zarr.write_region(path, (slice(None),) * fit.ndim, fit)

    def publish(self, out: Path, *, accepted: bool, overwrite: bool) -> None:
        for name in _JUDGED:
            (self.folder / name).rename(self.folder / runs.marked(name, accepted))
        if accepted and (start := self.folder / f"{runs.START}.ome.zarr").exists():
            shutil.rmtree(start)
        runs.publish(self.folder, out, overwrite=overwrite)
        shutil.rmtree(out / _PROGRESS)

    def _record(self, name: str) -> Path:
        return self.folder / _PROGRESS / f"{name}.json"

    def _write(self, name: str, values: dict[str, Any]) -> None:
        atomic.write_text(self._record(name), to_json(values), overwrite=True)
