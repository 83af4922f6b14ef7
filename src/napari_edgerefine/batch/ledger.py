"""Which folder of a batch belongs to which source, and which rows the summary still lacks.

Batches that run at the same time share the ledger, and change it only under its lock.
"""

import itertools
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pydantic
from filelock import FileLock

from napari_edgerefine.batch.summary import SUMMARY, Row, Summary
from napari_edgerefine.files import atomic
from napari_edgerefine.files.exports.spreadsheets import Cell
from napari_edgerefine.files.reading import FileError, reading
from napari_edgerefine.files.saved.runs import is_run

#: Holds the rows that could not go into the summary, until they can.
PENDING = "summary.pending.csv"
_LEDGER = ".edgerefine-batch.json"


class _Entry(pydantic.BaseModel):
    source: str
    row: dict[str, int | Cell] = {}
    pending: bool = False

    @property
    def failed(self) -> bool:
        return self.row.get("status") == "error"


_ENTRIES = pydantic.TypeAdapter(dict[str, _Entry])


@dataclass(frozen=True)
class Ledger:
    """`sources` are those of this batch's own items."""

    home: Path
    sources: Collection[str]

    def require_usable(self) -> None:
        """Refuse a folder that cannot be written, or whose summary.csv is another program's."""
        atomic.require_writable(self.home / SUMMARY)
        if not ((self.home / _LEDGER).exists() or any(map(is_run, self.home.glob("*")))):
            Summary.read(self.home / SUMMARY)

    def folder_for(self, name: str, source: str, holds_its_data: Callable[[Path], bool]) -> str:
        """The folder that the source had before, or else a free one that is named after it."""
        with self._entries() as entries:
            folder = next((key for key, entry in entries.items() if entry.source == source), None)
            folder = folder or self._earlier_folder(entries, name, holds_its_data)
            folder = folder or self._free_folder(entries, _folder_name(name))
            entries.setdefault(folder, _Entry(source=source)).source = source
            return folder

    def record(self, row: Row) -> None:
        """Bring the summary up to date. If it is open or unreadable, the rows wait beside it."""
        with self._entries() as entries:
            entry, cells = entries[row.folder], row.cells()
            # A run's row is written once, so that later edits to it stay.
            entry.pending |= cells | {"item": ""} != entry.row | {"item": ""}
            entry.row = cells
            waiting = [each for each in entries.values() if each.pending or each is entry]
            try:
                _with_rows(Summary.read(self.home / SUMMARY), waiting).write(self.home / SUMMARY)
            except FileError:
                _with_rows(Summary.empty(), waiting).write(self.home / PENDING)
                return
            if any(each.pending for each in waiting):
                (self.home / PENDING).unlink(missing_ok=True)
            for each in waiting:
                each.pending = False

    def _earlier_folder(
        self, entries: dict[str, _Entry], name: str, holds_its_data: Callable[[Path], bool]
    ) -> str | None:
        """The run of a file that has moved, or that was made before there was a ledger."""
        ending = re.compile(rf"(^|_){re.escape(_folder_name(name.rpartition('/')[2]))}(~\d+)?$")
        for folder in sorted(filter(lambda path: ending.search(path.name), self.home.iterdir())):
            taken = folder.name in entries and entries[folder.name].source in self.sources
            if not taken and holds_its_data(folder):
                return folder.name
        return None

    def _free_folder(self, entries: dict[str, _Entry], name: str) -> str:
        """Folders differ even where case does not count. A mistyped path gives its name back."""
        used = [key for key, e in entries.items() if e.source in self.sources or not e.failed]
        taken = {SUMMARY, PENDING, *(folder.casefold() for folder in used)}
        names = (f"{name}~{number}" if number > 1 else name for number in itertools.count(1))
        return next(each for each in names if each.casefold() not in taken)

    @contextmanager
    def _entries(self) -> Iterator[dict[str, _Entry]]:
        file = self.home / _LEDGER
        with atomic.writing(file):
            self.home.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            entries = {}
            if file.exists():
                with reading(file, "the ledger of a batch"):
                    entries = _ENTRIES.validate_json(file.read_bytes())
            yield entries
            atomic.write_text(file, _ENTRIES.dump_json(entries).decode(), overwrite=True)


def _with_rows(summary: Summary, entries: list[_Entry]) -> Summary:
    for entry in entries:
        summary.put(entry.row, replace=entry.pending)
    return summary


def _folder_name(name: str) -> str:
    """A name that every file system takes."""
    return re.sub(r"[^\w.-]+", "_", name)[-100:].strip("._-") or "item"
