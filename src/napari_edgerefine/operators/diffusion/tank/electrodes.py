"""Electrodes on a uniform disc, solved on the boundary alone and so without a grid.

A current density `j` into the unit disc raises the potential
`u(θ) = −∫ log |2 sin((θ − θ′) / 2)| j(θ′) dθ′ / πσ` on its boundary. Under electrode `l`, the
complete electrode model [1] asks for `u + z_l j = U_l`. Galerkin's method solves that for a `j`
which is constant on panels.

[1] Somersalo, Cheney and Isaacson, SIAM J. Applied Mathematics 52, 1023–1040, 1992.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_edgerefine.arrays import Array

#: Panels per electrode. They narrow towards its ends, where the current crowds.
PANELS = 12
_SERIES_TERMS = 10


@dataclass(frozen=True, eq=False)
class Electrodes:
    """Arcs of one `width` around `angles`, in radians and anticlockwise from the top.

    `contacts` are the resistances of the contacts, times the sheet conductance of the water.
    """

    angles: Array
    width: float
    contacts: Array

    def are_apart(self) -> bool:
        around = np.sort(self.angles % (2 * math.pi))
        return bool(np.diff(around, append=around[0] + 2 * math.pi).min() > 1.01 * self.width)

    @cached_property
    def resistances(self) -> Array:
        """The voltages, less their mean, per unit of balanced current and of sheet resistance."""
        return self._solved[0]

    def by_contacts(self) -> Array:
        """The derivatives of `resistances` by each contact, along the first axis."""
        flows = self._solved[1]
        derivatives: Array = flows.mT @ (flows / self._shares[:, None])
        return derivatives

    def by_angles(self) -> Array:
        """The derivatives of `resistances` by each angle, along the first axis."""
        flows, step = self._solved[1], 1e-4
        slopes = (self._kernel(step) - self._kernel(-step)) / (2 * step)
        half = flows.mT @ (slopes @ flows.reshape(len(slopes), -1)).reshape(flows.shape)
        derivatives: Array = half + half.mT
        return derivatives

    @cached_property
    def _ends(self) -> Array:
        """Of an electrode's panels, from −½ to ½."""
        even = np.linspace(-1, 1, PANELS + 1)
        ends: Array = np.sign(even) * (1 - (1 - np.abs(even)) ** 2.5) / 2
        return ends

    @cached_property
    def _shares(self) -> Array:
        return np.diff(self._ends)

    def _kernel(self, turn: float = 0.0) -> Array:
        """The mean potential on each panel, turned by `turn`, of a unit current into each."""
        ends = self.angles[:, None] + self.width * self._ends
        twice = _cosine_cubes(ends[:, :, None, None] + turn - ends)
        widths = np.tile(self.width * self._shares, len(self.angles))
        sums = np.diff(np.diff(twice, axis=1), axis=3).reshape(len(widths), -1)
        kernel: Array = sums / np.outer(widths, widths) / math.pi
        return kernel

    @cached_property
    def _solved(self) -> tuple[Array, Array]:
        """The resistances, and the currents (electrodes, panels, driven electrode)."""
        count = len(self.angles)
        # A constant potential is free, and this one keeps the matrix definite.
        matrix = self._kernel() + 1 + np.diag(np.outer(self.contacts, 1 / self._shares).ravel())
        by_voltage = np.linalg.solve(matrix, np.eye(count).repeat(PANELS, axis=0))
        by_voltage = by_voltage.reshape(count, PANELS, count)
        balance = np.eye(count) - 1 / count
        voltages = np.linalg.solve(by_voltage.sum(axis=1), balance)
        return balance @ voltages, by_voltage @ voltages


def _cosine_cubes(angles: Array) -> Array:
    """`Σ cos(nθ) / n³` less its value at zero: the kernel, integrated twice."""
    from scipy.special import xlogy, zeta

    squares = np.square(angles - 2 * math.pi * np.rint(angles / (2 * math.pi)))
    k = np.arange(_SERIES_TERMS, 0, -1)
    terms = zeta(2 * k) / (k * (2 * k + 1) * (2 * k + 2) * (2 * math.pi) ** (2 * k))
    sums: Array = xlogy(squares, squares) / 4 - squares * np.polyval([*terms, 0.75], squares)
    return sums
