"""Labels on a finer grid, for simulation."""

import numpy as np

from napari_edgerefine.files.images import write_image
from napari_edgerefine.files.placement import run_affine
from napari_edgerefine.files.reading import AnyPath
from napari_edgerefine.pipeline import Run


def save_fine_labels(path: AnyPath, run: Run, zoom: int, *, overwrite: bool = False) -> None:
    """Write the phases on a grid `zoom` times as fine, which lies on the run's own."""
    labels, ndim = run.outcome.labels_at(zoom), len(run.spacing)
    finer = np.diag([*[1 / zoom] * ndim, 1.0])
    finer[:-1, -1] = (1 / zoom - 1) / 2
    write_image(
        path,
        labels,
        spacing=tuple(side / zoom for side in run.spacing),
        unit=run.unit,
        affine=run_affine(run) @ finer,
        space=run.inputs.view.get("space"),
        overwrite=overwrite,
    )
