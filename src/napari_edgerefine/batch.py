"""One run for each of many files, frames or channels, with one summary table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Literal

from napari_edgerefine.errors import InputError, explain
from napari_edgerefine.files.atomic import write_text
from napari_edgerefine.files.exports.spreadsheets import Cell, csv_text
from napari_edgerefine.files.reading import AnyPath, read_text, reading
from napari_edgerefine.files.saved.runs import holds_run_of, read_report, require_room, save_run
from napari_edgerefine.pipeline import problem_of, run_steps
from napari_edgerefine.progress import Job, Progress, portion
from napari_edgerefine.refinement.report.report import Report
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.tiling.options import Tiling

SUMMARY = "summary.csv"


@dataclass(frozen=True)
class Item:
    """One run of a batch. `load` is called when its turn comes."""

    name: str
    load: Callable[[], tuple[Settings, Inputs]]


@dataclass(frozen=True)
class Row:
    """What became of an item. `message` is the verdict or the error."""

    item: str
    folder: str
    status: Literal["accepted", "refused", "error"]
    message: str
    chi_smooth: float | None = None
    chi_control: float | None = None
    chi_refined: float | None = None
    phase_values: str = ""
    phase_volumes: str = ""
    length_unit: str = ""


@dataclass(frozen=True)
class Saving:
    """How to make and save a run. `objects` and `mesh` add those exports to one made in memory."""

    overwrite: bool = False
    objects: bool = False
    mesh: bool = False
    tiling: Tiling | None = None

    def __post_init__(self) -> None:
        if self.tiling is not None and (self.objects or self.mesh):
            raise InputError("Objects and meshes need the whole result in memory, not in tiles.")

    def steps(self, settings: Settings, inputs: Inputs, folder: Path) -> Job[Report]:
        """Make a run and save it in `folder`, unless the very same run is there already."""
        if self.tiling is not None:
            from napari_edgerefine.tiling.run import tiled_steps

            job = tiled_steps(settings, inputs, folder, self.tiling, overwrite=self.overwrite)
            return (yield from job).report
        if self._is_saved(settings, inputs, folder):
            return read_report(folder)
        require_room(folder, overwrite=self.overwrite)
        if self.mesh:
            from napari_edgerefine.measures.surfaces import require_volume

            require_volume(len(problem_of(settings, inputs).shape))
        run = yield from run_steps(settings, inputs)
        yield Progress("Saving", 1)
        save_run(folder, run, overwrite=self.overwrite, objects=self.objects, mesh=self.mesh)
        return run.outcome.report

    def _is_saved(self, settings: Settings, inputs: Inputs, folder: Path) -> bool:
        exports = {"objects*.csv": self.objects, "interfaces*.ply": self.mesh}
        missing = any(wanted and not any(folder.glob(name)) for name, wanted in exports.items())
        return not missing and holds_run_of(folder, settings, inputs)


def batch_steps(
    items: Sequence[Item], out: AnyPath, saving: Saving | None = None
) -> Job[list[Row]]:
    """Save each item's run in a folder of its own under `out`, going on past any that fails.

    An item whose folder holds a run of the same settings and arrays is not computed again, so the
    same call resumes an interrupted batch. Other runs are replaced only if `saving` says so.
    """
    home = Path(out)
    table = _earlier_rows(home / SUMMARY)
    rows = []
    for number, (item, name) in enumerate(zip(items, _folder_names(items), strict=True)):
        job = _item_steps(item, home / name, saving or Saving())
        span = number / len(items), (number + 1) / len(items)
        try:
            report = yield from portion(job, *span, f"{item.name} ({number + 1} of {len(items)})")
            row = _row(item.name, name, report)
        except Exception as error:
            row = Row(item.name, name, "error", explain(error))
        rows.append(row)
        table[name] = astuple(row)
        write_text(home / SUMMARY, csv_text([_header(), *table.values()]), overwrite=True)
    return rows


def _item_steps(item: Item, folder: Path, saving: Saving) -> Job[Report]:
    yield Progress("Reading", 0)
    return (yield from saving.steps(*item.load(), folder))


def _row(item: str, folder: str, report: Report) -> Row:
    evidence = report.evidence
    return Row(
        item,
        folder,
        "accepted" if report.accepted else "refused",
        report.verdict,
        evidence.smooth.chi,
        evidence.control.chi,
        evidence.refined.chi,
        _listed(report.phase_values),
        _listed(report.phase_volumes),
        report.context.unit or "px",
    )


def _listed(values: tuple[float, ...]) -> str:
    return "; ".join(f"{value:.7g}" for value in values)


def _folder_names(items: Sequence[Item]) -> list[str]:
    """Names that every file system takes, and that differ even where case does not count."""
    names = [re.sub(r"[^\w.-]+", "_", item.name)[-100:].strip("._-") or "item" for item in items]
    counts = Counter(name.casefold() for name in names)
    return [
        name if counts[name.casefold()] == 1 else f"{name}~{number}"
        for number, name in enumerate(names, start=1)
    ]


def _header() -> list[str]:
    return [field.name.replace("_", " ") for field in fields(Row)]


def _earlier_rows(summary: Path) -> dict[str, Sequence[Cell]]:
    """The rows of earlier batches in this folder, by their own folder."""
    if not summary.exists():
        return {}
    with reading(summary, "a summary table"):
        header, *rows = csv.reader(io.StringIO(read_text(summary)))
        if header != _header():
            raise InputError("This is not the summary of a batch. Move it, or choose a new folder.")
        return {row[1]: row for row in rows if row}
