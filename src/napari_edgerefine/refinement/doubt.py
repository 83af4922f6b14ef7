"""How far a candidate's interfaces may be off, from the fit's curvature and the image's blur."""

from __future__ import annotations

import math

from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.measures.amounts import Doubt
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.methods.base import Candidate


def doubt_about(setup: Setup, candidate: Candidate) -> Doubt:
    spacing, misfit = setup.problem.spacing, setup.task.objective.misfit
    scales = tuple(1 / side for side in spacing)
    moved = slope(candidate.field, scales)
    area = float(slope(candidate.shares, scales).sum()) / 2 * math.prod(spacing)
    information = float((misfit.gauss_newton(candidate.field)(moved.clone()) * moved).sum())
    return Doubt(0.04 * min(spacing), area / max(information, 1e-30))
