"""Text with rows of numbers, as people and spreadsheets write it, split into cells."""

import csv
import math
import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.reading import read_text

_LARGEST_BYTES = 2**24
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
# A spreadsheet's errors, such as #DIV/0! and #N/A, are no comments.
_COMMENT = re.compile(r"^\s*%.*|#(?!N/A|[A-Z/0]+[!?]).*")
_ONE_QUANTITY = re.compile(r"angle|theta|tilt|θ|°|time|(?<![a-z])(deg|rad|t\b)", re.IGNORECASE)
# The rows that a spreadsheet, or Fiji's Summarize, puts below the values.
_TOTAL = re.compile(
    r"""(^|[,;\t| ])"?(total|sum|mean|average|sd|min|max|count)s?:?"?([,;\t| ]|$)""", re.IGNORECASE
)


@dataclass(frozen=True)
class TextTable:
    """Cells below a header, which is empty if the file has none. Rows keep their line number."""

    header: list[str]
    rows: dict[int, list[str]]

    @property
    def width(self) -> int:
        return max(len(cells) for cells in self.rows.values())

    def column(self, index: int) -> Array:
        cells = {line: "".join(row[index : index + 1]) for line, row in self.rows.items()}
        return np.array([number_in(cell, line) for line, cell in cells.items()])

    def is_numbered_list(self) -> bool:
        """True for a column of 0, 1, 2, … or 1, 2, 3, … beside one of values that all differ."""
        return self.starts_with_counter() and len(set(self.column(1))) == len(self.rows)

    def starts_with_counter(self) -> bool:
        first = self.column(0)
        return bool(first[0] in (0, 1) and (np.diff(first) == 1).all())

    def name(self, index: int) -> str:
        return "".join(self.header[index : index + 1])

    def columns_named(self, pattern: re.Pattern[str]) -> list[int]:
        return [index for index, name in enumerate(self.header) if pattern.search(name)]


def read_table(path: Path, *, single_column: bool) -> TextTable:
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError(
            "The file is too large for a table of angles, times or points. Check the path."
        )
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
    start = _after_preamble({n: line for n, line in body.items() if line}, start)
    titles = [line.lstrip("#% ") for n, line in lines.items() if n < start]
    body = {n: line for n, line in body.items() if n >= start and line}
    while len(body) > 1 and _TOTAL.search(body[max(body)]):
        del body[max(body)]
    delimiter = _delimiter(body, titles[-1] if titles else "", single_column)
    rows = {n: _split(line, delimiter) for n, line in body.items()}
    width = TextTable([], rows).width
    return TextTable(_header(titles, delimiter, width if len(rows) > 1 else 1), rows)


def _after_preamble(lines: dict[int, str], start: int) -> int:
    """Nikon's _ctdata.txt has a header with one row of its own above the table."""
    numbers = [number for number in lines if number > start][:2]
    above = [line for number, line in lines.items() if number < start]
    if len(numbers) < 2 or not above:
        return start
    header, first = (lines[number] for number in numbers)
    is_header = "\t" in header and not re.search(r"\d", header) and header != above[-1]
    return numbers[1] if is_header and _holds_numbers(first) else start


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
        (_ONE_QUANTITY.search(header) and len(lines) > 1)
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


def number_in(cell: str, line: int) -> float:
    text = cell.removesuffix("°").strip()
    if _NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", "."))):
        return value
    found = f"{cell[:40]!r}, which is not a number" if cell else "an empty cell"
    raise InputError(f"Line {line} holds {found}. Correct or remove the line.")
