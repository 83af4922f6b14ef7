"""Flash thermography: the diffusivity of a plate, from how its front face cools."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Shape, finite_array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators import probes
from napari_edgerefine.operators.base import Coarse, Operator, Pullback
from napari_edgerefine.operators.diffusion.cells import Cells
from napari_edgerefine.operators.diffusion.transient import BLOCK, Evolution
from napari_edgerefine.operators.explicit import AdjointStateOperator, PerDevice
from napari_edgerefine.operators.physics import Attachment, Preset, Setting
from napari_edgerefine.options import option

Sides: TypeAlias = Literal["insulated", "periodic"]


class Thermography(AdjointStateOperator):
    """`∂T/∂t = ∇·(α ∇T)` in an insulated plate of uniform heat capacity, after a flash at t = 0.

    The field is α, and the data, (times, rows, columns), are the first slice's temperature rise.

    Parameters
    ----------
    shape, spacing
        The plate, with depth first.
    times
        When each frame was taken.
    diffusivity
        α of the sound material.
    plateau
        The rise once the heat has spread through the thickness, as a number or per pixel.
    penetration
        The standard deviation of the depth at which heat is deposited; 0 for an opaque surface.
    sides
        "insulated", or "periodic" for a patch of a repeating plate.
    """

    name = "flash thermography"
    spacing: tuple[float, ...]

    def __init__(
        self,
        shape: ArrayLike,
        times: ArrayLike,
        *,
        spacing: ArrayLike | None = None,
        diffusivity: float,
        plateau: ArrayLike = 1.0,
        penetration: float = 0.0,
        sides: Sides = "insulated",
    ) -> None:
        self.shape, self.spacing = probes.checked_grid(shape, spacing, 3, self.name)
        self._times = tuple(probes.checked_times(times).tolist())
        self.data_shape = (len(self._times), *self.shape[1:])
        self.background = probes.positive(diffusivity, "diffusivity")
        self._floor = probes.FLOOR * self.background
        self.natural_bounds = (self._floor, None)
        if sides not in get_args(Sides):
            raise InputError(f"The sides are {sides!r}; choose one of {get_args(Sides)}.")
        self._periodic = (1, 2) if sides == "periodic" else ()
        self._plateau = _per_pixel(plateau, self.shape[1:])
        self._penetration = probes.positive(penetration, "penetration", or_zero=True)
        self._plates = PerDevice(self._flashed_plate)

    def _linearise(self, field: torch.Tensor) -> tuple[torch.Tensor, Pullback]:
        cells, initial = self._plates.on(field.device)
        system = cells.system(field.float().clamp_min(self._floor))
        evolution = Evolution(system, initial, self._times)
        return evolution.frames, lambda weights: evolution.pullback(weights.float())

    def held_out(self) -> Array:
        """The last quarter of the frames, which see deepest."""
        count = len(self._times)
        return (np.arange(count) >= count - max(1, count // 4)).reshape(-1, 1, 1)

    def coarsened(self, factors: Shape) -> Coarse | None:
        if (grid := probes.coarse_grid(self.shape, self.spacing, factors)) is None:
            return None
        coarse = copy.copy(self)
        coarse.shape, coarse.spacing = grid
        rows, columns = coarse.shape[1:]
        coarse.data_shape = (len(self._times), rows, columns)
        coarse._plateau = self._plateau.reshape(rows, factors[1], columns, -1).mean(axis=(1, 3))
        coarse._plates = PerDevice(coarse._flashed_plate)
        return Coarse(coarse, (1, *factors[1:]))

    def working_bytes(self) -> int:
        return 4 * (8 * BLOCK + 60) * math.prod(self.shape)

    def shape_advice(self, found: Shape) -> str:
        return "Give (frames, rows, columns), with one pixel over each column of voxels."

    def _flashed_plate(self, device: torch.device) -> tuple[Cells, torch.Tensor]:
        depths = np.arange(1, self.shape[0] + 1) * self.spacing[0]
        width = math.sqrt(2) * self._penetration
        above = (
            np.array([math.erf(depth / width) for depth in depths])
            if width
            else np.ones_like(depths)
        )
        profile = np.diff(above, prepend=0) / above[-1] * len(depths)
        initial = torch.tensor(profile[:, None, None] * self._plateau, dtype=torch.float32)
        cells = Cells(self.shape, self.spacing, device, torch.float32, periodic=self._periodic)
        return cells, initial.to(device)


def _per_pixel(values: ArrayLike, face: Shape) -> Array:
    image = finite_array(values, "flash")
    if image.shape not in ((), face):
        raise InputError(f"The flash has shape {image.shape}, but the front face has {face}.")
    if not image.mean() > 0:
        raise InputError(
            "The flash must warm the plate. Give the rise over the temperature before."
        )
    return np.broadcast_to(image, face)


@dataclass(frozen=True)
class ThermographyPhysics(probes.ProbedPhysics):
    key = "thermography"
    title = "Flash thermography"
    layout = "(frames, rows, columns)"
    attachments = (
        Attachment(
            "times", "Times", "values", "One per frame, from the flash. Else evenly spaced."
        ),
        Attachment("flash", "Flash", "image", "The flash's relative strength. Else uniform."),
    )

    diffusivity: float = option(
        0.15, "Of the sound material, in length² per time.", label="Diffusivity", minimum=0
    )
    interval: float = option(0.1, "The time between frames.", label="Frame interval", minimum=0)
    first_time: float | None = option(
        None,
        "From the flash to the first frame; one interval if not given.",
        label="First frame at",
        minimum=0,
        rare=True,
    )
    plateau: float | None = option(
        None,
        "The mean rise once the heat has spread; fitted to the frames if not given.",
        label="Final rise",
        minimum=0,
        rare=True,
    )
    penetration: float = option(
        0.0, "How deep the flash reaches (one σ).", label="Penetration", minimum=0, rare=True
    )
    sides: Sides = option("insulated", "The plate's edges.", label="Sides", rare=True)  # noqa: RUF009

    def build(self, setting: Setting) -> Operator:
        shape, spacing = probes.checked_grid(*self.field_grid(setting), 3, Thermography.name)
        first = self.interval if self.first_time is None else self.first_time
        flash = _per_pixel(setting.attachments.get("flash", 1.0), shape[1:])
        times = probes.attached_times(setting, len(setting.data), first, self.interval)

        def plate(plateau: float) -> Thermography:
            return Thermography(
                shape,
                times,
                spacing=spacing,
                diffusivity=self.diffusivity,
                plateau=plateau * flash / flash.mean(),
                penetration=self.penetration,
                sides=self.sides,
            )

        if self.plateau is not None:
            return plate(self.plateau)
        plateau = _fitted_plateau(plate(1.0), setting.data)
        operator = plate(plateau)
        operator.notes = (f"The final temperature rise was estimated as {plateau:.4g}.",)
        return operator

    def preset(self) -> Preset:
        return Preset(levels=(None, self.diffusivity))


def _fitted_plateau(unit: Thermography, data: Array) -> float:
    """The typical ratio of the early frames, which defects spare, to those of a sound plate."""
    if data.shape != unit.data_shape:
        return 1.0  # The problem names the mismatch.
    early = slice(max(1, len(data) // 4))
    sound = unit(np.full(unit.shape, unit.background))[early]
    usable = np.isfinite(data[early]) & (sound > 0.1 * sound.mean())
    return float(np.median(data[early][usable] / sound[usable])) if usable.any() else 1.0
