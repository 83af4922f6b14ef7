"""summary.csv, which people sort, annotate and keep open while a batch adds to it."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, fields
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
    phase_values: str = ""
    phase_volumes: str = ""
    length_unit: str = ""

    @classmethod
    def of(cls, item: str, folder: str, report: Report) -> Self:
        evidence = report.evidence
        return cls(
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


_COLUMNS = [field.name.replace("_", " ") for field in fields(Row)]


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

    def put(self, cells: Sequence[Cell], *, replace: bool) -> None:
        """Add a row. With `replace`, one for the same folder gets the new values instead."""
        values = dict(zip(_COLUMNS, map(self._text, cells), strict=True))
        line = self._line_of(values["folder"])
        if line is None:
            self.lines.append(line := [])
        elif not replace:
            return
        line.extend([""] * (len(self.header) - len(line)))
        for position, name in enumerate(self.header):
            line[position] = values.get(name, line[position])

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


def _listed(values: tuple[float, ...]) -> str:
    return "; ".join(f"{value:.7g}" for value in values)
