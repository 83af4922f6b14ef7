"""Samples and files as layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_edgerefine.files.placement import layer_keywords
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.widgets.model.bundles import Bundle
from napari_edgerefine.widgets.model.layers.outputs import REFINED_FROM, LayerData, short_name
from napari_edgerefine.widgets.model.layers.selection import level_shapes
from napari_edgerefine.widgets.model.layers.snapshots import NOTES
from napari_edgerefine.widgets.model.results import START

if TYPE_CHECKING:
    from napari_edgerefine.files.images import Image
    from napari_edgerefine.tiling.run import TiledRun

_LOAD_BYTES = 2**29


@dataclass(frozen=True)
class Question:
    """What a file leaves open. Without `choices`, the answer is typed."""

    file: Path
    text: str
    choices: tuple[str, ...] = ()

    def answered(self, answer: str) -> Path:
        return Path(f"{self.file}::{answer}")


def simulated_layers(key: str) -> list[LayerData]:
    from napari_edgerefine.refinement.methods.level_set.method import LevelSet
    from napari_edgerefine.samples.catalogue import load

    sample = load(key)
    method = LevelSet(free_phases=sample.free_phases)
    settings = Settings(physics=sample.physics, levels=sample.levels, method=method)
    inputs = Inputs(
        sample.data,
        spacing=sample.spacing,
        unit=sample.unit,
        attachments=sample.attachments,
        smooth=None if sample.bare else sample.smooth,
        truth=None if sample.bare else sample.truth,
    )
    return Bundle(key, settings, inputs, simulated=True).layers()


def layers_or_question(paths: Sequence[Path]) -> list[LayerData] | Question:
    """The layers of one file or folder, or of several slices."""
    from napari_edgerefine.files.images import read_image, split_part
    from napari_edgerefine.files.reading import NeedsLayout, SeveralArrays

    try:
        return file_layers(paths[0]) if len(paths) == 1 else [_image_layer(read_image(paths))]
    except SeveralArrays as error:
        if len(paths) > 1 or not error.names:
            raise
        return Question(split_part(paths[0])[0], "This holds several arrays. Open:", error.names)
    except NeedsLayout as error:
        return Question(split_part(paths[0])[0], f"{error} Here, type only what follows the ::")


def file_layers(path: Path) -> list[LayerData]:
    """A saved run, a scan that carries its geometry, or else an image."""
    from napari_edgerefine.files.images import read_image, split_part
    from napari_edgerefine.files.saved import runs
    from napari_edgerefine.files.scans import opening as scans
    from napari_edgerefine.tiling.run import open_tiled

    if runs.is_run(path):
        if (tiled := open_tiled(path)) is not None:
            return _tiled_layers(tiled)
        run = runs.load_run(path)
        return Bundle(runs.run_folder(path).name, run.settings, run.inputs, run).layers()
    if not scans.is_scan(path):
        image = read_image(path)
        return [_image_layer(image, split_part(path)[1])]
    scan = scans.open_scan(path)
    settings = Settings(physics=scan.physics, levels=scan.physics.preset().levels)
    return Bundle(path.stem, settings, scan).layers()


def as_labels_on(layers: list[LayerData], image: Any) -> list[LayerData]:
    """A file of whole numbers as a Labels layer that lies on the image, if it has its shape."""
    (values, keywords, _), *others = layers
    if others or image is None or values.dtype.kind not in "bui" or keywords.get("rgb"):
        return layers
    if tuple(values.shape) != level_shapes(image)[0]:
        return layers
    place = {name: getattr(image, name) for name in ("scale", "translate", "rotate", "shear")}
    place |= {"affine": np.array(image.affine.affine_matrix), "units": tuple(image.units)}
    return [
        (values, {**place, "name": keywords["name"], "axis_labels": image.axis_labels}, "labels")
    ]


def _tiled_layers(tiled: TiledRun) -> list[LayerData]:
    """A run in tiles keeps no copy of its data, so only its result can be shown."""
    from napari_edgerefine.files.images import read_image
    from napari_edgerefine.files.saved.runs import marked

    accepted = tiled.report.accepted
    name = f"{'' if accepted else 'REFUSED '}{tiled.folder.name}"
    place = layer_keywords(read_image(tiled.folder / marked("labels.ome.zarr", accepted)))
    del place["rgb"]
    place |= {"visible": accepted, "metadata": {**place.get("metadata", {}), REFINED_FROM: name}}
    start = {**place, "name": short_name(START, tiled.folder.name), "visible": True}
    return [
        *([] if tiled.start_labels is None else [(tiled.start_labels, start, "labels")]),
        (tiled.candidate, {**place, "name": f"{name} candidate", "rgb": False}, "image"),
        (tiled.labels, {**place, "name": f"{name} labels"}, "labels"),
    ]


def _image_layer(image: Image, part: str | None = None) -> LayerData:
    """An image with its axes, voxel size and place. Slices and large files stay on disk."""
    from napari_edgerefine.files.formats import module_of

    keywords = layer_keywords(image)
    keywords["name"] = " ".join(filter(None, (image.path.name.partition(".")[0], part)))
    keywords["metadata"] = {**keywords.get("metadata", {}), NOTES: image.notes}
    size = math.prod(image.shape) * image.dtype.itemsize
    if size <= _LOAD_BYTES and module_of(image.path) != "slices":
        return image[()], keywords, "image"
    if not keywords["rgb"] and image.ndim > 2:
        # napari would read several planes for this, while the window waits.
        plane = image[tuple(count // 2 for count in image.shape[:-2])].astype(float)
        values = plane[np.isfinite(plane)]
        if values.size and np.ptp(values):
            keywords["contrast_limits"] = (values.min(), values.max())
    return image.data, keywords, "image"
