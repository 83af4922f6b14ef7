"""Cell-centred finite volumes for `A u = −∇·(k ∇u) + sink · u`, with harmonic-mean faces."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.deferred import torch


class Cells:
    """A grid whose outer faces are closed, except along `periodic` axes.

    Face `[axis, i]` joins cell `i` to the next one along `axis`, wrapping round at the end.
    `apertures` is the open share of each face, for bodies that do not fill the grid.
    """

    def __init__(
        self,
        shape: Shape,
        spacing: Sequence[float],
        device: torch.device,
        dtype: torch.dtype,
        *,
        periodic: Sequence[int] = (),
        apertures: Array | None = None,
    ) -> None:
        self.shape = shape
        self.axes = range(len(shape))
        self.weights = torch.ones((len(shape), *shape), device=device, dtype=dtype)
        if apertures is not None:
            self.weights *= torch.as_tensor(apertures).to(self.weights)
        for axis in self.axes:
            self.weights[axis] /= spacing[axis] ** 2
            if axis not in periodic:
                self.weights[axis].select(axis, -1).zero_()
        index = torch.arange(self.weights[0].numel(), device=device, dtype=torch.int32).view(shape)
        stacked = index.expand_as(self.weights)
        #: Each cell, the cells after it and the cells before it.
        self.stencil = torch.cat([index[None], self.ahead(stacked), self.behind(stacked)]).flatten()

    def ahead(self, stacked: torch.Tensor) -> torch.Tensor:
        """For each axis, the value in the next cell."""
        return torch.stack([stacked[axis].roll(-1, axis) for axis in self.axes])

    def behind(self, stacked: torch.Tensor) -> torch.Tensor:
        """For each axis, the value in the previous cell."""
        return torch.stack([stacked[axis].roll(1, axis) for axis in self.axes])

    def system(self, conductivity: torch.Tensor, sink: torch.Tensor | float = 0.0) -> System:
        """The matrix `A` for a positive `conductivity`."""
        resistivity = conductivity.reciprocal()
        harmonic = 2 / (resistivity + self.ahead(resistivity.expand_as(self.weights)))
        faces = self.weights * harmonic
        earlier = self.behind(faces)
        diagonal = (faces + earlier).sum(0) + sink
        return System(self, resistivity, harmonic, torch.cat([diagonal[None], -faces, -earlier]))


@dataclass(frozen=True)
class System:
    """One symmetric matrix `A`. `entries` follow the order of the cells' stencil."""

    cells: Cells
    resistivity: torch.Tensor
    harmonic: torch.Tensor
    entries: torch.Tensor

    def dense(self) -> torch.Tensor:
        """`A` written out, for a grid of one axis."""
        columns = self.cells.stencil.view(len(self.entries), -1).long()
        matrix = self.entries.new_zeros((columns.shape[1],) * 2)
        return matrix.scatter_add_(0, columns, self.entries.flatten(1))

    def sensitivity(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        """The derivative of `Σ leftᵀ A right` by the conductivity; the sum is over axis 0."""
        cells = self.cells
        products = [
            (left.roll(-1, axis + 1).sub_(left).mul_(right.roll(-1, axis + 1).sub_(right))).sum(0)
            for axis in cells.axes
        ]
        # The harmonic mean H of a and b has ∂H/∂a = H² / 2a².
        faces = torch.stack(products) * cells.weights * self.harmonic.square()
        return (faces + cells.behind(faces)).sum(0) * self.resistivity.square() / 2
