"""The tank as an operator."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array, Shape, finite_array, real_array
from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators import probes
from napari_edgerefine.operators.base import Coarse, Parameters, Pullback
from napari_edgerefine.operators.diffusion.impedance import balanced_currents
from napari_edgerefine.operators.diffusion.tank.electrodes import Electrodes
from napari_edgerefine.operators.diffusion.tank.errors import errors_of
from napari_edgerefine.operators.diffusion.tank.instrument import Instrument, calibrated
from napari_edgerefine.operators.diffusion.tank.mesh import Mesh
from napari_edgerefine.operators.factored import Derivatives, Errors, FactoredOperator

#: Conductivities reach from a millionth of the water's to a million times it.
LIMIT = 1 - 1e-6
MOST_ELECTRODES = 128
#: The side of a triangle, in radii, times the root of the grid's side in pixels.
_MESH = 0.36


@dataclass(frozen=True)
class _Meshed:
    """`correction` takes out the mesh's error on water alone, most of which is at the wall."""

    mesh: Mesh
    sampling: Any
    by_pixel: Any
    correction: Array


class Tank(FactoredOperator):
    """`∇·(σ ∇u) = 0` in a round tank of water, under the complete electrode model.

    The field is the contrast `(σ − σ₀) / max(σ, σ₀)` to the water: −1 for an insulator and 1 for
    a metal. Its square grid spans the tank. The data are (patterns, readings).

    Parameters
    ----------
    pixels
        The grid's side.
    currents
        What flows in at each electrode, (patterns, electrodes).
    differences
        Each reading's weights on the electrodes' voltages, (readings, electrodes). By default,
        each electrode less the next.
    empty
        The readings of water alone, with NaN for missing ones. They calibrate the `parameters`.
    angles_deg
        The electrodes' centres, anticlockwise on screen from the top. By default evenly spaced.
    coverage
        The share of the wall that is under electrodes.
    conductance
        The water's conductivity times its depth, in units of current per voltage.
    contact
        The resistance of each contact, times `conductance`.
    """

    name = "impedance tomography of a tank"
    natural_bounds = (-LIMIT, LIMIT)
    spacing: tuple[float, ...]

    def __init__(
        self,
        pixels: int,
        currents: ArrayLike,
        differences: ArrayLike | None = None,
        *,
        empty: ArrayLike | None = None,
        radius: float = 1.0,
        angles_deg: ArrayLike | None = None,
        coverage: float = 0.5,
        conductance: float = 1.0,
        contact: float = 0.02,
    ) -> None:
        self.shape, _ = probes.checked_grid((pixels, pixels), None, 2, self.name)
        self.spacing = (2 * probes.positive(radius, "radius") / pixels,) * 2
        currents = balanced_currents(currents)
        patterns, count = currents.shape
        self._instrument = Instrument(
            _electrodes(count, angles_deg, coverage, contact),
            probes.positive(conductance, "conductance"),
            currents,
            _differences(differences, count),
            np.ones(count),
            np.ones(patterns),
        )
        self.data_shape = (patterns, len(self._instrument.differences))
        #: What the calibration left of the empty tank. It recurs in every measurement.
        self.residual: Array = np.zeros(self.data_shape)
        self._uncalibrated = np.zeros(self.data_shape, bool)
        self._coarser: dict[Shape, Tank] = {}
        if empty is not None:
            self._calibrate(real_array(empty, "empty tank").astype(float))

    def conductivity(self, field: ArrayLike) -> Array:
        """The conductivity over the water's, for a field of contrasts."""
        contrast = np.clip(np.asarray(field, float), -LIMIT, LIMIT)
        ratio: Array = np.where(contrast < 0, 1 + contrast, 1 / (1 - contrast))
        return ratio

    def parameters(self) -> Parameters:
        instrument, electrodes = self._instrument, self._instrument.electrodes
        values: dict[str, ArrayLike] = {
            "conductance": instrument.conductance,
            "contacts": electrodes.contacts,
            "angles_deg": np.degrees(electrodes.angles),
            "width_deg": math.degrees(electrodes.width),
        }
        return {name: tuple(np.ravel(value).tolist()) for name, value in values.items()}

    def with_parameters(self, values: Parameters) -> Tank:
        own = self.parameters()
        if (new := {**own, **values}) == own:
            return self
        angles, width = np.radians(new["angles_deg"]), math.radians(new["width_deg"][0])
        changed = self._copy("_meshed", "_basis", "_mix")
        changed._instrument = replace(
            self._instrument,
            electrodes=Electrodes(angles, width, np.array(new["contacts"])),
            conductance=new["conductance"][0],
        )
        return changed

    def body(self) -> Array:
        side = self.shape[0]
        inside: Array = np.hypot(*(np.indices(self.shape) - (side - 1) / 2)) < side / 2
        return inside

    def mix(self) -> Array:
        return self._mix

    def errors(self, data: Array, mask: Array | None) -> Errors:
        read = np.ones(self.data_shape, bool) if mask is None else mask
        found = errors_of(self._instrument, self.residual, data.astype(float), read)
        # Without its reading of the empty tank, an entry keeps the model's whole error.
        doubt = self._uncalibrated * 2 * self.residual[~self._uncalibrated].std()
        return replace(found, deviation=np.hypot(found.deviation, doubt))

    def differentiate(self, field: torch.Tensor) -> tuple[torch.Tensor, Derivatives]:
        predicted, gradients, slopes = self._solve(field)
        basis, first, second = self._basis

        def derivatives(voxels: torch.Tensor) -> torch.Tensor:
            shares = self._meshed.by_pixel[voxels.cpu().numpy()]
            used = np.unique(shares.indices)
            down, across = (gradients[used].swapaxes(0, 1) @ basis).astype(np.float32)
            products = down[:, first] * down[:, second] + across[:, first] * across[:, second]
            weights = shares[:, used].multiply(slopes[used]).astype(np.float32)
            return torch.from_numpy(weights @ products).to(field)

        return predicted.to(field), derivatives

    def _linearise(self, field: torch.Tensor) -> tuple[torch.Tensor, Pullback]:
        predicted, gradients, slopes = self._solve(field)
        basis, first, second = self._basis

        def pullback(weights: torch.Tensor) -> torch.Tensor:
            pairs = np.zeros((basis.shape[1],) * 2)
            pairs[first, second] = weights.cpu().numpy().ravel() @ self._mix
            rows = gradients.reshape(-1, len(basis))
            sums = (rows @ (basis @ pairs @ basis.T) * rows).reshape(len(slopes), -1).sum(axis=1)
            gradient = self._meshed.by_pixel @ (sums * slopes)
            return torch.from_numpy(gradient).view(self.shape).to(field)

        return predicted.to(field), pullback

    def held_out(self) -> Array:
        """A run of readings, in every pattern."""
        return probes.middle_share(self.data_shape[1], 0.125)

    def coarsened(self, factors: Shape) -> Coarse | None:
        grid = probes.coarse_grid(self.shape, self.spacing, factors)
        if grid is None or factors[0] != factors[1]:
            return None
        if factors not in self._coarser:
            coarse = self._coarser[factors] = self._copy("_meshed")
            coarse.shape, coarse.spacing = grid
        return Coarse(self._coarser[factors], (1, 1))

    def working_bytes(self) -> int:
        count = len(self._instrument.voltage_gains)
        return 8 * count**2 * (2 * math.prod(self.data_shape) + 60 * self.shape[0])

    def shape_advice(self, found: Shape) -> str:
        return "Give one row for each current pattern and one column for each difference."

    def _calibrate(self, empty: Array) -> None:
        if empty.shape != self.data_shape or not np.isfinite(empty).any():
            raise InputError(
                f"The empty tank has shape {empty.shape} and {np.isfinite(empty).sum()} readings; "
                f"the patterns and the differences give {self.data_shape}."
            )
        self._uncalibrated = ~np.isfinite(empty)
        fitted = self._instrument = calibrated(self._instrument, empty)
        self.residual = np.where(self._uncalibrated, 0.0, empty - fitted.uniform)
        miss = np.linalg.norm(self.residual) / np.linalg.norm(empty[~self._uncalibrated])
        self.notes = (
            f"The empty tank gave the water's conductance ({fitted.conductance:.4g}), the gains, "
            f"and the electrodes' contacts, places and width. The {miss:.2%} of its readings that "
            "they leave were added to every prediction.",
            "The field is the contrast to the water: −1 for an insulator, and 1 for a metal.",
        )

    def _copy(self, *stale: str) -> Tank:
        other = copy.copy(self)
        other._coarser = {}
        for name in stale:
            vars(other).pop(name, None)
        return other

    def _solve(self, field: torch.Tensor) -> tuple[torch.Tensor, Array, Array]:
        """The readings, the mesh's gradients, and minus each conductivity's slope by contrast."""
        meshed = self._meshed
        contrast = meshed.sampling @ field.detach().cpu().numpy().astype(float).ravel()
        conductivity = self.conductivity(contrast)
        resistances, gradients = meshed.mesh.solve(conductivity)
        readings = self._instrument.readings(resistances + meshed.correction) + self.residual
        return torch.from_numpy(readings), gradients, -np.square(conductivity.clip(min=1))

    @cached_property
    def _meshed(self) -> _Meshed:
        electrodes = self._instrument.electrodes
        mesh = Mesh(electrodes, _MESH / math.sqrt(self.shape[0]))
        sampling = mesh.sampling(self.shape[0])
        correction = electrodes.resistances - mesh.solve(np.ones(len(mesh.corners)))[0]
        return _Meshed(mesh, sampling, sampling.T.tocsr(), correction)

    @cached_property
    def _basis(self) -> tuple[Array, Array, Array]:
        """Balanced currents, those that are driven first, and the pairs of them that are read.

        By reciprocity, the order within a pair does not matter.
        """
        currents = self._instrument.currents
        balanced = np.linalg.svd(np.ones((1, currents.shape[1])))[2][1:].T
        _, sizes, rows = np.linalg.svd(currents @ balanced)
        first, second = np.triu_indices(len(rows))
        driven = first < np.count_nonzero(sizes > 1e-6 * sizes[0])
        return balanced @ rows.T, first[driven], second[driven]

    @cached_property
    def _mix(self) -> Array:
        basis, first, second = self._basis
        outer = basis.T[first, :, None] * basis.T[second, None, :]
        pairs = outer + outer.mT * (first != second)[:, None, None]
        return self._instrument.readings(pairs).reshape(len(first), -1).T.astype(np.float32)


