"""Making one run and saving it, unless it is saved already."""

from dataclasses import dataclass
from pathlib import Path

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.saved.runs import holds_run_of, read_report, require_room, save_run
from napari_edgerefine.pipeline import problem_of, run_steps
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.refinement.report.report import Report
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.tiling.options import Tiling


@dataclass(frozen=True)
class Saving:
    """How to make and save a run. `objects`, `mesh`, `nifti` and `zoom` add those exports to it."""

    overwrite: bool = False
    objects: bool = False
    mesh: bool = False
    tiling: Tiling | None = None
    nifti: bool = False
    zoom: int | None = None

    def __post_init__(self) -> None:
        if self.tiling is not None and (self.mesh or self.nifti or self.zoom):
            raise InputError(
                "Meshes, NIfTI and finer labels need the whole result in memory, not in tiles."
            )
        if self.zoom is not None and self.zoom < 1:
            raise InputError(f"The zoom is {self.zoom}; give a whole number, at least 1.")

    def steps(self, settings: Settings, inputs: Inputs, folder: Path) -> Job[Report]:
        """Make a run and save it in `folder`, unless the very same run is there already."""
        if self.tiling is not None:
            from napari_edgerefine.tiling.run import tiled_steps

            job = tiled_steps(settings, inputs, folder, self.tiling, overwrite=self.overwrite)
            tiled = yield from job
            if self.objects:
                tiled.save_tables()
            return tiled.report
        if self._is_saved(settings, inputs, folder):
            return read_report(folder)
        require_room(folder, overwrite=self.overwrite)
        if self.mesh:
            from napari_edgerefine.measures.surfaces import require_volume

            require_volume(len(problem_of(settings, inputs).shape))
        run = yield from run_steps(settings, inputs)
        yield Progress("Saving", 1)
        save_run(
            folder,
            run,
            overwrite=self.overwrite,
            objects=self.objects,
            mesh=self.mesh,
            nifti=self.nifti,
            zoom=self.zoom,
        )
        return run.outcome.report

    def _is_saved(self, settings: Settings, inputs: Inputs, folder: Path) -> bool:
        exports = {
            "objects*.csv": self.objects,
            "interfaces*.ply": self.mesh,
            "*.nii.gz": self.nifti,
            f"labels_x{self.zoom}.*": self.zoom is not None,
        }
        missing = any(wanted and not any(folder.glob(name)) for name, wanted in exports.items())
        return not missing and holds_run_of(folder, settings, inputs)
