"""Saving a run or its parts, and settings, under names that the user gives."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from napari_edgerefine.errors import InputError
from napari_edgerefine.pipeline import Run
from napari_edgerefine.widgets.model.work.background import single_step
from napari_edgerefine.widgets.model.work.request import Request
from napari_edgerefine.widgets.model.work.worker import Worker

#: Asks the user for a name, given a suggestion and the kinds of file. It confirms a replacement.
AskFile = Callable[[str, str], Path | None]


def _write_report(path: Path, run: Run, *, overwrite: bool) -> None:
    from napari_edgerefine.files.atomic import write_text
    from napari_edgerefine.files.exports.page import report_page

    report = run.outcome.report
    writers: dict[str, Callable[[], str]] = {
        ".html": partial(report_page, run),
        ".md": report.to_markdown,
        ".json": report.to_json,
    }
    if path.suffix.lower() not in writers:
        raise InputError(f"{path}: End the name of a report with one of {', '.join(writers)}.")
    write_text(path, writers[path.suffix.lower()](), overwrite=overwrite)


def _write_run(path: Path, run: Run, *, overwrite: bool) -> None:
    from napari_edgerefine.files.saved.runs import save_run

    # File dialogs confirm the replacement of files only, so a folder is never replaced.
    save_run(path, run, overwrite=False)


def _write_objects(path: Path, run: Run, *, overwrite: bool, phase: int | None = None) -> None:
    from napari_edgerefine.files.exports.object_table import save_objects

    save_objects(path, run, phase=phase, overwrite=overwrite)


def _write_fine_labels(path: Path, run: Run, *, overwrite: bool, zoom: int) -> None:
    from napari_edgerefine.files.exports.fine_labels import save_fine_labels

    save_fine_labels(path, run, zoom, overwrite=overwrite)


def _write_mesh(path: Path, run: Run, *, overwrite: bool) -> None:
    from napari_edgerefine.files.meshes import save_mesh

    save_mesh(path, run, overwrite=overwrite)


@dataclass(frozen=True)
class Export:
    title: str
    help: str
    name: str
    kinds: str
    write: Callable[..., None]
    #: The fewest axes that a result needs for it.
    ndim: int = 1


EXPORTS = (
    Export(
        "Report…",
        "One web page with slices and plots, or Markdown, or JSON.",
        "report.html",
        "Report (*.html *.md *.json)",
        _write_report,
    ),
    Export(
        "Whole run…",
        "A new folder with the result, the report, the inputs and the settings.",
        "run",
        "New folder (*)",
        _write_run,
    ),
    Export(
        "Objects…",
        "A table of each object's size, shape, place and brightness.",
        "objects.csv",
        "Table (*.csv)",
        _write_objects,
    ),
    Export(
        "Pores…",
        "The same for each piece of the lowest phase, open or closed.",
        "pores.csv",
        "Table (*.csv)",
        partial(_write_objects, phase=0),
    ),
    *(
        Export(
            f"Labels ×{zoom}…",
            f"The phases on a grid {zoom} times as fine, for simulation.",
            f"labels-x{zoom}.tif",
            "Image (*.tif *.nii.gz *.npy)",
            partial(_write_fine_labels, zoom=zoom),
        )
        for zoom in (2, 4)
    ),
    Export(
        "Mesh…",
        "The interfaces of a 3-D result as triangles.",
        "interfaces.ply",
        "Mesh (*.ply *.stl *.obj)",
        _write_mesh,
        ndim=3,
    ),
)


def export_run(
    ask: AskFile, worker: Worker, export: Export, run: Run, source: str, painted: Callable[[], Run]
) -> None:
    def write(path: Path, *, overwrite: bool) -> None:
        export.write(path, painted(), overwrite=overwrite)

    mark = "" if run.outcome.accepted else "REFUSED-"
    suggestion = f"{_file_stem(source)}-{mark}{export.name}"
    _save(ask, worker, suggestion, export.kinds, write)


def export_settings(ask: AskFile, worker: Worker, request: Request) -> None:
    def write(path: Path, *, overwrite: bool) -> None:
        from napari_edgerefine.files.saved.settings_files import save_settings

        save_settings(path, request.settings, request.inputs_without_fields(), overwrite=overwrite)

    _save(ask, worker, "settings.json", "Settings (*.json)", write)


def _save(
    ask: AskFile, worker: Worker, suggestion: str, kinds: str, write: Callable[..., None]
) -> None:
    chosen = ask(suggestion, kinds)
    if chosen is None:
        return
    path = chosen if chosen.suffix else chosen.with_suffix(Path(suggestion).suffix)
    # The dialog has asked about the name as typed, and about no other.
    confirmed = path == chosen and path.is_file()
    worker.start(
        "Saving",
        lambda: single_step("saving", partial(write, path, overwrite=confirmed)),
        lambda _: worker.say(f"Saved {path}"),
    )


def _file_stem(name: str) -> str:
    return re.sub(r"\W+", "-", name).strip("-")[:60] or "result"
