"""What the preview dock shows, for one slice or for everything. No Qt."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_edgerefine.arrays import Array, Region, Shape, finite_array
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.topology import Perturbation, betti
from napari_edgerefine.topology.fields import random_polynomial, to_unit_range
from napari_edgerefine.topology.labels import Labels, are_labels
from napari_edgerefine.topology.perturbation import perturb_region

KEPT, LOST, GAINED = 1, 2, 3
# By 2 · before + after.
_MARKS = np.array([0, GAINED, LOST, KEPT], np.uint8)
_SLAB_VOXELS = 2**20


class Views(NamedTuple):
    field: Array
    perturbed: Array
    mask: Array
    #: The perturbed labels, if the source has several.
    ids: Array | None

    @classmethod
    def blank(cls, clean: "Clean") -> "Views":
        shape, ids = clean.map.shape, None if clean.labels is None else clean.labels.values.copy()
        return cls(np.ones(shape, "f4"), np.zeros(shape, "f4"), np.zeros(shape, "u1"), ids)


class Clean(NamedTuple):
    map: Array
    labels: Labels | None = None


@dataclass(frozen=True)
class Whole:
    views: Views
    before: tuple[int, ...]
    after: tuple[int, ...]


def read_clean(values: Array, background: int | None, *, labels: bool) -> Clean:
    """The foreground of labels. An image is kept if it lies in [0, 1], and else scaled to that."""
    if labels or background or (are_labels(values) and not values.all()):
        given = Labels.read(values, background)
        return Clean(given.mask.astype(np.float32), given if given.count > 1 else None)
    image = finite_array(values, "image")
    low, high = image.min(), image.max()
    if low < 0 or high > 1:
        to_unit_range(image, low, high)
    return Clean(image.astype(np.float32, copy=False))


def draw(
    views: Views, source: Clean, settings: Perturbation, threshold: float, region: Region
) -> None:
    """Fill one region of the views."""
    clean = source.map
    wider = tuple(slice(max(cut.start - 1, 0), cut.stop + 1) for cut in region)
    core = tuple(
        slice(cut.start - wide.start, cut.stop - wide.start)
        for cut, wide in zip(region, wider, strict=True)
    )
    field, perturbed = perturb_region(clean[wider], clean.shape, settings, wider)
    views.field[region], views.perturbed[region] = field[core], perturbed[core]
    views.mask[region] = _MARKS[2 * (clean[region] > threshold) + (perturbed[core] > threshold)]
    if views.ids is not None and source.labels is not None:
        views.ids[region] = source.labels.on(perturbed[core] > threshold, region)


def whole_steps(source: Clean, settings: Perturbation, threshold: float) -> Job[Whole]:
    """All of the views, in slabs, so that the next move of a slider can cut in."""
    clean = source.map
    views, rest = Views.blank(source), tuple(slice(0, size) for size in clean.shape[1:])
    depth = max(_SLAB_VOXELS // clean[0].size, 4)
    for start in range(0, len(clean), depth):
        yield Progress("Perturbing", 0.6 * start / len(clean))
        draw(views, source, settings, threshold, (slice(start, start + depth), *rest))
    yield Progress("Counting objects and holes", 0.6)
    before = betti(clean > threshold)
    yield Progress("Counting objects and holes", 0.8)
    return Whole(views, before, betti(views.perturbed > threshold))


def thumbnail(shape: Shape, settings: Perturbation, seed: int, plane: Region, size: int) -> Array:
    """A seed's polynomial in one plane, on a square of `size` pixels, scaled to [0, 1]."""
    polynomial = random_polynomial(shape, settings.order, settings.basis, seed)
    counts = [size if cut.stop - cut.start > 1 else 1 for cut in plane]
    points = zip(plane, counts, strict=True)
    grid = tuple(np.linspace(cut.start, cut.stop - 1, count).astype(int) for cut, count in points)
    field = np.broadcast_to(polynomial.sample(grid).squeeze(), (size, size)).copy()
    return to_unit_range(field, field.min(), field.max())
