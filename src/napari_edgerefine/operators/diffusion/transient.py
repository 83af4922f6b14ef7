"""Solving `u' = −A u` for many times at once, with no time-step error.

`exp(−tA) u₀ = Σ_k c_k(t) T_k(B) u₀` with `B = 1 − 2A / λ`, Chebyshev polynomials `T_k` and
`c_k = 2 e^{−τ} I_k(τ)`, `τ = λt / 2` (half that for k = 0). One recurrence serves every time, and
its length grows only with `√(λt)`. The recurrence runs backwards as stably as forwards, so the
adjoint regenerates the states in blocks and memory does not grow with that length.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.diffusion.cells import System

#: States held at a time.
BLOCK = 48
_LOG_ACCURACY = -math.log(1e-6)
_MAX_TERMS = 20_000


class Evolution:
    """The first slice of the solution at each of `times`, as `frames`, and its adjoint."""

    def __init__(self, system: System, initial: torch.Tensor, times: tuple[float, ...]) -> None:
        self._system, self._shape = system, initial.shape
        self._face = initial[0].numel()
        self._radius = _spectral_bound(system)
        self._weights = torch.tensor(_coefficients(self._radius, times)).to(initial)
        self._doubled = system.entries.flatten(1) * (-4 / self._radius)
        self._doubled[0] += 2
        self._starts = range(0, self._weights.shape[1], BLOCK)
        # T₋₁ = T₁ and T₋₂ = T₂ let the recurrence begin at k = 0 like anywhere else.
        first = self._times_2b(initial.flatten()) / 2
        states = torch.stack([self._times_2b(first) - initial.flatten(), first])
        frames = initial.new_zeros((len(times), self._face))
        for start in self._starts:
            weights = self._weights[:, start : start + BLOCK]
            states = self._continued(states[-2:], initial.new_zeros((weights.shape[1], 1)))
            frames.addmm_(weights, states[2:, : self._face])
        self._last = states
        self.frames = frames.view(len(times), *initial.shape[1:])

    def pullback(self, weights: torch.Tensor) -> torch.Tensor:
        """The derivative of `Σ weights · frames` by the conductivity (Clenshaw's recurrence)."""
        gradient = weights.new_zeros(self._shape)
        states, adjoints = self._last, torch.zeros_like(self._last[:2])
        for start in reversed(self._starts):
            sources = self._weights[:, start : start + BLOCK].T @ weights.flatten(1)
            adjoints = self._continued(adjoints[-2:], sources.flip(0))
            # State k enters state k + 1 through 2B, except the first, which does so through B.
            later = adjoints[1:-1].flip(0)
            if start == 0:
                later[0] /= 2
            gradient += self._system.sensitivity(
                later.view(-1, *self._shape), states[2:].view(-1, *self._shape)
            )
            if start > 0:
                states = self._continued(states[:2].flip(0), weights.new_zeros((BLOCK, 1))).flip(0)
        return gradient * (-4 / self._radius)

    def _times_2b(self, state: torch.Tensor) -> torch.Tensor:
        gathered = state.index_select(0, self._system.cells.stencil).view_as(self._doubled)
        return gathered.mul_(self._doubled).sum(0)

    def _continued(self, pair: torch.Tensor, sources: torch.Tensor) -> torch.Tensor:
        """`pair`, then one `v_k = 2B v_{k−1} − v_{k−2} + source_k` for each source."""
        states = pair.new_zeros((len(sources) + 2, pair.shape[1]))
        states[:2] = pair
        states[2:, : sources.shape[1]] = sources
        rows = states.unbind()
        for older, old, new in zip(rows, rows[1:], rows[2:], strict=False):
            new.add_(self._times_2b(old)).sub_(older)
        return states


def _spectral_bound(system: System) -> float:
    """Gershgorin's bound on the eigenvalues, rounded up so that coefficients can be reused."""
    bound = 2 * float(system.entries[0].max())
    return 2 ** (math.ceil(4 * math.log2(bound)) / 4) if 0 < bound < math.inf else 1.0


@functools.lru_cache(maxsize=16)
def _coefficients(radius: float, times: tuple[float, ...]) -> Array:
    from scipy.special import ive

    spans = np.asarray(times)[:, None] * radius / 2
    terms = math.ceil(math.sqrt(2 * spans.max() * _LOG_ACCURACY)) + 4
    if terms > _MAX_TERMS:
        raise InputError(
            f"Heat crosses a voxel about {spans.max():.0e} times before the last frame. Check that "
            "the diffusivity, the voxel size and the times use the same units."
        )
    coefficients: Array = 2 * ive(np.arange(terms), spans)
    coefficients[:, 0] /= 2
    # Subnormal numbers slow a CPU's products down many times.
    return np.where(coefficients > 1e-12, coefficients, 0.0)
