"""Angles, times and points: which columns of a table hold them."""

import re
from pathlib import Path
from typing import Literal

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.text_table import TextTable, number_in, read_table
from napari_edgerefine.files.reading import AnyPath, reading

TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".tlt", ".rawtlt", ".dat")


def _words(pattern: str) -> re.Pattern[str]:
    """Matches whole words, between which an underscore or a digit may stand too."""
    return re.compile(rf"(?<![a-z])({pattern})(?![a-z])", re.IGNORECASE)


_ANGLE = re.compile(r"angle|theta|tilt|θ", re.IGNORECASE)
_RADIANS = _words("rad|rads|radians?")
_DEGREES = re.compile(r"(?<![a-z])deg(s|rees?)?(?![a-z])|°", re.IGNORECASE)
_ANGLE_UNIT = re.compile(f"{_RADIANS.pattern}|{_DEGREES.pattern}", re.IGNORECASE)
_TIME = re.compile(r"(?i:time|delay|elapsed)|^\W*t(?![a-zA-Z])")
_TIME_UNIT = _words("[mµμun]?s|[mµμun]?secs?|(milli|micro|nano)?seconds?")
_TEMPERATURE = _words("temp|temperature|radiance|kelvin|celsius|(deg|degrees?|°)[ _]?[cfk]")
_COUNTER = re.compile(
    r"^\W*(|view|index|idx|id|label|no|frame|number|projection|sample|point|unnamed: 0)\W*$", re.I
)
#: Ways to name z, y and x, the most explicit first. Fiji's X and Y are centroids, as XM and YM are.
_COORDINATES = [
    [_words(pattern.format(axis)) for axis in names]
    for pattern, names in (
        ("{}", "zyx"),
        ("{}m", "zyx"),
        ("(pos|position|centroid|cent(er|re)|coord)?{}(pos|position|coord)?", "zyx"),
        ("{}", ("plane|slice|z", "rows?", "cols?|columns?")),
        (r"^(axis|centroid|coords?)[-_ ]?{}", "012"),
        (r"^(centroid_weighted|weighted_centroid)-{}", "012"),
    )
]


def read_angles(path: AnyPath, unit: Literal["degrees", "radians"] = "degrees") -> Array:
    """Angles from one column or one row. They are converted if the header names the other unit."""
    with reading(Path(path), "a list of angles"):
        table = read_table(Path(path), single_column=True)
        others = {*table.columns_named(_TEMPERATURE), *table.columns_named(_TIME)}
        by_unit = [index for index in table.columns_named(_ANGLE_UNIT) if index not in others]
        name, angles = _values(table, "angle", table.columns_named(_ANGLE) or by_unit, others)
        if unit == "radians":
            return np.radians(angles) if _DEGREES.search(name) else angles
        return np.degrees(angles) if _RADIANS.search(name) else angles


def read_times(path: AnyPath) -> Array:
    """Times from one column or one row, in the file's own unit."""
    with reading(Path(path), "a list of times"):
        table = read_table(Path(path), single_column=True)
        others = {*table.columns_named(_TEMPERATURE), *table.columns_named(_ANGLE)}
        named = table.columns_named(_TIME) or table.columns_named(_TIME_UNIT)
        if table.width > 1 and len(table.rows) > 1 and not table.header:
            # 0, 1, 2, … may be the times themselves, with a reading beside each.
            raise InputError(f"There are {table.width} columns. {_advice('time')}")
        return _values(table, "time", [index for index in named if index not in others], others)[1]


def read_points(path: AnyPath) -> Array:
    """Rows of coordinates in (z,) y, x order. Named columns may stand in any order."""
    with reading(Path(path), "a table of points"):
        table = read_table(Path(path), single_column=False)
        columns = _named_coordinates(table) or _unnamed_coordinates(table)
        if len(columns) not in (2, 3):
            raise InputError(
                f"There are {len(columns)} columns of coordinates. Give two or three, and name "
                "them x, y and z in a header."
            )
        return np.stack([table.column(index) for index in columns], axis=1)


def _values(
    table: TextTable, quantity: str, named: list[int], others: set[int]
) -> tuple[str, Array]:
    """The header and the values of a quantity. The columns `others` hold something else."""
    if len(table.rows) == 1 and len(table.header) < 2:
        ((line, cells),) = table.rows.items()
        return table.name(0), np.array([number_in(cell, line) for cell in cells])
    if len(named) == 1:
        return table.name(named[0]), table.column(named[0])
    if table.width == 1 and table.name(0) and _COUNTER.search(table.name(0)):
        raise InputError(f"The only column numbers the views. Add one named {quantity!r}.")
    if table.width > 2 or (table.width == 2 and not table.is_numbered_list()):
        raise InputError(f"There are {table.width} columns. {_advice(quantity)}")
    column = table.width - 1
    if column in others and (column or len(table.name(0).split()) < 3):
        raise InputError(
            f"The column {table.name(column)!r} holds no {quantity}s. {_advice(quantity)}"
        )
    return table.name(column), table.column(column)


def _advice(quantity: str) -> str:
    return f"Keep one, or name one {quantity!r} in a header line."


def _named_coordinates(table: TextTable) -> list[int]:
    for patterns in _COORDINATES:
        found = [table.columns_named(pattern) for pattern in patterns]
        if twice := next((columns for columns in found if len(columns) > 1), None):
            names = " and ".join(repr(table.name(index)) for index in twice[:2])
            raise InputError(f"The columns {names} name the same axis. Remove one.")
        if found[1] and (found[0] or found[2]):
            return [columns[0] for columns in found if columns]
    if pair := _differing_in_the_axis([name.lower() for name in table.header]):
        return pair
    patterns = [pattern for family in _COORDINATES for pattern in family]
    if lone := [table.name(index) for each in patterns for index in table.columns_named(each)]:
        raise InputError(f"The header names {lone[0]!r} without both x and y. Name every axis.")
    return []


def _differing_in_the_axis(names: list[str]) -> list[int]:
    """The first columns whose names are alike but for the letters x, y and z, such as cx and cy."""
    for name in names:
        for letter in re.finditer("x", name):
            z, y = (name[: letter.start()] + axis + name[letter.end() :] for axis in "zy")
            if y in names:
                return [names.index(each) for each in (z, y, name) if each in names]
    return []


def _unnamed_coordinates(table: TextTable) -> list[int]:
    columns = [
        i for i in range(table.width) if not (table.header and _COUNTER.search(table.name(i)))
    ]
    if table.header or len(table.rows) < 3 or table.width < 3 or not table.starts_with_counter():
        return columns
    if table.width == 3:
        raise InputError(
            "The first column counts up, so it may number the points or be their z. Add a header "
            "line such as 'id,y,x' or 'z,y,x'."
        )
    return columns[1:]
