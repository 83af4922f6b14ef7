"""The loop over the items of a batch."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from napari_edgerefine.batch.ledger import PENDING, Ledger
from napari_edgerefine.batch.saving import Saving
from napari_edgerefine.batch.summary import SUMMARY, Row
from napari_edgerefine.errors import InputError, explain
from napari_edgerefine.files.reading import AnyPath
from napari_edgerefine.files.saved.ownership import marked
from napari_edgerefine.files.saved.runs import holds_data_of, read_report
from napari_edgerefine.progress import Job, Progress, portion
from napari_edgerefine.refinement.report.report import Report
from napari_edgerefine.settings import Inputs, Settings

_WAIT_SECONDS = 0.2


@dataclass(frozen=True)
class Item:
    """One run of a batch. `load` is called when its turn comes.

    `source` tells items of the same name apart, also from one batch to the next: a full path, say.
    """

    name: str
    load: Callable[[], tuple[Settings, Inputs]]
    source: str = ""


def batch_steps(
    items: Sequence[Item], out: AnyPath, saving: Saving | None = None
) -> Job[list[Row]]:
    """Save each item's run in a folder of its own under `out`, going on past any that fails.

    An item whose folder holds a run of the same settings and arrays is not computed again, so the
    same call resumes an interrupted batch. Other runs are replaced only if `saving` says so; else
    the item is returned as an error, and the summary goes on listing the run that is there.
    """
    sources = _sources(items)
    ledger = Ledger(Path(out), set(sources))
    ledger.require_usable()
    rows = []
    for number, (item, source) in enumerate(zip(items, sources, strict=True)):
        stage = f"{number + 1} of {len(items)}: {item.name}"
        job = _item_steps(item, source, stage, ledger, saving or Saving())
        row = yield from portion(job, number / len(items), (number + 1) / len(items))
        rows.append(row)
        ledger.record(_listed(row, ledger.home))
    return rows


def closing_words(rows: Sequence[Row], out: Path) -> list[str]:
    """How a batch went, and where its summary is."""
    counts = Counter(row.status for row in rows)
    tally = f"{counts['accepted']} accepted, {counts['refused']} refused, {counts['error']} failed."
    if not (out / PENDING).exists():
        return [tally, f"Saved {out / SUMMARY}"]
    return [
        tally,
        f"{out / SUMMARY} is open or unreadable, so the new rows are in {PENDING} beside it.",
        "Close it, or save it as UTF-8, and repeat the batch to add them.",
    ]


def _sources(items: Sequence[Item]) -> list[str]:
    """Items that have only their name, and share it, are told apart by their order."""
    seen: Counter[str] = Counter()
    sources = []
    for item in items:
        seen[item.name] += 1
        sources.append(item.source or f"{item.name} #{seen[item.name]}")
    return sources


def _item_steps(item: Item, source: str, stage: str, ledger: Ledger, saving: Saving) -> Job[Row]:
    yield Progress(stage, 0)
    try:
        settings, inputs = item.load()
    except Exception as error:
        folder = ledger.folder_for(item.name, source, lambda _: False)
        return Row(item.name, folder, "error", explain(error))
    folder = ledger.folder_for(item.name, source, partial(holds_data_of, inputs=inputs))
    try:
        job = portion(saving.steps(settings, inputs, ledger.home / folder), 0, 1, stage)
        report = yield from _alone(job, ledger.home / f".{folder}.lock")
    except Exception as error:
        return Row(item.name, folder, "error", explain(error))
    return _row(item.name, ledger.home / folder, report)


def _row(item: str, folder: Path, report: Report) -> Row:
    """Objects are counted where the run lists them."""
    table, count = folder / marked("objects.csv", report.accepted), None
    with suppress(OSError):
        count = table.read_bytes().count(b"\n") - 1
    return Row.of(item, folder.name, report, count)


def _alone(job: Job[Report], lock_file: Path) -> Job[Report]:
    """If another batch is at the same item, wait: its run is then found, and not made twice."""
    lock = FileLock(lock_file, thread_local=False)
    while not lock.is_locked:
        try:
            lock.acquire(_WAIT_SECONDS)
        except Timeout:
            yield Progress("Waiting for another batch", 0)
    try:
        report = yield from job
        with suppress(OSError):
            lock_file.unlink()
        return report
    finally:
        lock.release()


def _listed(row: Row, home: Path) -> Row:
    """The row for the summary, which describes the run in the folder as long as there is one."""
    if row.status == "error":
        with suppress(InputError):
            return _row(row.item, home / row.folder, read_report(home / row.folder))
    return row
