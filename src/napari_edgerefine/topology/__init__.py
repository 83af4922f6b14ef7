"""Topology: polynomial perturbations, Betti numbers, and the repair of broken segmentations."""

from napari_edgerefine.metrics.betti import betti, euler_characteristic
from napari_edgerefine.metrics.centrelines import cl_dice
from napari_edgerefine.metrics.loops import loop_error
from napari_edgerefine.topology.changes import Changes, find_changes
from napari_edgerefine.topology.fields import polynomial_field
from napari_edgerefine.topology.inference import propose, propose_steps, repair, repair_steps
from napari_edgerefine.topology.model import Model
from napari_edgerefine.topology.perturbation import Perturbation, perturb, perturb_labels
from napari_edgerefine.topology.proposals import Change, Proposal
from napari_edgerefine.topology.training import Trainer, Training, train

__all__ = [
    "Change",
    "Changes",
    "Model",
    "Perturbation",
    "Proposal",
    "Trainer",
    "Training",
    "betti",
    "cl_dice",
    "euler_characteristic",
    "find_changes",
    "loop_error",
    "perturb",
    "perturb_labels",
    "polynomial_field",
    "propose",
    "propose_steps",
    "repair",
    "repair_steps",
    "train",
]
