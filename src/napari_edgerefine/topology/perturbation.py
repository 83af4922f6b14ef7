"""Breaking a segmentation with a random polynomial field: M = H ⊙ S, plus noise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, special

from napari_edgerefine.arrays import Array, Region, Shape, field_shape
from napari_edgerefine.options import Options, option
from napari_edgerefine.topology.fields import (
    MAX_ORDER,
    Basis,
    random_polynomial,
    smooth_noise,
    to_unit_range,
)
from napari_edgerefine.topology.labels import Labels
from napari_edgerefine.topology.probability import probability_map

# The field's range is read on a grid of this many points per axis, so that one slice can be
# normalised like the whole volume without computing the volume.
_PROBE = 64
_RIM = 0.35
_BLOB_CELL = 4.0


@dataclass(frozen=True)
class Perturbation(Options):
    """How to break a segmentation.

    With h the normalised field, H = 1 − strength · (1 − h) inside patches set by `locality`.
    Strength 1 at locality 0 is the paper's H = h.
    """

    basis: Basis = option("chebyshev", "The family of orthogonal polynomials.")  # noqa: RUF009
    order: int = option(
        8, "Polynomials per axis; more give a busier field.", minimum=1, maximum=MAX_ORDER
    )
    seed: int = option(0, "The same seed gives the same errors.", minimum=0)
    strength: float = option(
        1.5, "How far the field dims the segmentation; 0 is not at all.", minimum=0, maximum=3
    )
    locality: float = option(
        0.7, "0 acts everywhere and loses branches; 1 cuts small gaps.", minimum=0, maximum=1
    )
    noise: float = option(
        0.0, "Multiplicative noise, which roughens and grows edges.", minimum=0, maximum=1
    )
    blobs: float = option(0.0, "How many false blobs appear; 0 is none.", minimum=0, maximum=1)


def perturb(segmentation: ArrayLike, settings: Perturbation | None = None) -> Array:
    """A probability map with topological errors, from labels (0 is background) or probabilities."""
    clean = segmentation_map(segmentation)
    return perturb_region(clean, clean.shape, settings or Perturbation())[1]


def perturb_labels(
    labels: ArrayLike, settings: Perturbation | None = None, background: int | None = None
) -> Array:
    """Labels with the errors of `perturb`, cut at 0.5. What is gained takes the nearest id."""
    given = Labels.read(labels, background)
    return given.on(perturb(given.mask, settings) > 0.5)


def segmentation_map(values: ArrayLike) -> Array:
    """A 2-D or 3-D float32 map in [0, 1]. Integers are labels: all but 0 are foreground."""
    array = np.asarray(values)
    field_shape(array.shape)
    if array.dtype.kind in "biu":
        return Labels.read(array).mask.astype(np.float32)
    return probability_map(array)


def perturb_region(
    clean: Array, shape: Shape, settings: Perturbation, region: Region | None = None
) -> tuple[Array, Array]:
    """The multiplier H and the perturbed map, for the part `region` of a field of `shape`.

    `clean` is that part alone. The result equals the same part of the whole, except that noise
    sees one voxel past an object's edge: give one voxel of margin.
    """
    dimming = multiplier(shape, settings, region)
    if settings.noise:
        clean = np.maximum(clean, _RIM * ndimage.maximum_filter(clean, 3))
    perturbed = clean * dimming
    if settings.noise:
        perturbed *= 1 + settings.noise * _noise(shape, 1.0, (settings.seed, 2), region)
    if settings.blobs:
        height = _noise(shape, _BLOB_CELL, (settings.seed, 3), region)
        perturbed += np.maximum(1.5 * (height - 3.4 + 1.6 * settings.blobs**0.5), 0)
    return dimming, np.clip(perturbed, 0, 1, out=perturbed)


def multiplier(shape: Shape, settings: Perturbation, region: Region | None = None) -> Array:
    """H, between 0 and 1."""
    polynomial = random_polynomial(shape, settings.order, settings.basis, settings.seed)
    grid = (np.linspace(0, size - 1, min(size, _PROBE)).astype(int) for size in field_shape(shape))
    probe = polynomial.sample(tuple(grid))
    field = to_unit_range(polynomial.sample(region), probe.min(), probe.max())
    field -= 1
    field *= settings.strength
    if settings.locality:
        field *= _patches(shape, settings, region)
    field += 1
    return np.clip(field, 0, 1, out=field)


def _patches(shape: Shape, settings: Perturbation, region: Region | None) -> Array:
    """Soft windows that shrink from everything to 8 % of the field, in cells of 4 voxels."""
    window = _noise(shape, 32 / 8**settings.locality, (settings.seed, 1), region)
    window += float(special.ndtri(0.08**settings.locality))
    window *= 2
    window += 0.5
    return np.clip(window, 0, 1, out=window)


def _noise(shape: Shape, cell: float, seed: tuple[int, int], region: Region | None) -> Array:
    return smooth_noise(shape, cell, np.random.default_rng(seed)).sample(region)
