"""The commands `refine`, `reconstruct` and `demo`."""

from functools import partial
from pathlib import Path
from typing import Any

from napari_edgerefine.batch import Item, Saving, batch_steps, closing_words
from napari_edgerefine.batch.loading import Source
from napari_edgerefine.commands.arguments import is_range, loader_from, numbers, sources_from
from napari_edgerefine.commands.terminal import Exit, say, watched
from napari_edgerefine.files.images import require_image_name, write_image
from napari_edgerefine.files.placement import image_keywords
from napari_edgerefine.files.saved.runs import START
from napari_edgerefine.pipeline import problem_of
from napari_edgerefine.reconstruction.starts import reconstruct_steps
from napari_edgerefine.refinement.report.report import Report
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.tiling.options import Tiling


def refine(
    data: list[str],
    out: Path,
    smooth: list[str] | None,
    frame: str | None,
    channel: str | None,
    objects: bool,
    mesh: bool,
    nifti: bool,
    zoom: int | None,
    tiled: bool,
    tile: str | None,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
    **options: Any,
) -> Exit:
    tiled = tiled or (tile, workers, scheduler) != (None, None, None)
    core = None if tile is None else numbers(tile, "--tile", int)
    tiling = Tiling(core, 1 if workers is None else workers, scheduler) if tiled else None
    saving = Saving(overwrite, objects, mesh, tiling, nifti, zoom)
    load = partial(loader_from(**options).load, lazy=tiled)
    items = [
        Item(name, partial(load, at), at.identity)
        for name, at in sources_from(data, smooth, frame, channel)
    ]
    if len(data) == 1 and not (is_range(frame) or is_range(channel)):
        return _announce(watched(saving.steps(*items[0].load(), out)), out)
    rows = watched(batch_steps(items, out, saving))
    for row in rows:
        say(f"{row.item}: {'Error: ' * (row.status == 'error')}{row.message}")
    for sentence in closing_words(rows, out):
        say(sentence)
    statuses = {row.status for row in rows}
    return (
        Exit.ERROR if "error" in statuses else Exit.REFUSED if "refused" in statuses else Exit.DONE
    )


def reconstruct(
    data: str, out: Path, frame: int | None, channel: int | None, overwrite: bool, **options: Any
) -> Exit:
    require_image_name(out, overwrite=overwrite)
    settings, inputs = loader_from(**options).load(Source(data, None, frame, channel))
    problem = problem_of(settings, inputs)
    smooth = watched(reconstruct_steps(problem, settings.start, device=settings.device))
    placed = image_keywords(inputs, problem.spacing, problem.unit)
    write_image(out, smooth, **placed, overwrite=overwrite)
    for note in (*problem.operator.notes, *problem.notes):
        say(note)
    say(f"Saved {out}")
    return Exit.DONE


def demo(out: Path | None, sample: str, overwrite: bool) -> Exit:
    from napari_edgerefine.samples.catalogue import load

    scene = load(sample)
    if out is None:
        from napari_edgerefine.widgets.demo import open_demo

        open_demo(sample)
        return Exit.DONE
    phases = {"levels": scene.levels, "method.free_phases": scene.free_phases}
    settings = Settings(physics=scene.physics).changed(phases)
    inputs = Inputs(**vars(scene.setting()), truth=scene.truth, sources={"data": scene.title})
    return _announce(watched(Saving(overwrite).steps(settings, inputs, out)), out)


def _announce(report: Report, out: Path) -> Exit:
    say(report.verdict)
    for name, fraction, interval, _ in report.measured().rows:
        say(f"{name}: {fraction}" + f" ({interval})" * bool(interval))
    for advice in report.advice:
        say(f"- {advice}")
    if report.remedy is not None:
        say(f"  To try that, {report.remedy.command_line}.")
    if not report.accepted:
        say(f"The thresholded start is saved as {START}, and where the fit fails as misfit.")
    say(f"The run is in {out}; its report is {out / 'report.html'}")
    return Exit.DONE if report.accepted else Exit.REFUSED
