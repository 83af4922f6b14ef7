"""Total variation and ℓ1, as gradients."""

from __future__ import annotations

from dataclasses import dataclass, field

from napari_edgerefine.buffers import empty, room
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import differences, neighbours

#: Steps between updates of the conductances. Stale ones still bound the penalty from above.
REFRESH = 4


@dataclass
class TotalVariation:
    """`weight · Σ sqrt(|∇x|² + softness²)`, with `|∇x|²` averaged over opposite faces.

    That average keeps the penalty the same when an axis is flipped. Without a `softness` the
    penalty is `weight · sqrt(N · Σ|∇x|²)`: quadratic smoothing that needs no scale of its own.
    `scales` holds the inverse voxel sides.
    """

    weight: float
    scales: tuple[float, ...]
    softness: float | None
    _conductances: list[torch.Tensor] = field(default_factory=list)
    _calls: int = 0
    _roughness: torch.Tensor | float = 1.0

    def lipschitz(self) -> torch.Tensor | float:
        floor = self._roughness if self.softness is None else self.softness
        return 4 * self.weight * sum(scale**2 for scale in self.scales) / floor

    def add_gradient(self, values: torch.Tensor, gradient: torch.Tensor) -> None:
        if not self.weight:
            return
        if self._calls % REFRESH == 0:
            self.refresh(values)
        self._calls += 1
        self.add_curvature(values, gradient)

    def add_curvature(self, direction: torch.Tensor, total: torch.Tensor) -> None:
        """Add the product of `direction` with the Hessian of the current quadratic bound."""
        for axis, conductance in enumerate(self._conductances):
            change = differences(*neighbours(direction, axis))
            lower, upper = neighbours(total, axis)
            lower.addcmul_(change, conductance, value=-1)
            upper.addcmul_(change, conductance)

    def penalty(self, values: torch.Tensor) -> torch.Tensor:
        squares = self._squares(values)
        if self.softness is None:
            return self.weight * squares.numel() * squares.mean().sqrt()
        return self.weight * squares.add_(self.softness**2).sqrt_().sub_(self.softness).sum()

    def energy(self, values: torch.Tensor) -> float:
        return float(self._squares(values).sqrt_().sum())

    def _squares(self, values: torch.Tensor) -> torch.Tensor:
        squares = empty(values.shape, values).zero_()
        for axis, scale in enumerate(self.scales):
            change = differences(*neighbours(values, axis))
            for side in neighbours(squares, axis):
                side.addcmul_(change, change, value=scale**2 / 2)
        return squares

    def refresh(self, values: torch.Tensor) -> None:
        self._conductances = []
        squares = self._squares(values)
        if self.softness is None:
            self._roughness = squares.mean().sqrt().clamp(min=1e-6)
            self._conductances = [self.weight * scale**2 / self._roughness for scale in self.scales]
            return
        inverse = squares.add_(self.softness**2).rsqrt_()
        for axis, scale in enumerate(self.scales):
            before, after = neighbours(inverse, axis)
            both = torch.add(before, after, out=room(after.shape, after))
            self._conductances.append(both.mul_(self.weight * scale**2 / 2))
