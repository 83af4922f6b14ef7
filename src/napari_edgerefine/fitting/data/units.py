"""Working units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch


@dataclass(frozen=True)
class Units:
    """Fields are worked on as `(field − origin) / scale`, which float32 holds at any magnitude."""

    origin: float
    scale: float

    def inside(self, value: float) -> float:
        return (value - self.origin) / self.scale

    def outside(self, value: float) -> float:
        return self.origin + self.scale * value

    def tensor(self, field: Array, device: torch.device) -> torch.Tensor:
        return torch.from_numpy(((field - self.origin) / self.scale).astype(np.float32)).to(device)

    def array(self, field: torch.Tensor, dtype: np.dtype[np.floating]) -> Array:
        array: Array = field.detach().cpu().numpy().astype(dtype) * self.scale + self.origin
        return array
