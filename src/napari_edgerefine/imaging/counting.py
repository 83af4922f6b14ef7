"""The number of phases that a smooth field shows."""

from __future__ import annotations

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise_law import estimate_noise
from napari_edgerefine.fitting.data.units import Units
from napari_edgerefine.imaging.first_look import choose_start


def count_phases(field: Array, spacing: tuple[float, ...]) -> int:
    return max(len(grey_levels(field, spacing)), 2)


def grey_levels(field: Array, spacing: tuple[float, ...]) -> tuple[float, ...]:
    """The value of each phase; none for a constant field."""
    units = Units(float(field.mean()), float(field.std()))
    if not units.scale:
        return ()
    noise = estimate_noise(field, None, "gaussian").sigma / units.scale
    sides = tuple(side / min(spacing) for side in spacing)
    image = units.tensor(field, torch.device("cpu"))
    start, _ = choose_start(image, None, sides, noise, None, glows=False)
    return tuple(map(units.outside, start.values))
