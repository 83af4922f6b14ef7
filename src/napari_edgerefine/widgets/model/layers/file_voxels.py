"""The voxel size that a file states, for a layer that another reader made of it."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from napari_edgerefine import units
from napari_edgerefine.arrays import Shape
from napari_edgerefine.errors import InputError

#: Metadata key under which a result keeps the `FileVoxel` of the image that it lies on.
FILE_VOXEL = "edgerefine_file_voxel"
#: Formats that state no voxel size, and would be read whole to find that out.
_UNCALIBRATED = ("pictures", "matlab", "numpy_files")


class FileVoxel(NamedTuple):
    """Per axis of a layer in pixels, the length of one pixel; None along time and channels."""

    sides: tuple[float | None, ...]
    unit: str | None


def file_voxel(layer: Any) -> FileVoxel | None:
    """None where the layer has a calibration of its own, or is not laid out like its file."""
    if any(units.is_length(str(unit)) for unit in layer.units):
        return None
    if (inherited := layer.metadata.get(FILE_VOXEL)) is not None:
        return inherited if len(inherited.sides) == layer.ndim else None
    source = layer.source
    if not source.path or layer.multiscale or any(side != 1 for side in layer.scale):
        return None
    try:
        changed = Path(source.path).stat().st_mtime_ns
    except (OSError, ValueError):
        return None
    found = _stated(source.path, changed, tuple(layer.data.shape[: layer.ndim]))
    # Other readers may turn a volume, which the shape of a cube does not show.
    if found and source.reader_plugin != "napari" and len(set(found.sides) - {None}) > 1:
        sizes = layer.data.shape
        unlike = {(size, side) for size, side in zip(sizes, found.sides, strict=False)}
        return found if len(unlike) == len(set(sizes[: layer.ndim])) else None
    return found


@lru_cache(maxsize=64)
def _stated(path: str, changed: int, shape: Shape) -> FileVoxel | None:
    from napari_edgerefine.files.formats import module_of
    from napari_edgerefine.files.images import read_image

    if module_of(Path(path)) in _UNCALIBRATED:
        return None
    try:
        image = read_image(path)
    except InputError:
        return None
    axes = image.axes_of(shape)
    if axes is None or image.spacing is None:
        return None
    sides = dict(zip([axis for axis in image.axes if axis in "ZYX"], image.spacing, strict=True))
    return FileVoxel(tuple(map(sides.get, axes)), image.unit)
