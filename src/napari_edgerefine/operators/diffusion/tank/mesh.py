"""Linear finite elements on the unit disc, with a node at both ends of every electrode."""

import math
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.operators.diffusion.tank.electrodes import Electrodes

#: Rings of nodes lie further apart by this factor from the wall inwards.
_GROWTH = 1.25
#: A contact is never taken for better than this, which keeps the matrix well conditioned.
_LEAST_CONTACT = 1e-6


class Mesh:
    """Triangles of about `side`, with points (y, x) and y downwards."""

    def __init__(self, electrodes: Electrodes, side: float) -> None:
        from scipy import sparse
        from scipy.spatial import Delaunay

        wall, edges = _wall(electrodes, side)
        points = _points(wall, side)
        triangles = Delaunay(points).simplices
        self.corners = points[triangles]
        opposite = np.roll(self.corners, 1, axis=1) - np.roll(self.corners, -1, axis=1)
        doubled = opposite[:, 0, 0] * opposite[:, 1, 1] - opposite[:, 0, 1] * opposite[:, 1, 0]
        # Gradients are turned by a right angle, which no product of two of them notices.
        slopes = opposite.mT / np.sqrt(2 * np.abs(doubled))[:, None, None]
        count, size = len(electrodes.angles), len(points) + len(electrodes.angles)
        rows = np.arange(2 * len(triangles)).repeat(3)
        gradient = sparse.csr_array(
            (slopes.ravel(), (rows, triangles.repeat(2, axis=0).ravel())), (rows[-1] + 1, size)
        )
        contacts = _contact_matrix(electrodes, wall, edges, size)
        order = _elimination_order(gradient.T @ gradient + contacts, count)
        self._gradient, self._contacts = gradient[:, order], contacts[order][:, order]
        self._currents = np.zeros((size, count), order="F")
        self._currents[-count:] = np.eye(count) - 1 / count

    def solve(self, conductivity: Array) -> tuple[Array, Array]:
        """As `Electrodes.resistances`, and the gradients (triangles, 2, driven electrode).

        The gradients are scaled by the root of the area, so the derivative of resistance `i, j`
        by a triangle's conductivity is minus the product of its gradients `i` and `j`.
        """
        gradient, count = self._gradient, self._currents.shape[1]
        matrix = gradient.T @ gradient.multiply(conductivity.repeat(2)[:, None]) + self._contacts
        potentials = _factor(matrix, "NATURAL").solve(self._currents)
        voltages = potentials[-count:]
        return voltages - voltages.mean(axis=0), (gradient @ potentials).reshape(-1, 2, count)

    def sampling(self, pixels: int) -> Any:
        """The mean over each triangle of a grid that spans the disc, as (triangles, pixels²)."""
        from scipy import sparse

        steps = 5
        lattice = [(a, b) for a in range(steps) for b in range(steps)]
        # The centres of equal parts of a triangle: upright ones, and those upside down.
        shares = np.array(
            [(a + 1 / 3, b + 1 / 3) for a, b in lattice if a + b < steps]
            + [(a + 2 / 3, b + 2 / 3) for a, b in lattice if a + b < steps - 1]
        )
        weights = np.column_stack([shares, steps - shares.sum(axis=1)]) / steps
        index = ((weights @ self.corners + 1) * pixels / 2).astype(int).clip(0, pixels - 1)
        columns = (index[..., 0] * pixels + index[..., 1]).ravel()
        rows = np.arange(len(self.corners)).repeat(len(weights))
        entries = np.full(len(rows), 1 / len(weights))
        return sparse.csr_array((entries, (rows, columns)), (len(self.corners), pixels**2))


def _wall(electrodes: Electrodes, side: float) -> tuple[Array, Array]:
    """The angles of the nodes on the wall, and the electrode on the edge after each, or −1."""
    order = np.argsort(electrodes.angles % (2 * math.pi))
    starts = electrodes.angles[order] % (2 * math.pi) - electrodes.width / 2
    cuts = np.append(np.add.outer(starts, (0, electrodes.width)), starts[0] + 2 * math.pi)
    owners = np.column_stack([order, np.full(len(order), -1)]).ravel()
    pieces = np.maximum(np.rint(np.diff(cuts) / (0.7 * side)).astype(int), 2)
    arcs = zip(cuts, cuts[1:], pieces, strict=False)
    return np.hstack([np.linspace(*arc, endpoint=False) for arc in arcs]), owners.repeat(pieces)


def _points(wall: Array, side: float) -> Array:
    rings, radius, step = [(1.0, wall)], 1.0, 2 * math.pi / len(wall)
    while (radius := radius - step * math.sqrt(3) / 2) > side / 2:
        step = min(step * _GROWTH, side)
        count = max(round(2 * math.pi * radius / step), 4)
        rings.append((radius, (np.arange(count) + len(rings) / 2) * 2 * math.pi / count))
    circles = [-r * np.column_stack([np.cos(angles), np.sin(angles)]) for r, angles in rings]
    return np.vstack([*circles, (0.0, 0.0)])


def _contact_matrix(electrodes: Electrodes, wall: Array, owners: Array, size: int) -> Any:
    """`Σ ∫ (u − U_l)² / z_l` by the trapezoidal rule, with the first electrode earthed."""
    from scipy import sparse

    edges, first = np.flatnonzero(owners >= 0), size - len(electrodes.angles)
    shares = np.diff(wall, append=wall[0] + 2 * math.pi)[edges] / electrodes.width
    roots = np.sqrt(shares / 2 / np.maximum(electrodes.contacts, _LEAST_CONTACT)[owners[edges]])
    nodes = np.concatenate([edges, (edges + 1) % len(wall), *[first + owners[edges]] * 2])
    rows = np.tile(np.arange(2 * len(edges)), 2)
    drops = sparse.csr_array((np.outer((1, 1, -1, -1), roots).ravel(), (rows, nodes)))
    return (drops.T @ drops + sparse.csr_array(([1.0], ([first], [first])), (size, size))).tocsr()


def _factor(matrix: Any, ordering: str) -> Any:
    from scipy.sparse.linalg import splu

    return splu(matrix.tocsc(), ordering, diag_pivot_thresh=0, options={"SymmetricMode": True})


def _elimination_order(matrix: Any, last: int) -> Array:
    """An order with little fill, found once, in which the `last` unknowns stay last."""
    inner = matrix.shape[0] - last
    order = np.argsort(_factor(matrix.tocsr()[:inner][:, :inner], "MMD_AT_PLUS_A").perm_c)
    return np.concatenate([order, inner + np.arange(last)])
