"""How far a candidate's interfaces may be off.

Noise moves each stretch of an interface on its own, by as much as the curvature of the misfit
allows. That averages out over a large sample, and the errors that all stretches share remain: those
of the fitted blur, of the phase values and of the priors. All three grow with the doubt that the
data leave about a single voxel.
"""

from __future__ import annotations

import math

from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.measures.amounts import Doubt
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.methods.base import Candidate

#: In voxels: the shared error per unit of a voxel's doubt, and that of drawing on a grid. Both were
#: fitted to the errors on 25 real and 60 simulated scans.
SHARED, DRAWING = 0.06, 0.012
#: Where single voxels are this doubtful, the priors pool so many that the error grows as a root.
POOLING = 1.0


def doubt_about(setup: Setup, candidate: Candidate) -> Doubt:
    objective, field, spacing = setup.task.objective, candidate.field, setup.problem.spacing
    misfit, scales = objective.misfit, tuple(1 / side for side in objective.sides)
    # An error of the model acts like more noise.
    excess = max(misfit.broad_chi(field), 1.0)
    moved = slope(field, scales)
    curvature = float((misfit.gauss_newton(field)(moved.clone()) * moved).sum())
    faces = float(slope(candidate.shares[1:], scales).sum())
    side, voxel = min(spacing), math.prod(spacing)
    scatter = faces * voxel * side * excess**2 / max(curvature, 1e-12)
    single = excess / max(objective.noise_gradient, 1e-6)
    shared = SHARED * single / (1 + (single / POOLING) ** 2) ** 0.25
    return Doubt(math.hypot(shared, DRAWING) * voxel ** (1 / len(spacing)), scatter)
