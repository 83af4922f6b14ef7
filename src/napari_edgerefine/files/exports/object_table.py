"""The objects of a result as a CSV file."""

from collections.abc import Sequence

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.files.atomic import write_text
from napari_edgerefine.files.exports.spreadsheets import csv_text
from napari_edgerefine.files.placement import run_affine, through
from napari_edgerefine.files.reading import AnyPath
from napari_edgerefine.measures.objects import Columns
from napari_edgerefine.pipeline import Run
from napari_edgerefine.refinement.report.report import Report

#: The power of the unit of length, by a word in a column's name.
_POWERS = {
    **dict.fromkeys(("perimeter", "diameter", "axis", "centroid"), ""),
    **dict.fromkeys(("area", "surface"), "²"),
    "volume": "³",
}


def save_objects(
    path: AnyPath, run: Run, *, phase: int | None = None, overwrite: bool = False
) -> None:
    """Write one CSV row per object, or per object of a phase. Phase 0 lists the pores."""
    write_text(path, table_text(world_table(run, phase), run.outcome.report), overwrite=overwrite)


def world_table(run: Run, phase: int | None = None) -> Columns:
    return placed(run.outcome.table(phase), run_affine(run), run.spacing)


def placed(columns: Columns, affine: Array, spacing: tuple[float, ...]) -> Columns:
    """With the centroids moved to where the source lies."""
    names = [name for name in columns if name.startswith("centroid")]
    moved = through(affine, np.stack([columns[name] for name in names], axis=1) / spacing)
    return {**columns, **dict(zip(names, moved.T, strict=True))}


def table_text(columns: Columns, report: Report) -> str:
    columns = with_names(columns, report.context.phase_names)
    header = [heading(name, report.context.unit) for name in columns]
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return csv_text([[*header, "accepted"], *([*row, report.accepted] for row in rows)])


def with_names(columns: Columns, names: Sequence[str]) -> Columns:
    """With the name of each row's phase as the last column."""
    return {**columns, "phase_name": np.array(names)[columns["phase"]]}


def heading(name: str, unit: str | None) -> str:
    words = name.split("_")
    units = (f"({unit or 'px'}{_POWERS[word]})" for word in words if word in _POWERS)
    return " ".join((*words, *units))
