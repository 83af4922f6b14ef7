"""summary.csv, which people sort, annotate and keep open while a batch adds to it."""

import csv
import io
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Literal, Self

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.atomic import write_text
from napari_edgerefine.files.exports.spreadsheets import Cell, cell_text
from napari_edgerefine.files.reading import read_text, reading
from napari_edgerefine.refinement.report.report import Report

SUMMARY = "summary.csv"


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
    length_unit: str = ""
    #: One entry per number, by the name of its column.
    numbers: dict[str, float] = field(default_factory=dict)
    phase_names: tuple[str, ...] = ()

    @classmethod
    def of(cls, item: str, folder: str, report: Report, objects: int | None = None) -> Self:
        evidence = report.evidence
        return cls(
            item,
            folder,
            "accepted" if report.accepted else "refused",
            report.verdict,
            evidence.smooth.chi,
            evidence.control.chi,
            evidence.refined.chi,
            report.context.unit or "px",
            _numbers(report) | ({} if objects is None else {"objects": objects}),
            report.context.phase_names,
        )

    def cells(self) -> dict[str, Cell]:
        named = {name.replace("_", " "): cell for name, cell in vars(self).items()}
        phases = {f"name {phase}": name for phase, name in enumerate(self.phase_names)}
        return {**{name: named[name] for name in _COLUMNS}, **self.numbers, **phases}


_COLUMNS = [
    entry.name.replace("_", " ")
    for entry in fields(Row)
    if entry.name not in ("numbers", "phase_names")
]
_PER_PHASE = ("value", "volume", "fraction", "fraction low", "fraction high", "specific surface")
_BETTI = ("pieces", "loops", "cavities")
#: The columns that a run may fill. Version 0.1.0 listed all phases in the last two.
_OWN = re.compile(
    rf"(name|{'|'.join(_PER_PHASE)}) \d+|objects|{'|'.join(_BETTI)}|phase values|phase volumes"
)


@dataclass
class Summary:
    """All cells of the table as text, so that the user's own rows and columns stay as they are."""

    lines: list[list[str]]
    header: list[str]
    delimiter: str = ","

    @classmethod
    def empty(cls) -> Self:
        header = list(_COLUMNS)
        return cls([header], header)

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.exists():
            return cls.empty()
        with reading(path, "a summary table"):
            text = read_text(path)
            # A spreadsheet saves with the list separator of its language.
            for delimiter in ",;\t":
                lines = list(csv.reader(io.StringIO(text), delimiter=delimiter))
                for line in lines:
                    if {"item", "folder", "status"} <= set(line):
                        return cls(lines, line, delimiter)
            raise InputError("This is not the summary of a batch. Move it, or choose a new folder.")

    def put(self, cells: Mapping[str, Cell], *, replace: bool) -> None:
        """Add a row. With `replace`, one for the same folder gets the new values instead."""
        values = {name: self._text(cell) for name, cell in cells.items()}
        line = self._line_of(values["folder"])
        if line is None:
            self.lines.append(line := [])
        elif not replace:
            return
        if missing := [name for name in values if name not in self.header]:
            # Notes may stand in columns that have no heading.
            self.header.extend([""] * (max(map(len, self.lines)) - len(self.header)) + missing)
        line.extend([""] * (len(self.header) - len(line)))
        for position, name in enumerate(self.header):
            line[position] = values.get(name, "" if _OWN.fullmatch(name) else line[position])

    def write(self, path: Path) -> None:
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter).writerows(self.lines)
        write_text(path, f"\ufeff{text.getvalue()}", overwrite=True)

    def _text(self, cell: Cell) -> str:
        decimal_comma = self.delimiter == ";" and isinstance(cell, float)
        return cell_text(cell).replace(".", ",") if decimal_comma else cell_text(cell)

    def _line_of(self, folder: str) -> list[str] | None:
        at = self.header.index("folder")
        lines = [line for line in self.lines if line is not self.header and line[at:]]
        # A spreadsheet saves the folder 007 as the number 7.
        names = [folder, *([folder.lstrip("0") or "0"] if folder.isdecimal() else [])]
        return next((line for name in names for line in lines if line[at] == name), None)


def _numbers(report: Report) -> dict[str, float]:
    lows, highs = zip(*report.fraction_intervals, strict=True)
    sizes = (report.phase_volumes, report.fractions, lows, highs, report.specific_surfaces)
    numbers = {
        f"{name} {phase}": figure
        for phase, figures in enumerate(zip(report.phase_values, *sizes, strict=True))
        for name, figure in zip(_PER_PHASE, figures, strict=True)
        if math.isfinite(figure)
    }
    return numbers | dict(zip(_BETTI, report.betti.get("refined", ()), strict=False))
