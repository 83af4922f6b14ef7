"""Samples and readers for napari. Each opens the main dock, which fills itself in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

Layers: TypeAlias = list[tuple[Any, dict[str, Any], str]]


def sample_layers(key: str) -> Layers:
    from napari_edgerefine.widgets.model.bundles import simulated_layers

    return _layers("Simulating the sample", partial(simulated_layers, key), needs_torch=True)


blur2d = partial(sample_layers, "blur2d")
blur3d = partial(sample_layers, "blur3d")
ct = partial(sample_layers, "ct")
dot = partial(sample_layers, "dot")
eit = partial(sample_layers, "eit")
photoacoustic = partial(sample_layers, "photoacoustic")
thermography = partial(sample_layers, "thermography")


def get_reader(path: str | list[str]) -> Callable[[str], Layers] | None:
    """A reader for saved runs and for scans that carry their geometry."""
    from napari_edgerefine.files.saved.runs import is_run
    from napari_edgerefine.files.scans.opening import is_scan

    if not isinstance(path, str):
        return None
    # napari has no reader of its own for MATLAB files, so those that hold an image open too.
    return _read if is_run(path) or is_scan(path) or path.lower().endswith(".mat") else None


def _read(path: str) -> Layers:
    from napari_edgerefine.widgets.model.bundles import file_layers

    return _layers(f"Opening {Path(path).name}", partial(file_layers, Path(path)))


def _layers(title: str, load: Callable[[], Layers], *, needs_torch: bool = False) -> Layers:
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
        return wait_for(load, needs_torch=needs_torch)
    finally:
        if not worker.busy:
            worker.say("")
