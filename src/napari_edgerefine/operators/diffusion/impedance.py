"""Electrical impedance tomography: the conductivity of a sheet, from voltages at its edge."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Shape, finite_array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators import probes
from napari_edgerefine.operators.base import Coarse, Operator, Pullback
from napari_edgerefine.operators.diffusion import outlines
from napari_edgerefine.operators.diffusion.cells import Cells
from napari_edgerefine.operators.diffusion.steady import PlaneFactor
from napari_edgerefine.operators.explicit import AdjointStateOperator, PerDevice
from napari_edgerefine.operators.physics import Attachment, Setting
from napari_edgerefine.options import option

Body: TypeAlias = Literal["rectangle", "disc"]
Patterns: TypeAlias = Literal["trigonometric", "adjacent", "opposite"]

_OUTLINES = {"rectangle": outlines.rectangle, "disc": outlines.disc}
#: Small grids are corrected by a uniform body on up to this many pixels a side, and times as many.
_FINEST_SIDE, _MOST_SUBDIVISIONS = 128, 3


class _Sheet:
    """A body on one grid. Electrodes are arcs of one `width`, at `centres` along its outline."""

    def __init__(
        self,
        outline: outlines.Outline,
        currents: Array,
        centres: Array,
        width: float,
        device: torch.device,
    ) -> None:
        shape, area = outline.shape, math.prod(outline.spacing)
        cells = Cells(shape, outline.spacing, device, torch.float64, apertures=outline.apertures)
        grounded = (cells.weights + cells.behind(cells.weights)).sum(0) == 0
        grounded[shape[0] // 2, shape[1] // 2] = True
        self._cells, self._ground = cells, grounded.double() / area
        shares = outline.shares(centres, width)
        inflows = currents @ shares
        sources = np.zeros((len(inflows), math.prod(shape)))
        np.add.at(sources.T, outline.cells, inflows.T / area)
        self._sources = torch.tensor(sources.reshape(-1, *shape), device=device)
        self._edge = torch.tensor(outline.cells, device=device)
        # The current density times the distance from a cell's centre to its piece of the outline.
        self._drops = torch.tensor(inflows / np.diff(outline.cuts) * outline.depths, device=device)
        self._covered = torch.tensor(shares.mean(axis=0), device=device)
        self._read = torch.tensor(shares.T, device=device) - self._covered[:, None]
        #: Added to the voltages, times the mean resistivity under the electrodes.
        self.correction = self._drops.new_zeros(currents.shape)

    def uniform(self) -> torch.Tensor:
        """The voltages at a conductivity of one."""
        return self.solve(torch.ones_like(self._ground))[0]

    def solve(self, conductivity: torch.Tensor) -> tuple[torch.Tensor, Pullback]:
        system = self._cells.system(conductivity, self._ground * conductivity)
        factor = PlaneFactor(system)
        potentials = factor.solve(self._sources)
        resistivity = system.resistivity.flatten()[self._edge]
        at_edge = potentials.flatten(1)[:, self._edge].addcmul_(self._drops, resistivity)

        def pullback(weights: torch.Tensor) -> torch.Tensor:
            spread = weights.double() @ self._read.T
            sources = torch.zeros_like(self._sources)
            sources.flatten(1).index_add_(1, self._edge, spread)
            gradient = system.sensitivity(factor.solve(sources), potentials).contiguous()
            direct = (spread * self._drops).sum(0) + (
                weights * self.correction
            ).sum() * self._covered
            gradient.view(-1).index_add_(0, self._edge, direct * resistivity.square())
            return gradient.neg_()

        return at_edge @ self._read + self.correction * (self._covered @ resistivity), pullback


class Impedance(AdjointStateOperator):
    """`∇·(σ ∇u) = 0`, with each electrode's current spread evenly over it (the gap model).

    The field is σ. The data, (patterns, electrodes), are each electrode's mean voltage less the
    mean over the electrodes.

    Parameters
    ----------
    shape, spacing
        The grid.
    currents
        What flows in at each electrode, (patterns, electrodes), per unit of thickness.
    electrodes
        Positions (y, x), with the centre of the first pixel at zero. By default they are evenly
        spaced, clockwise on screen from the top of a disc or the top left corner of a rectangle.
    body
        "rectangle" for the whole grid, or "disc" for the largest disc in it.
    coverage
        The share of the outline that is under electrodes.
    conductivity
        σ of the background.
    difference
        Whether the voltages of the uniform background are subtracted.
    """

    name = "electrical impedance tomography"
    spacing: tuple[float, ...]

    def __init__(
        self,
        shape: ArrayLike,
        currents: ArrayLike,
        electrodes: ArrayLike | None = None,
        *,
        spacing: ArrayLike | None = None,
        body: Body = "disc",
        coverage: float = 0.5,
        conductivity: float = 1.0,
        difference: bool = False,
    ) -> None:
        self.shape, self.spacing = probes.checked_grid(shape, spacing, 2, self.name)
        self.background = probes.positive(conductivity, "conductivity")
        self._floor = probes.FLOOR * self.background
        self.natural_bounds = (self._floor, None)
        currents = balanced_currents(currents)
        self.data_shape = currents.shape
        if body not in _OUTLINES:
            raise InputError(f"The body is {body!r}; choose one of {tuple(_OUTLINES)}.")
        if not 0 < coverage <= 1:
            raise InputError(f"The coverage is {coverage}; give a share above 0 and up to 1.")
        self._body = _OUTLINES[body]
        self._outline = self._body(self.shape, self.spacing)
        width = coverage * self._outline.length / self.data_shape[1]
        self._electrodes = currents, self._centres(electrodes), width
        self._difference = difference
        self._sheets = PerDevice(self._wire)

    def _linearise(self, field: torch.Tensor) -> tuple[torch.Tensor, Pullback]:
        sheet, baseline = self._sheets.on(field.device)
        voltages, pullback = sheet.solve(field.double().clamp_min(self._floor))
        return voltages - baseline, pullback

    def held_out(self) -> Array:
        """A run of electrodes, in every pattern. Reciprocity would give a hidden pattern away."""
        return probes.middle_share(self.data_shape[1], 0.125)

    def coarsened(self, factors: Shape) -> Coarse | None:
        if (grid := probes.coarse_grid(self.shape, self.spacing, factors)) is None:
            return None
        coarse = copy.copy(self)
        coarse.shape, coarse.spacing = grid
        coarse._outline, coarse._sheets = self._body(*grid), PerDevice(coarse._wire)
        return Coarse(coarse, (1, 1))

    def working_bytes(self) -> int:
        rows, columns = (max(size, _FINEST_SIDE) for size in self.shape)
        return 8 * rows * columns * (6 * columns + 8 * self.data_shape[0])

    def shape_advice(self, found: Shape) -> str:
        return "Give one row for each current pattern and one column for each electrode."

    def _wire(self, device: torch.device) -> tuple[_Sheet, torch.Tensor | float]:
        """The sheet, and what is subtracted from its voltages.

        Most of a coarse grid's error arises at the electrodes, whatever lies further inside. It is
        measured once, on a finer uniform body, and taken out.
        """
        sheet = _Sheet(self._outline, *self._electrodes, device)
        finer = min(_FINEST_SIDE // max(self.shape), _MOST_SUBDIVISIONS)
        if finer > 1:
            outline = self._body(
                tuple(size * finer for size in self.shape),
                tuple(step / finer for step in self.spacing),
            )
            sheet.correction = (
                _Sheet(outline, *self._electrodes, device).uniform() - sheet.uniform()
            )
        return sheet, sheet.uniform() / self.background if self._difference else 0.0

    def _centres(self, electrodes: ArrayLike | None) -> Array:
        count = self.data_shape[1]
        if electrodes is None:
            return np.arange(count) * self._outline.length / count
        points = probes.checked_points(electrodes, 2, "electrodes").reshape(-1, 2)
        if len(points) != count:
            raise InputError(f"There are {len(points)} electrodes, but currents for {count}.")
        return self._outline.locate(points, tolerance=self._outline.length / 50 + max(self.spacing))


def balanced_currents(currents: ArrayLike) -> Array:
    table = finite_array(currents, "table of currents").astype(float)
    if table.ndim != 2 or table.shape[1] < 2:
        raise InputError(f"The currents have shape {table.shape}; give (patterns, electrodes).")
    leaking = np.abs(table.sum(axis=1)) > 0.01 * np.abs(table).sum(axis=1)
    if leaking.any():
        raise InputError(
            f"The currents of pattern {leaking.argmax()} do not sum to zero. Give what flows out "
            "as negative."
        )
    balanced: Array = table - table.mean(axis=1, keepdims=True)
    return balanced


def current_patterns(kind: Patterns, patterns: int, electrodes: int) -> Array:
    """Unit currents, (patterns, electrodes).

    "trigonometric" is cos θ, sin θ, cos 2θ, … over the electrodes in their order. In the others,
    pattern `p` flows in at electrode `p` and out at the next one, or at the one opposite.
    """
    most = electrodes - 1 if kind == "trigonometric" else electrodes
    if patterns > most:
        raise InputError(
            f"{electrodes} electrodes have at most {most} {kind} patterns, not {patterns}. "
            "Give the data as (patterns, electrodes), or give the currents."
        )
    index = np.arange(patterns)[:, None]
    if kind == "trigonometric":
        phases = (index // 2 + 1) * np.arange(electrodes) * 2 * math.pi / electrodes
        return np.where(index % 2, np.sin(phases), np.cos(phases))
    inflow = np.eye(patterns, electrodes)
    return inflow - np.roll(inflow, 1 if kind == "adjacent" else electrodes // 2, axis=1)


@dataclass(frozen=True)
class ImpedancePhysics(probes.ProbedPhysics):
    key = "eit"
    title = "Electrical impedance tomography"
    layout = "(patterns, electrodes)"
    attachments = (
        Attachment("electrodes", "Electrodes", "points", "Else evenly spaced, clockwise."),
        Attachment("currents", "Currents", "image", "(patterns, electrodes). Else from the form."),
    )

    body: Body = option("disc", "The largest disc in the grid, or the whole grid.", label="Body")  # noqa: RUF009
    patterns: Patterns = option("trigonometric", "How the current is driven.", label="Patterns")  # noqa: RUF009
    conductivity: float = option(1.0, "Of the background.", label="Conductivity", minimum=0)
    difference: bool = option(
        False, "The voltages of the uniform body were subtracted.", label="Difference data"
    )
    current: float = option(
        1.0, "Multiplies the patterns; per unit of thickness.", label="Current", rare=True
    )
    coverage: float = option(
        0.5,
        "The share of the outline under electrodes.",
        label="Coverage",
        minimum=0,
        maximum=1,
        rare=True,
    )

    def build(self, setting: Setting) -> Operator:
        shape, spacing = self.field_grid(setting)
        currents = setting.attachments.get("currents")
        if currents is None:
            currents = current_patterns(self.patterns, len(setting.data), setting.data.shape[-1])
        return Impedance(
            shape,
            probes.positive(self.current, "current") * np.asarray(currents),
            setting.attachments.get("electrodes"),
            spacing=spacing,
            body=self.body,
            coverage=self.coverage,
            conductivity=self.conductivity,
            difference=self.difference,
        )
