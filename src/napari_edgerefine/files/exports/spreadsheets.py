"""CSV files in which text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import TypeAlias

Cell: TypeAlias = str | float | None


def inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text


def csv_text(rows: Iterable[Sequence[Cell]]) -> str:
    """CSV with a byte order mark, without which Excel garbles units such as µm."""
    text = io.StringIO()
    csv.writer(text).writerows([cell_text(value) for value in row] for row in rows)
    return f"\ufeff{text.getvalue()}"


def cell_text(value: Cell) -> str:
    if isinstance(value, str):
        return inert(value)
    return (
        "" if value is None else str(float(f"{value:.7g}") if isinstance(value, float) else value)
    )
