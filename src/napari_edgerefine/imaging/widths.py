"""The width of a blur along each axis, from an image and a crisp drawing of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.imaging.spectra import Spectra
from napari_edgerefine.operators.blur.psf import bell, gaussian
from napari_edgerefine.operators.blur.psf import widths as psf_widths

#: In voxels. A sampled Gaussian narrower than this is as good as no blur.
NARROWEST = 0.25
#: Modes are pooled into this many bands per axis, narrow ones first.
_BANDS = 20
#: Axes whose widths differ by `_ALIKE` cost about this share of the explained power, and ones that
#: differ far more cost little more. Small objects would else trade their shape for the blur's.
_ISOTROPY, _ALIKE = 1e-3, 0.07
#: A PSF that is further off than this has the wrong shape too.
_MOST_STRETCH = 2.5


class BlurFamily:
    """A Gaussian of any widths, or a given PSF that is stretched to them. Widths are in voxels."""

    def __init__(self, spectra: Spectra, psf: Array | None = None) -> None:
        self._spectra, self._psf = spectra, psf
        self._own = np.ones(0) if psf is None else np.maximum(psf_widths(psf), NARROWEST)
        shape, sides, device = spectra.shape, spectra.sides, spectra.device
        self._sides, self._widest = np.array(sides), np.maximum(np.array(shape) / 5, 0.5)
        self._pools, self._turns = [], []
        for size in shape:
            bands = (np.sqrt(np.arange(size) / size) * _BANDS).astype(int)
            members = np.unique(bands)[:, None] == bands
            self._pools.append(torch.tensor(members, dtype=torch.float32, device=device))
            squares = members @ np.arange(size) ** 2 / members.sum(1)
            self._turns.append(np.sqrt(squares) * math.pi / size)
        # Shading lives in the long waves, and the blur shows in the short ones.
        self._emphasis = np.sqrt(reduce(np.add.outer, [turns**2 for turns in self._turns]))

    def transfer(self, widths: Sequence[float]) -> torch.Tensor:
        """The gain of each mode."""
        if self._psf is None:
            return self._spectra.transfer(gaussian(widths))
        return self._spectra.transfer(self._psf, (widths / self._own).tolist())

    def fit(
        self, products: torch.Tensor, drawing: torch.Tensor, start: Sequence[float]
    ) -> tuple[float, ...]:
        """The widths that blur a drawing into an image. `products` are those of their modes."""
        squares = drawing.square()
        drawn = self._pooled(squares)
        found = self._gaussian(self._pooled(products), drawn, start)
        if self._psf is not None:  # Compare with the Gaussian that the PSF itself passes for.
            found *= start / self._gaussian(
                self._pooled(self.transfer(start) * squares), drawn, start
            )
            found = found.clip(self._own / _MOST_STRETCH, self._own * _MOST_STRETCH)
        return tuple(found.tolist())

    def _gaussian(self, shared: Array, drawn: Array, start: Sequence[float]) -> Array:
        """Least squares for `image ≈ contrast · gaussian ∗ drawing`, on sums over bands."""
        from scipy import optimize

        def explained(widths: Array) -> tuple[float, Array]:
            """The power that is explained, and its slopes along the widths' logarithms."""
            agreements, powers = [shared], [drawn]
            for width, turns in zip(widths[::-1], self._turns[::-1], strict=True):
                taps = bell(width)
                places = np.arange(len(taps)) - len(taps) // 2
                waves = np.cos(np.outer(turns, places))
                gains, rates = waves @ taps, waves @ (taps * (places / width) ** 2)
                agreements = [*(each @ gains for each in agreements), agreements[0] @ rates]
                powers = [*(each @ gains**2 for each in powers), powers[0] @ (2 * gains * rates)]
            ratio = agreements[0] / (powers[0] + 1e-30)
            slopes = ratio * (2 * np.array(agreements[:0:-1]) - ratio * np.array(powers[:0:-1]))
            return float(ratio * agreements[0]), slopes

        def cost(logs: Array) -> tuple[float, Array]:
            power, slopes = explained(np.exp(logs))
            apart = logs + np.log(self._sides)
            apart -= apart.mean()
            spread = _ALIKE**2 + float(np.square(apart).mean())
            return (
                _ISOTROPY * math.log(spread / _ALIKE**2) - power / unit,
                2 * _ISOTROPY * apart / (len(logs) * spread) - slopes / unit,
            )

        first = np.clip(start, 2 * NARROWEST, self._widest)
        unit = explained(first)[0] or 1.0
        limits = [(math.log(NARROWEST), math.log(widest)) for widest in self._widest]
        # L-BFGS-B would wake BLAS threads, which then spin against torch's and halve its speed.
        options = {"ftol": 1e-7, "xtol": 1e-3}
        found = optimize.minimize(
            cost, np.log(first), method="TNC", jac=True, bounds=limits, options=options
        )
        return np.asarray(np.exp(found.x))

    def _pooled(self, products: torch.Tensor) -> Array:
        for pool in self._pools[::-1]:
            products = (products @ pool.T).movedim(-1, 0)
        pooled: Array = products.cpu().numpy() * self._emphasis
        return pooled
