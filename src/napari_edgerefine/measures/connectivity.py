"""How the pieces of a phase hang together."""

from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array


@dataclass(frozen=True)
class Connectivity:
    """`largest` and `open` are shares of the phase's volume: in its largest piece, and in those
    that reach the edge of the region. `spans` names the axes along which a piece crosses it."""

    pieces: int
    largest: float
    open: float
    spans: str


def connectivity_of(ids: Array, share: Array, border: Array, region: Array | None) -> Connectivity:
    """From an id for each connected piece, counted from 1 up."""
    volumes = np.bincount(ids[ids > 0], share[ids > 0], 1)
    total, spans = volumes.sum() or 1.0, ""
    for axis, name in enumerate("zyx"[-ids.ndim :]):
        others = tuple(other for other in range(ids.ndim) if other != axis)
        layers = range(ids.shape[axis]) if region is None else np.flatnonzero(region.any(others))
        first, last = (ids.take(layers[end], axis) for end in (0, -1))
        spans += name * bool(len(layers) > 1 and np.intersect1d(first, last).any())
    reaching = float(volumes[np.unique(ids[border])].sum() / total)
    return Connectivity(len(volumes) - 1, float(volumes.max() / total), reaching, spans)
