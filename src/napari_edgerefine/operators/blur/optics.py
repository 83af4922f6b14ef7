"""Point-spread functions of an aberration-free microscope, from scalar diffraction theory.

The amplitude at radius r and defocus z is the Debye integral over the aperture angle θ,
`∫ √cos θ · J₀(k r sin θ) · exp(i k z cos θ) · sin θ dθ`, with `k = 2π · index / wavelength`.
Lengths may be in any one unit.
"""

import math
from collections.abc import Sequence

import numpy as np

from napari_edgerefine.arrays import Array, field_shape, voxel_spacing
from napari_edgerefine.errors import InputError

_AIRY_RADIUS = 0.61  # In wavelengths over NA.
_MOST_SAMPLES = 4096  # Along the radius; beyond this the units are surely wrong.


def widefield_psf(
    shape: Sequence[int],
    spacing: float | Sequence[float],
    *,
    na: float,
    wavelength: float,
    index: float,
) -> Array:
    """The PSF averaged over each camera pixel, centred at `shape // 2`, with unit sum."""
    grid = _Grid(shape, spacing, na, wavelength, index)
    return grid.spread(_intensity(grid.radii, grid.depths, na, wavelength, index))


def confocal_psf(
    shape: Sequence[int],
    spacing: float | Sequence[float],
    *,
    na: float,
    wavelength: float,
    index: float,
    excitation: float | None = None,
    pinhole: float = 1.0,
) -> Array:
    """The excitation spot times the emission that passes the pinhole.

    `wavelength` is that of the emission, and of the excitation unless that is given. `pinhole` is
    the diameter in Airy units.
    """
    excitation = wavelength if excitation is None else excitation
    if not (0 <= pinhole <= 20 and excitation > 0):
        raise InputError("Give a positive excitation wavelength, and a pinhole of 0 to 20 units.")
    grid = _Grid(shape, spacing, na, min(wavelength, excitation), index)
    opening = pinhole * _AIRY_RADIUS * wavelength / na
    radii = np.arange(0, grid.radii[-1] + opening + 2 * grid.radii[1], grid.radii[1])
    emitted = _intensity(radii, grid.depths, na, wavelength, index)
    # Points that cover half of the pinhole evenly; the other half mirrors them.
    rings = opening * np.sqrt((np.arange(32) + 0.5) / 32)
    points = np.outer(rings, np.exp(1j * np.pi * (np.arange(24) + 0.5) / 24)).ravel()
    passed = emitted @ _averaging(np.abs(grid.radii[:, None] - points), radii).T
    return grid.spread(passed * _intensity(grid.radii, grid.depths, na, excitation, index))


def _intensity(radii: Array, depths: Array, na: float, wavelength: float, index: float) -> Array:
    """One row per depth, one column per radius."""
    from scipy import special

    wavenumber, aperture = 2 * np.pi * index / wavelength, math.asin(na / index)
    phase = wavenumber * (radii[-1] * na / index + depths[-1] * (1 - math.cos(aperture)))
    nodes, weights = special.roots_legendre(int(phase / 2) + 32)
    angles = aperture * (nodes + 1) / 2
    pupil = weights * np.sqrt(np.cos(angles)) * np.sin(angles)
    defocus = pupil * np.exp(1j * wavenumber * np.outer(depths, np.cos(angles)))
    amplitude = defocus @ special.j0(wavenumber * np.outer(np.sin(angles), radii))
    intensity: Array = np.abs(amplitude) ** 2
    return intensity


def _averaging(distances: Array, radii: Array) -> Array:
    """The sparse matrix that takes a radial profile to its mean over each row of `distances`."""
    from scipy import sparse

    fraction, below = np.modf(distances / radii[1])
    weights = np.hstack([1 - fraction, fraction]) / distances.shape[1]
    columns = np.hstack([below, below + 1]).astype(int)
    starts = np.arange(len(distances) + 1) * weights.shape[1]
    matrix: Array = sparse.csr_array(
        (weights.ravel(), columns.ravel(), starts), shape=(len(distances), radii.size)
    )
    return matrix


class _Grid:
    """One octant of the PSF's voxels, and the radii at which to compute it."""

    def __init__(
        self,
        shape: Sequence[int],
        spacing: float | Sequence[float],
        na: float,
        wavelength: float,
        index: float,
    ) -> None:
        if not (0 < na < index < math.inf and 0 < wavelength < math.inf):
            raise InputError(
                f"NA {na}, index {index} and wavelength {wavelength} describe no objective. "
                "All must be positive, and the NA below the immersion medium's refractive index."
            )
        self._shape = field_shape(shape)
        sizes = voxel_spacing(spacing, len(self._shape))
        self.depths = np.arange(self._shape[0] // 2 + 1 if len(sizes) == 3 else 1) * sizes[0]
        resolution = wavelength / na
        rows, columns = (
            _subsamples(count // 2 + 1, size, resolution)
            for count, size in zip(self._shape[-2:], sizes[-2:], strict=True)
        )
        step, extent = resolution / 40, math.hypot(rows.max(), columns.max())
        if max(extent / step, self.depths[-1] / resolution) > _MOST_SAMPLES:
            raise InputError(
                f"A PSF of {self._shape} voxels of size {sizes} is vast beside a wavelength of "
                f"{wavelength}. Give both in the same unit, or ask for a smaller PSF."
            )
        self.radii = np.arange(0, extent + 2 * step, step)
        self._distances = np.hypot(rows[:, None, :, None], columns[None, :, None, :])

    def spread(self, profiles: Array) -> Array:
        """Radial profiles, one per depth, as a whole PSF."""
        plane = self._distances.shape[:2]
        octant = profiles @ _averaging(self._distances.reshape(math.prod(plane), -1), self.radii).T
        octant = octant.reshape(-1, *plane) if len(self._shape) == 3 else octant.reshape(plane)
        psf = octant[np.ix_(*(np.abs(np.arange(size) - size // 2) for size in self._shape))]
        normalised: Array = psf / psf.sum()
        return normalised


def _subsamples(count: int, size: float, resolution: float) -> Array:
    """Per pixel, positions that sample it finely enough for its mean."""
    parts = min(math.ceil(20 * size / resolution), 32)
    positions: Array = size * np.add.outer(np.arange(count), (np.arange(parts) + 0.5) / parts - 0.5)
    return positions
