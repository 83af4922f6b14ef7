"""From a PSF as users bring it to a kernel: odd-sized, centred, and of unit sum."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, finite_array
from napari_edgerefine.errors import InputError
from napari_edgerefine.numerals import listed, number
from napari_edgerefine.operators.blur.convolution import central, marginals

# Tails lighter than this share of the sum are lost to float32 rounding anyway.
_NEGLIGIBLE = 2e-7
_MOST_VOXELS = 2**26
_SIGMA_PER_MAD = 1.4826


def prepared(
    psf: ArrayLike, ndim: int, steps: Sequence[float], *, repair: bool = True
) -> tuple[Array, tuple[str, ...]]:
    """The kernel, and sentences on what was done to get it.

    `steps` is the image's voxel size in voxels of the PSF. Without `repair`, neither background
    nor position is touched.
    """
    kernel, notes = _with_axes(finite_array(psf, "PSF").astype(float), ndim)
    measured = False
    if repair:
        kernel = _unwrapped(kernel, notes)
        kernel, measured = _without_background(kernel, notes)
    if kernel.sum() <= 1e-6 * np.abs(kernel).sum():
        raise InputError("The PSF does not sum to a positive value. Give an intensity image.")
    if abs(kernel.sum() - 1) > 1e-3:
        notes.append(f"The PSF summed to {number(kernel.sum())} and was scaled to sum to 1.")
    middle = np.array(kernel.shape) // 2
    anchor = _anchor(kernel) if repair else middle
    kernel = _centred_on(kernel / kernel.sum(), anchor)
    offsets = _fractional_offsets(kernel, measured) if repair else np.zeros(ndim)
    if (shift := anchor + offsets - middle).any():
        notes.append(f"The PSF lay {_listed(shift)} voxels off its centre and was recentred.")
    if not np.allclose(steps, 1, rtol=1e-3):
        notes.append(f"The PSF was resampled to the image's voxels, {_listed(steps)} of its own.")
    return resampled(kernel, steps, offsets), tuple(notes)


def resampled(kernel: Array, steps: Sequence[float], offsets: Array | None = None) -> Array:
    """The kernel on a grid of `steps` whose middle lies at `offsets`, with sum and width kept."""
    from scipy import ndimage

    check_size(np.divide(kernel.shape, steps))
    floor = 0.0 if kernel.min() >= 0 else -np.inf
    for axis, step in enumerate(steps):
        offset, reach = 0.0 if offsets is None else offsets[axis], kernel.shape[axis] // 2
        if (abs(step - 1) <= 1e-3 and not offset) or not reach:
            continue
        count = int(np.ceil((reach + 1) / step))
        targets = offset + step * np.arange(-count, count + 1)
        distances = np.subtract.outer(targets, np.arange(-reach, reach + 1)) / max(step, 1)
        # A spline through one unit sample: it interpolates, and when widened it filters too.
        weights = ndimage.map_coordinates([1.0], distances[None], mode="grid-constant")
        kernel = np.moveaxis(np.tensordot(weights, kernel, (1, axis)), 0, axis).clip(floor)
    kernel = central(kernel, reaches(kernel, _NEGLIGIBLE))
    return np.ascontiguousarray(kernel / kernel.sum())


def bell(sigma: float) -> Array:
    """A sampled Gaussian of height one."""
    reach = int(4 * sigma + 0.5)
    taps: Array = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (sigma or 1)) ** 2)
    return taps


def gaussian(sigmas: Sequence[float] | Array) -> Array:
    """With a sum of one."""
    check_size(8 * np.asarray(sigmas) + 1)
    kernel: Array = reduce(np.multiply.outer, [bell(sigma) / bell(sigma).sum() for sigma in sigmas])
    return kernel


def check_size(sides: Array) -> None:
    """Refuse a kernel that is too large to hold, before it is made."""
    if sides.prod() > _MOST_VOXELS:
        raise InputError(
            f"The PSF would span {_listed(sides)} voxels. Check that its width and the voxel sizes "
            "are in the same unit; if they are, crop the PSF or bin the image."
        )


def reaches(kernel: Array, share: float) -> list[int]:
    """Per axis, the distance from the centre beyond which less than `share` of the sum lies."""
    found = []
    for profile in marginals(np.abs(kernel)):
        tails = np.cumsum((profile + profile[::-1])[: profile.size // 2])
        found.append(int(np.count_nonzero(tails > share * profile.sum())))
    return found


def is_hazy(kernel: Array) -> bool:
    """Whether much of the light lies far outside the core, as in a widefield microscope."""
    return bool((np.array(reaches(kernel, 0.2)) > 8 * np.array(widths(kernel))).any())


def widths(kernel: Array) -> tuple[float, ...]:
    """Per axis, the σ in voxels of a Gaussian with the same width at half the maximum."""
    peak = np.unravel_index(kernel.argmax(), kernel.shape)
    found = []
    for axis, place in enumerate(peak):
        line = _line(kernel, peak, axis) / kernel[peak]
        full = _half_width(line[place:]) + _half_width(line[place::-1])
        found.append(float(full / np.sqrt(8 * np.log(2))) if line.size > 1 else 0.0)
    return tuple(found)


def _line(values: Array, through: Sequence[np.intp], axis: int) -> Array:
    others = tuple(int(place) for other, place in enumerate(through) if other != axis)
    return np.asarray(np.moveaxis(values, axis, -1)[others])


def _half_width(flank: Array) -> float:
    flank = np.append(flank, 0.0)
    outer = int(np.argmax(flank < 0.5))
    if flank[outer] <= 0:
        return outer - 0.5
    # A Gaussian's logarithm is linear in the squared distance.
    logs = np.log(flank[[outer, outer - 1]])
    return float(np.sqrt(np.interp(np.log(0.5), logs, [outer**2, (outer - 1) ** 2])))


def _with_axes(psf: Array, ndim: int) -> tuple[Array, list[str]]:
    if psf.ndim > ndim:
        psf = psf.squeeze()
    if psf.ndim == ndim:
        return psf, []
    if (psf.ndim, ndim) == (2, 3):
        return psf[None], ["The PSF is 2-D, so each slice is blurred on its own."]
    raise InputError(
        f"The PSF has shape {psf.shape}, but the image has {ndim} axes. "
        "Give a PSF with the same axes: one channel, and for a 2-D image the plane in focus."
    )


def _unwrapped(psf: Array, notes: list[str]) -> Array:
    """Undo the FFT's layout, where the peak is split among the corners."""
    peak = np.unravel_index(psf.argmax(), psf.shape)
    axes = []
    for axis, size in enumerate(psf.shape):
        line = _line(psf, peak, axis)
        if size > 3 and peak[axis] in (0, size - 1) and min(line[0], line[-1]) > line[size // 2]:
            axes.append(axis)
    at_corner = all(place in (0, size - 1) for place, size in zip(peak, psf.shape, strict=True))
    if not (axes and at_corner):
        return psf
    notes.append("The PSF was centred on a corner and was moved to the middle.")
    return np.fft.fftshift(psf, axes)


def _without_background(psf: Array, notes: list[str]) -> tuple[Array, bool]:
    """Remove a flat pedestal and the noise on it, and say whether there was noise.

    A clean PSF that was merely cut short still falls off towards its corners, and is left alone.
    """
    if psf.size < 81:
        return psf, False
    peak = np.unravel_index(psf.argmax(), psf.shape)
    grids = np.ogrid[tuple(slice(size) for size in psf.shape)]
    distance = sum(((g - p) / g.size) ** 2 for g, p in zip(grids, peak, strict=True))
    halfway, far = np.quantile(distance, [0.5, min(0.95, 1 - 16 / psf.size)])
    corners = psf[distance >= far]
    level = float(np.median(corners))
    noise = _SIGMA_PER_MAD * float(np.median(np.abs(corners - level)))
    height = psf[peak] - level
    slope = np.median(psf[distance >= halfway]) - level
    noisy = noise > 0 and _is_rough(psf, distance >= far, noise)
    flat = slope < min(0.3 * level + noisy * noise, 0.05 * height + noisy * noise)
    # Nothing lies below a pedestal, but the dark cone of a widefield PSF lies below its haze.
    floor = float(np.quantile(psf, 0.02))
    flat = flat and floor >= level - 4 * noisy * noise - 0.05 * abs(level)
    # Values that reach down to zero and stop there may be a rough PSF rather than noise.
    stands_out = height > (100 if 0 <= floor < 0.4 * level else 10) * noise
    if not (flat and stands_out) or max(level, noise) * psf.size < _NEGLIGIBLE * height:
        return psf, False
    notes.append(f"A background of {number(level)} was subtracted from the PSF.")
    if not noisy:
        return (psf - level).clip(0), False
    notes.append("The PSF was set to zero where it is lost in its noise.")
    return np.where(_above_noise(psf - level, noise), psf - level, 0).clip(0), True


def _is_rough(psf: Array, where: Array, spread: float) -> bool:
    """Whether neighbours differ as much as distant voxels do, as in white noise."""
    steps = [np.abs(psf - np.roll(psf, 1, axis))[where] for axis in range(psf.ndim)]
    return min(float(step.mean()) for step in steps if step.any()) > 0.7 * spread


def _above_noise(signal: Array, noise: float) -> Array:
    from scipy import ndimage

    smooth = ndimage.uniform_filter(signal, 3)
    parts, _ = ndimage.label((smooth > 3 * noise / 3 ** (signal.ndim / 2)) | (signal > 5 * noise))
    found: Array = parts == parts.flat[signal.argmax()]
    return found


def _anchor(psf: Array) -> Array:
    """The voxel to put in the middle: the peak, unless the PSF is balanced where it is."""
    middle: Array = np.array(psf.shape) // 2
    profiles = marginals(psf / psf.sum())
    centroid = np.array([profile @ np.arange(profile.size) for profile in profiles])
    peaks = np.argwhere(psf >= (1 - 1e-6) * psf.max())
    if np.abs(centroid - middle).max() < 0.5 and psf[tuple(middle)] < 0.5 * psf.max():
        return middle  # A ring, or two lobes.
    if np.abs(centroid - middle).max() < 0.25 or psf[tuple(middle)] >= (1 - 1e-6) * psf.max():
        return middle
    nearest: Array = peaks[np.square(peaks - centroid).sum(1).argmin()]
    return nearest


def _centred_on(psf: Array, anchor: Array) -> Array:
    excess = np.array(psf.shape) - 1 - 2 * anchor
    kernel = np.pad(psf, np.stack([excess, -excess], axis=1).clip(0))
    return central(kernel, reaches(kernel, _NEGLIGIBLE))


def _fractional_offsets(kernel: Array, measured: bool) -> Array:
    """Where the kernel's centre of symmetry lies, within a voxel of its middle.

    A noise-free kernel that stays lopsided about that point is asymmetric by design: no offset.
    """
    from scipy import ndimage

    none, sigmas = np.zeros(kernel.ndim), np.array(widths(kernel))
    if _asymmetry(kernel) < 1e-3:
        return none
    # A microscope's PSF, known by its haze, is never quite symmetric, even when computed.
    hazy = is_hazy(kernel)
    # A peak this sharp is aliased: only its coarser structure tells where its centre is.
    if (sharp := (sigmas > 0) & (sigmas < 1)).any():
        kernel = ndimage.gaussian_filter(np.pad(kernel, 4), 1.0 * sharp, mode="constant")
    spans = np.minimum(np.ceil(4 * np.array(widths(kernel))) + 1, np.array(kernel.shape) // 2)
    core = central(kernel, [int(span) for span in spans])
    offsets = np.array([_symmetry_offset(core, axis) for axis in range(core.ndim)]).round(2)
    left = _asymmetry(resampled(kernel, [1.0] * kernel.ndim, offsets)) / _asymmetry(kernel)
    return offsets if measured or left < (0.15 if hazy else 0.04) else none


def _symmetry_offset(core: Array, axis: int) -> float:
    """The shift along `axis` that best matches the core to its mirror image through the centre."""
    size = 2 * core.shape[axis] + 1
    spectrum = np.fft.fft(core, size, axis)
    others = tuple(other for other in range(core.ndim) if other != axis)
    products = (spectrum * np.flip(spectrum, others)).sum(others)
    shifts = np.linspace(-1, 1, 201)
    lags = 2 * (shifts + core.shape[axis] // 2)
    matches = (np.exp(2j * np.pi * np.outer(lags, np.fft.fftfreq(size))) @ products).real
    return float(shifts[matches.argmax()]) if core.shape[axis] > 1 else 0.0


def _asymmetry(kernel: Array) -> float:
    return float(np.sqrt(np.square(kernel - np.flip(kernel)).sum() / np.square(kernel).sum()))


def _listed(values: Sequence[float] | Array) -> str:
    return f"({listed(values, 3)})"
