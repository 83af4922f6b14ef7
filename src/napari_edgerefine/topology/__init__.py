"""Topology: polynomial perturbations, Betti numbers, and the repair of broken segmentations."""

from napari_edgerefine.metrics.betti import betti
from napari_edgerefine.topology.fields import polynomial_field

__all__ = ["betti", "polynomial_field"]
