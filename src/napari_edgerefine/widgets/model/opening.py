"""Samples and files as layers."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.widgets.model.bundles import Bundle
from napari_edgerefine.widgets.model.layers.outputs import LayerData
from napari_edgerefine.widgets.model.layers.placement import Placement

if TYPE_CHECKING:
    from napari_edgerefine.tiling.run import TiledRun

_LOAD_BYTES = 2**29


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
        smooth=sample.smooth,
        truth=sample.truth,
    )
    return Bundle(key, settings, inputs, simulated=True).layers()


def file_layers(path: Path) -> list[LayerData]:
    """A saved run, a scan that carries its geometry, or else an image."""
    from napari_edgerefine.files.saved import runs
    from napari_edgerefine.files.scans import opening as scans
    from napari_edgerefine.tiling.run import open_tiled

    if runs.is_run(path):
        if (tiled := open_tiled(path)) is not None:
            return _tiled_layers(tiled)
        run = runs.load_run(path)
        return Bundle(
            (path if path.is_dir() else path.parent).name, run.settings, run.inputs, run
        ).layers()
    if not scans.is_scan(path):
        return [_image_layer(path)]
    scan = scans.open_scan(path)
    settings = Settings(physics=scan.physics, levels=scan.physics.preset().levels)
    return Bundle(path.stem, settings, scan).layers()


def _tiled_layers(tiled: TiledRun) -> list[LayerData]:
    """A run in tiles keeps no copy of its data, so only its result can be shown."""
    accepted = tiled.report.accepted
    place = Placement.plain(tiled.spacing, tiled.unit).keywords
    name = f"{'' if accepted else 'REFUSED '}{tiled.folder.name}"
    shared = {**place, "visible": accepted}
    return [
        (tiled.candidate, {**shared, "name": f"{name} candidate", "rgb": False}, "image"),
        (tiled.labels, {**shared, "name": f"{name} labels"}, "labels"),
    ]


def _image_layer(path: Path) -> LayerData:
    """An image file with its axes and voxel size. Large files stay on disk."""
    from napari_edgerefine.files.images import read_image

    image = read_image(path)
    axes = image.axes.replace("S", "")
    keywords: dict[str, Any] = {"name": path.name.partition(".")[0], "rgb": "S" in image.axes}
    others = sum(axis in "TC" for axis in axes)
    keywords["axis_labels"] = tuple(axes.lower())
    if image.spacing is not None:
        keywords["scale"] = (1.0,) * others + image.spacing
        keywords["units"] = (None,) * others + (image.unit,) * len(image.spacing)
    return image.data if image.data.nbytes > _LOAD_BYTES else image[()], keywords, "image"
