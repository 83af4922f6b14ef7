"""Angle lists and point tables, as people and spreadsheets write them."""

import csv
import math
import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Literal

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.reading import AnyPath, read_text, reading

TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".tlt", ".rawtlt", ".dat")
_LARGEST_BYTES = 2**24
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_ANGLE = re.compile(r"angle|theta|tilt|θ|°|(?<![a-z])(deg|rad)", re.IGNORECASE)
_RADIANS = re.compile(r"(?<![a-z])rad(ians?)?(?![a-z])", re.IGNORECASE)
_DEGREES = re.compile(r"(?<![a-z])deg|°", re.IGNORECASE)
_COUNTER = re.compile(r"\W*(view|index|frame|number|projection)\W*", re.IGNORECASE)
# A spreadsheet's errors, such as #DIV/0! and #N/A, are no comments.
_COMMENT = re.compile(r"^\s*%.*|#(?!N/A|[A-Z/0]+[!?]).*")
_COORDINATE = re.compile(r"(?<![a-z])([xyz])(?![a-z])|axis-(\d)", re.IGNORECASE)


@dataclass(frozen=True)
class _Table:
    """Cells below a header, which is empty if the file has none. Rows keep their line number."""

    header: list[str]
    rows: dict[int, list[str]]

    @property
    def width(self) -> int:
        return max(len(cells) for cells in self.rows.values())

    def column(self, index: int) -> Array:
        cells = {line: "".join(row[index : index + 1]) for line, row in self.rows.items()}
        return np.array([_number(cell, line) for line, cell in cells.items()])

    def is_numbered_list(self) -> bool:
        """True for a column of 0, 1, 2, … or 1, 2, 3, … beside one of values that all differ."""
        first, distinct = self.column(0), len(set(self.column(1)))
        return bool(first[0] in (0, 1) and (np.diff(first) == 1).all() and distinct == len(first))


def read_angles(path: AnyPath, unit: Literal["degrees", "radians"] = "degrees") -> Array:
    """Angles from one column or one row. They are converted if the header names the other unit."""
    with reading(Path(path), "a list of angles"):
        table = _read_table(Path(path), single_column=True)
        named = [index for index, name in enumerate(table.header) if _ANGLE.search(name)]
        if len(table.rows) == 1 and len(table.header) < 2:
            ((line, cells),) = table.rows.items()
            column, angles = 0, np.array([_number(cell, line) for cell in cells])
        else:
            column = named[0] if len(named) == 1 else _only_value_column(table)
            angles = table.column(column)
        name = "".join(table.header[column : column + 1])
        if unit == "radians":
            return np.radians(angles) if _DEGREES.search(name) else angles
        return np.degrees(angles) if _RADIANS.search(name) else angles


def read_points(path: AnyPath) -> Array:
    """Rows of coordinates in (z,) y, x order. Columns named x, y and z may stand in any order."""
    with reading(Path(path), "a table of points"):
        table = _read_table(Path(path), single_column=False)
        named = [
            ("zyx".index(found[1].lower()) if found[1] else int(found[2]), index)
            for index, name in enumerate(table.header)
            if (found := _COORDINATE.search(name))
        ]
        columns = [index for _, index in sorted(named)] or list(range(table.width))
        if len(columns) not in (2, 3) or len(dict(named)) < len(named):
            raise InputError(
                f"There are {len(columns)} columns of coordinates. Give two or three, and name "
                "them x, y and z in a header."
            )
        return np.stack([table.column(index) for index in columns], axis=1)


def _only_value_column(table: _Table) -> int:
    if table.width == 1 and any(_COUNTER.fullmatch(name) for name in table.header[:1]):
        raise InputError("The only column numbers the views. Add one named 'angle'.")
    if table.width == 1:
        return 0
    if table.width == 2 and table.is_numbered_list():
        return 1
    raise InputError(
        f"There are {table.width} columns. Keep one, or name one 'angle' in a header line."
    )


def _read_table(path: Path, *, single_column: bool) -> _Table:
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError("The file is too large for a list of angles or points. Check the path.")
    text = read_text(path).replace("−", "-").replace("\xa0", " ")
    lines = {
        number: line.strip(" ")
        for number, line in enumerate(text.split("\n"), start=1)
        if line.strip(' \t,;"')
    }
    body = {n: _COMMENT.sub("", line).rstrip(" ") for n, line in lines.items()}
    start = next((n for n, line in body.items() if _holds_numbers(line)), None)
    if start is None:
        raise InputError("There are no numbers in this file.")
    body = {n: line for n, line in body.items() if n >= start and line}
    titles = [line.lstrip("#% ") for n, line in lines.items() if n < start]
    delimiter = _delimiter(body, titles[-1] if titles else "", single_column)
    rows = {n: _split(line, delimiter) for n, line in body.items()}
    width = _Table([], rows).width
    return _Table(_header(titles, delimiter, width if len(rows) > 1 else 1), rows)


def _header(titles: list[str], delimiter: str, width: int) -> list[str]:
    """The last title if it names every column, joined to the one above if it holds their units."""
    if not titles or (width == 1 and delimiter == " " and not re.search("[,;\t]", titles[-1])):
        return titles[-1:]
    *above, names = (_split(title, delimiter) for title in titles[-2:])
    if above and len(above[0]) >= max(len(names), width):
        return [" ".join(pair) for pair in zip_longest(above[0], names, fillvalue="")]
    return names if len(names) >= width else []


def _holds_numbers(line: str) -> bool:
    """True for a line of values, even a mistyped one, and false for a title or a header."""
    first, *others = re.split(r"[,;\t]", line.replace('"', "").strip(" ,;\t"))
    starts_as_number = re.match(r"\W*\d|(nan|inf|n/a)$|#", first, re.IGNORECASE)
    return bool(starts_as_number) or any(_NUMBER.fullmatch(cell.strip()) for cell in others)


def _delimiter(body: dict[int, str], header: str, single_column: bool) -> str:
    text = re.sub(r'"[^"]*"', "0", "\n".join(body.values()))
    for delimiter in ";\t|":
        if delimiter in text:
            return delimiter
    if "," not in text or re.search(r"\d +[+-]?\d", text):
        return " "
    if single_column and _has_decimal_commas(body, header):
        return ";"
    return ","


def _has_decimal_commas(body: dict[int, str], header: str) -> bool:
    """Whether lines such as `12,5` are one number each, and not two."""
    lines = list(body.values())
    if "," in header or not all(_NUMBER.fullmatch(line) and "." not in line for line in lines):
        return False
    wholes = [line.partition(",")[0] for line in lines]
    if (
        (_ANGLE.search(header) and len(lines) > 1)
        or any(re.search(r",0\d|^-0,|^[^,]*$|\d[eE]", line) for line in lines)
        or len(set(wholes)) < len(wholes)
    ):
        return True
    number, line = next(iter(body.items()))
    raise InputError(
        f"Line {number} ({line!r}) may be one number with a decimal comma, or two columns. "
        "Use decimal points, or add a header line such as 'angle' or 'index,angle'."
    )


def _split(line: str, delimiter: str) -> list[str]:
    cells = [
        c.strip() for c in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _number(cell: str, line: int) -> float:
    text = cell.removesuffix("°").strip()
    if _NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", "."))):
        return value
    found = f"{cell[:40]!r}, which is not a number" if cell else "an empty cell"
    raise InputError(f"Line {line} holds {found}. Correct or remove the line.")
