"""The membrane sample of File > Open Sample."""

from typing import Any

import numpy as np

from napari_edgerefine.topology import Perturbation, perturb
from napari_edgerefine.topology.shapes import membranes

_SHAPE = (256, 384)


def membrane_layers() -> list[tuple[Any, dict[str, Any], str]]:
    """Clean labels to preview and train on, and a broken map of other cells to repair."""
    from scipy.ndimage import gaussian_filter

    rng = np.random.default_rng(1)
    labels, other = (membranes(_SHAPE, rng, cell=50) for _ in range(2))
    soft = gaussian_filter(other.astype(np.float32), 0.7)
    broken = perturb(soft, Perturbation(locality=0.9, noise=0.1, blobs=0.3))
    return [
        (labels.astype(np.uint8), {"name": "clean membranes", "visible": False}, "labels"),
        (broken, {"name": "membrane probability", "contrast_limits": (0, 1)}, "image"),
    ]