def _electrodes(
    count: int, angles: ArrayLike | None, coverage: float, contact: float
) -> Electrodes:
    if not 3 <= count <= MOST_ELECTRODES:
        raise InputError(
            f"The currents name {count} electrodes; a tank has 3 to {MOST_ELECTRODES}. Give them "
            "as (patterns, electrodes)."
        )
    degrees = np.arange(count) * 360 / count if angles is None else finite_array(angles, "angles")
    if degrees.shape != (count,):
        raise InputError(f"There are {degrees.size} angles, but currents for {count} electrodes.")
    electrodes = Electrodes(
        np.radians(degrees, dtype=float),
        probes.positive(coverage, "coverage") * 2 * math.pi / count,
        np.full(count, probes.positive(contact, "contact")),
    )
    if not electrodes.are_apart():
        raise InputError("The electrodes touch. Lower the coverage, or correct their angles.")
    return electrodes


def _differences(given: ArrayLike | None, count: int) -> Array:
    if given is None:
        return np.eye(count - 1, count) - np.eye(count - 1, count, 1)
    table = finite_array(given, "table of differences").astype(float)
    if table.ndim != 2 or table.shape[1] != count:
        raise InputError(f"The differences have shape {table.shape}; give (readings, {count}).")
    if (uneven := np.abs(table.sum(axis=1)) > 1e-4 * np.abs(table).sum(axis=1)).any():
        raise InputError(f"The weights of difference {uneven.argmax()} do not sum to zero.")
    return table
