"""The number of phases that a smooth field shows."""

from __future__ import annotations

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise_law import estimate_noise
from napari_edgerefine.fitting.data.units import Units
from napari_edgerefine.imaging.start import choose_start


def count_phases(field: Array, spacing: tuple[float, ...]) -> int:
    units = Units(float(field.mean()), float(field.std()))
    if not units.scale:
        return 2
    noise = estimate_noise(field, None, "gaussian").sigma / units.scale
    sides = tuple(side / min(spacing) for side in spacing)
    image = units.tensor(field, torch.device("cpu"))
    return len(choose_start(image, None, sides, noise, None, glows=False)[0].values)
