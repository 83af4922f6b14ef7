"""Solving `A u = b` for many `b` at once. No state is kept, so every call is repeatable."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import DivergedError
from napari_edgerefine.operators.diffusion.cells import System

_MAX_ITERATIONS = 2000


class PlaneFactor:
    """The block LDLᵀ factor of a 2-D system, row by row. Its cost does not depend on contrast."""

    def __init__(self, system: System) -> None:
        centre, down, right = system.entries[:3]
        blocks = torch.diag_embed(centre)
        for offset in (1, -1):
            blocks.diagonal(offset, 1, 2).copy_(right[:, :-1])
        couplings = down[:, :, None] * down[:, None, :]
        inverses = [torch.linalg.inv_ex(blocks[0])[0]]
        for block, coupling in zip(blocks[1:], couplings, strict=False):
            inverses.append(
                torch.linalg.inv_ex(block.addcmul_(coupling, inverses[-1], value=-1))[0]
            )
        self._inverses = torch.stack(inverses)
        downward = self._inverses * -down[:, None, :]
        self._downward, self._upward = downward[:-1].unbind(), downward[:-1].mT.unbind()

    def solve(self, sources: torch.Tensor) -> torch.Tensor:
        """Solutions for `sources` of shape (count, rows, columns)."""
        swept = sources.transpose(0, 1).clone(memory_format=torch.contiguous_format)
        rows = swept.unbind()
        for index, step in enumerate(self._downward):
            rows[index + 1].addmm_(rows[index], step)
        solution = swept @ self._inverses
        rows = solution.unbind()
        for index, step in reversed(list(enumerate(self._upward))):
            rows[index].addmm_(rows[index + 1], step)
        return solution.transpose(0, 1)


class UniformFactor:
    """The eigenvectors of a uniform box, `A₀ = Σ lines + sink`, found one axis at a time.

    Tensors have the grid's axes first and the sources last.
    """

    def __init__(self, lines: Sequence[System], sink: float) -> None:
        pairs = [torch.linalg.eigh(line.dense()) for line in lines]
        self._vectors = [vectors.contiguous() for _, vectors in pairs]
        values = functools.reduce(lambda a, b: a[..., None] + b, (values for values, _ in pairs))
        self._gains = (values + sink).reciprocal().flatten()

    def solve(self, sources: torch.Tensor) -> torch.Tensor:
        """`A₀⁻¹ sources`. Each product also rotates the axes, so that nothing is transposed."""
        work = sources
        for vectors in self._vectors:
            work = work.reshape(len(vectors), -1).T @ vectors
        work.view(-1, len(self._gains)).mul_(self._gains)
        for vectors in reversed(self._vectors):
            work = vectors @ work.view(-1, len(vectors)).T
        return work.view(sources.shape)

    def solve_near(
        self, extra_sink: torch.Tensor, uniform: torch.Tensor, weights: torch.Tensor, limit: float
    ) -> torch.Tensor:
        """Solve `(A₀ + extra_sink) u = b` by conjugate gradients, from `uniform = A₀⁻¹ b`.

        It stops after a correction whose entries, times `weights`, are all within `limit`. `A₀`
        preconditions, so the count of iterations depends on the contrast and not on the grid, and
        `A₀ p` comes by recurrence. The sources share their spectrum, and so their step lengths.
        """
        solution = uniform.clone()
        residual = (uniform * extra_sink).neg_()
        direction, image = torch.zeros_like(uniform), torch.zeros_like(uniform)
        previous = math.inf
        for _ in range(_MAX_ITERATIONS):
            error = self.solve(residual)
            energy = _dot(residual, error)
            if energy == 0:
                return solution
            torch.add(error, direction, alpha=energy / previous, out=direction)
            torch.add(residual, image, alpha=energy / previous, out=image)
            pushed = torch.addcmul(image, extra_sink, direction)
            step, previous = energy / _dot(direction, pushed), energy
            solution.add_(direction, alpha=step)
            # A NaN ends the loop too, and reaches the caller in the solution.
            if not error.mul_(weights).abs_().amax() > limit:
                return solution
            residual.sub_(pushed, alpha=step)
        raise DivergedError("The diffusion solver did not converge. Set bounds on the field.")


def _dot(first: torch.Tensor, second: torch.Tensor) -> float:
    return float(first.flatten() @ second.flatten())
