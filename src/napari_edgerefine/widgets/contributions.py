"""Samples, the reader and the writer. What is opened fills in the main dock."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

Layers: TypeAlias = list[tuple[Any, dict[str, Any], str]]


def sample_layers(key: str) -> Layers:
    from napari_edgerefine.widgets.model.opening import simulated_layers

    return _layers("Simulating the sample", partial(simulated_layers, key))


nuclei = partial(sample_layers, "nuclei")
grey = partial(sample_layers, "grey")
blur2d = partial(sample_layers, "blur2d")
blur3d = partial(sample_layers, "blur3d")
ct = partial(sample_layers, "ct")
cone = partial(sample_layers, "cone")
dot = partial(sample_layers, "dot")
eit = partial(sample_layers, "eit")
photoacoustic = partial(sample_layers, "photoacoustic")
thermography = partial(sample_layers, "thermography")


def get_reader(path: str | list[str]) -> Callable[[Any], Layers]:
    """napari has chosen by the name already, so a file opens here or gets the reason why not."""
    return _read


def _read(path: str | list[str]) -> list[Any]:
    import napari

    if not isinstance(path, str):
        return [layer for each in path for layer in _read(each) if len(layer) > 1] or [(None,)]
    if (viewer := napari.current_viewer()) is None:
        from napari_edgerefine.widgets.model.opening import file_layers

        return file_layers(Path(path))
    from napari_edgerefine.widgets.refine.dock import open_dock
    from napari_edgerefine.widgets.refine.opening import open_layers

    # This is how a reader tells napari that it has nothing to add.
    return open_layers(open_dock(viewer), Path(path)) or [(None,)]


def write_layer(path: str, data: Any, layer: dict[str, Any]) -> list[str]:
    """Save a layer with its voxel size and place. napari has asked before replacing a file."""
    import numpy as np
    from napari.utils.transforms import Affine

    from napari_edgerefine import units
    from napari_edgerefine.files.images import write_image
    from napari_edgerefine.files.placement import SPACE_KEY
    from napari_edgerefine.widgets.model.layers.file_voxels import FILE_VOXEL
    from napari_edgerefine.widgets.model.layers.snapshots import OWN_SCALE

    axes = _axes(layer["axis_labels"])
    spatial = [index for index, axis in enumerate(axes) if axis in "ZYX"]
    affine = Affine(**{name: layer[name] for name in ("scale", "translate", "rotate", "shear")})
    matrix = affine.affine_matrix
    if not layer["metadata"].get(OWN_SCALE):
        matrix = np.asarray(layer["affine"]) @ matrix
    matrix = matrix[np.ix_([*spatial, -1], [*spatial, -1])]
    names = [units.symbol(str(layer["units"][index])) for index in spatial]
    if (voxel := layer["metadata"].get(FILE_VOXEL)) and not any(names):
        matrix[:-1] *= [[voxel.sides[index] or 1.0] for index in spatial]
        names = [voxel.unit] * len(names)
    matrix[:-1] *= [[units.factor(name, names[-1])] for name in names]
    spacing = tuple(np.linalg.norm(matrix[:-1, :-1], axis=0).tolist())
    write_image(
        path,
        np.asarray(data[0] if layer["multiscale"] else data),
        spacing,
        names[-1],
        affine=None if np.array_equal(matrix, np.diag([*spacing, 1])) else matrix,
        space=layer["metadata"].get(SPACE_KEY),
        axes=axes + "S" * bool(layer.get("rgb")),
        overwrite=True,
    )
    return [path]


def _axes(labels: tuple[str, ...]) -> str:
    """The letters that a layer's labels stand for; unless all are known, the usual order."""
    words = {"time": "t", "frame": "t", "channel": "c"}
    letters = "".join(words.get(label.lower(), label) for label in labels).upper()
    known = len(set(letters) & set("TCZYX")) == len(labels) == len(letters)
    if known and "".join(axis for axis in letters if axis in "ZYX") in ("YX", "ZYX"):
        return letters
    return ("TCZYX" if len(labels) > 4 else "TZYX")[-len(labels) :]


def _layers(title: str, load: Callable[[], Layers]) -> Layers:
    import napari

    viewer = napari.current_viewer()
    if viewer is None:
        return load()
    from napari_edgerefine.widgets.common.waiting import wait_for
    from napari_edgerefine.widgets.refine.dock import open_dock

    worker = open_dock(viewer).worker
    if not worker.busy:
        worker.say(f"{title}…")
    try:
        return wait_for(load)
    finally:
        if not worker.busy:
            worker.say("")
