"""Power spectra in the DCT, in which a symmetric blur between mirrors is a multiplication."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.dct import DCT

#: A spectrum is tabulated at these wavenumbers, in radians per smallest voxel side.
WAVENUMBERS = np.geomspace(0.04, 3.4, 28)
#: Shells with fewer modes than this borrow from their neighbours.
_FEWEST_MODES = 12
_SHELLS = 1024


class Spectra:
    """The transform of one grid, and spectra that depend on the wavenumber's length alone."""

    def __init__(self, shape: Shape, sides: tuple[float, ...], device: torch.device) -> None:
        self.shape, self.sides, self.device = shape, sides, device
        self.dct = DCT(shape, sides, 2 * math.pi, device)

    def analyse(self, field: torch.Tensor) -> torch.Tensor:
        return self.dct.analyse(field[None])[0]

    def synthesise(self, modes: torch.Tensor) -> torch.Tensor:
        """Overwrites `modes`."""
        return self.dct.synthesise(modes[None], overwrite=True)[0]

    def power(self, modes: torch.Tensor) -> Array:
        """The mean squared mode at `WAVENUMBERS`, without the field's mean."""
        squares = modes.flatten().square().cpu()
        squares[0] = 0.0
        totals = torch.bincount(self._shells, squares, _SHELLS).numpy()
        power: Array = (self._pooling * totals).sum(1) + 1e-12
        return power

    def spread(self, table: Array) -> torch.Tensor:
        """A positive table at `WAVENUMBERS`, as one value per mode."""
        logs = np.interp(np.log(self._radii), np.log(WAVENUMBERS), np.log(table))
        values = torch.from_numpy(np.exp(logs).astype(np.float32))
        return values.index_select(0, self._shells).view(self.shape).to(self.device)

    def transfer(self, psf: Array, stretch: Sequence[float] | None = None) -> torch.Tensor:
        """The gain of each mode under the even part of a centred PSF, widened by `stretch`."""
        gains = torch.tensor(psf, dtype=torch.float32, device=self.device)
        for size, factor in zip(self.shape, stretch or (1.0,) * psf.ndim, strict=True):
            taps = np.arange(gains.shape[0]) - gains.shape[0] // 2
            turns = np.minimum(np.arange(size) * factor / size, 1) * math.pi
            gains = torch.tensordot(
                gains, gains.new_tensor(np.cos(np.outer(taps, turns))), ([0], [0])
            )
        return gains

    @cached_property
    def _radii(self) -> Array:
        return np.linspace(0, float(WAVENUMBERS[-1]), 2 * _SHELLS + 1)[1::2]

    @cached_property
    def _shells(self) -> torch.Tensor:
        lengths = self.dct.squared_wavenumbers.flatten().sqrt_().cpu()
        return lengths.mul_(_SHELLS / WAVENUMBERS[-1]).clamp_(max=_SHELLS - 1).int()

    @cached_property
    def _pooling(self) -> Array:
        """From sums per shell to means per tabulated wavenumber."""
        counts = torch.bincount(self._shells[1:], minlength=_SHELLS).numpy()
        distances = np.abs(np.subtract.outer(np.log(WAVENUMBERS), np.log(self._radii)))
        reach = np.full((len(WAVENUMBERS), 1), math.log(WAVENUMBERS[1] / WAVENUMBERS[0]))
        for _ in range(10):
            weights = (1 - distances / reach).clip(0)
            modes = (weights * counts).sum(1)
            reach[modes < _FEWEST_MODES] *= 1.5
        pooling: Array = weights / modes.clip(1e-9)[:, None]
        return pooling
