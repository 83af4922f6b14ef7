"""The objects of a result as a CSV file."""

import numpy as np

from napari_edgerefine.files.atomic import write_text
from napari_edgerefine.files.exports.spreadsheets import Cell, csv_text
from napari_edgerefine.files.placement import to_world
from napari_edgerefine.files.reading import AnyPath
from napari_edgerefine.measures.objects import measure_objects
from napari_edgerefine.pipeline import Run


def save_objects(path: AnyPath, run: Run, *, overwrite: bool = False) -> None:
    """Write one CSV row per object."""
    outcome, ndim = run.outcome, run.outcome.labels.ndim
    values = outcome.report.phase_values
    bodies = measure_objects(
        outcome.candidate, outcome.labels, values, run.spacing, run.free_phases
    )
    unit = run.unit or "px"
    extent = [f"volume ({unit}³)", f"surface ({unit}²)"]
    if ndim == 2:
        extent = [f"area ({unit}²)", f"perimeter ({unit})"]
    place = [f"centroid {axis} ({unit})" for axis in "zyx"[-ndim:]]
    rows: list[list[Cell]] = [
        ["object", "phase", "voxels", *extent, *place, "touches border", "accepted"]
    ]
    centroids = to_world(np.reshape([body.centroid for body in bodies], (-1, ndim)), run)
    for body, centroid in zip(bodies, centroids.tolist(), strict=True):
        sizes = (body.voxels, body.volume, body.surface, *centroid)
        rows.append([body.number, body.phase, *sizes, body.touches_border, outcome.accepted])
    write_text(path, csv_text(rows), overwrite=overwrite)
