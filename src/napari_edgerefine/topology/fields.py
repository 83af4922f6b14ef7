"""Random tensor-product fields: orthogonal polynomials, and smooth noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.polynomial import chebyshev, hermite, legendre

from napari_edgerefine.arrays import Array, Shape, field_shape
from napari_edgerefine.errors import InputError

Basis: TypeAlias = Literal["chebyshev", "legendre", "hermite"]

MAX_ORDER = 64
# Smooth noise repeats after this many cells, which keeps its cost independent of the volume.
_PERIOD = {2: 256, 3: 48}


@dataclass(frozen=True)
class ProductField:
    """Σ a_ijk φ_i(z) φ_j(y) φ_k(x), with one table of φ per axis: (voxels, functions)."""

    coefficients: Array
    tables: tuple[Array, ...]

    def sample(self, region: Sequence[slice | Array] | None = None) -> Array:
        """The field, or the part of it at the given indices of each axis, in float32.

        Contracting one axis at a time costs `functions` products per voxel, and no full basis.
        """
        region = region or (slice(None),) * len(self.tables)
        tables = [table[part] for table, part in zip(self.tables, region, strict=True)]
        values = self.coefficients
        for axis in sorted(range(len(tables)), key=lambda axis: len(tables[axis])):
            before, after = values.shape[:axis], values.shape[axis + 1 :]
            if after:
                values = tables[axis] @ values.reshape(math.prod(before), -1, math.prod(after))
            else:
                values = values.reshape(math.prod(before), -1) @ tables[axis].T
            values = values.reshape(*before, -1, *after)
        return values


def polynomial_field(
    shape: Shape, order: int, basis: Basis = "chebyshev", seed: int = 0, *, normalise: bool = True
) -> Array:
    """A random polynomial of degrees 0 to `order` − 1 along each axis, in float32.

    The coefficients are `default_rng(seed).standard_normal((order,) * ndim)`. Each axis spans
    [−1, 1]; "hermite" means the orthonormal Hermite-Gaussian functions, and spans the turning
    points ±√(2·order − 1) of the last. `normalise` maps the range to [0, 1], and a constant to 1.
    """
    field = random_polynomial(shape, order, basis, seed).sample()
    return to_unit_range(field, field.min(), field.max()) if normalise else field


def random_polynomial(shape: Shape, order: int, basis: Basis, seed: int) -> ProductField:
    """The field of `polynomial_field`, not yet sampled."""
    shape = field_shape(shape)
    if not isinstance(order, Integral) or not 1 <= order <= MAX_ORDER:
        raise InputError(f"The order is {order!r}; give a whole number from 1 to {MAX_ORDER}.")
    if basis not in get_args(Basis):
        raise InputError(f"The basis is {basis!r}; choose one of {get_args(Basis)}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed is {seed!r}; give a whole number from 0.")
    coefficients = np.random.default_rng(seed).standard_normal((order,) * len(shape))
    tables = tuple(_basis_table(size, order, basis).astype(np.float32) for size in shape)
    return ProductField(coefficients.astype(np.float32), tables)


def smooth_noise(shape: Shape, cell: float, rng: np.random.Generator) -> ProductField:
    """Gaussian noise of unit variance whose bumps are about `cell` voxels wide."""
    counts = [min(math.ceil(size / cell) + 3, _PERIOD[len(shape)]) for size in shape]
    tables = []
    for size, count in zip(shape, counts, strict=True):
        offsets = np.arange(size)[:, None] / cell + rng.random() - np.arange(count)
        distances = np.abs((offsets + count / 2) % count - count / 2)
        # The far tail is cut, since subnormal numbers slow the products down.
        bumps = np.exp(-(np.minimum(distances, 4) ** 2))
        tables.append((bumps / np.linalg.norm(bumps, axis=1, keepdims=True)).astype(np.float32))
    return ProductField(rng.standard_normal(counts, dtype=np.float32), tuple(tables))


def to_unit_range(field: Array, low: float, high: float) -> Array:
    """Map [low, high] to [0, 1], in place."""
    if high > low:
        field -= low
        field /= high - low
    else:
        field.fill(1)
    return field


def _basis_table(size: int, order: int, basis: Basis) -> Array:
    x = np.linspace(-1, 1, size)
    if basis == "chebyshev":
        return chebyshev.chebvander(x, order - 1)
    if basis == "legendre":
        return legendre.legvander(x, order - 1)
    x *= math.sqrt(2 * order - 1)
    norms = [math.sqrt(2.0**n * math.factorial(n) * math.sqrt(math.pi)) for n in range(order)]
    table: Array = hermite.hermvander(x, order - 1) * np.exp(-(x**2) / 2)[:, None] / norms
    return table
