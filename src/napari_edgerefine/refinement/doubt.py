"""How far a candidate's interfaces may be off.

Noise moves each stretch of an interface on its own, by as much as the curvature of the misfit
allows. That averages out over a large sample, and the errors that all stretches share remain: those
of the fitted blur, of the phase values and of the priors. All three grow with the doubt that the
data leave about a single voxel. Where features are hardly larger than the blur, a wider blur around
a smaller and brighter object fits nearly as well, which adds an error of its own.
"""

from __future__ import annotations

import math

import numpy as np

from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.measures.amounts import Doubt
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.methods.base import Candidate

#: In voxels: the shared error per unit of a voxel's doubt, and that of drawing on a grid. Both were
#: fitted to the errors on 25 real and 60 simulated scans.
SHARED, DRAWING = 0.055, 0.015
#: Where single voxels are this doubtful, the priors pool so many that the error grows as a root.
POOLING = 1.0
#: That error, in squared widths of the blur over the features' size: shared by all objects of a
#: textured image, and for each one that has its own brightness. Fitted to simulated small discs.
TRADE, OWN_TRADE = 0.05, 0.17
#: Fitting an object's own brightness multiplies the variance of its size by about this.
OWN_NOISE = 4.0
#: The phase values have followed the priors' pull, which is so many times what still shows of it.
HIDDEN = 1.7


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
    trade = pull = 0.0
    if (sketch := setup.task.sketch) is None:
        # The priors hold the interfaces this far from where the data alone would put them.
        pull = abs(float((misfit.gradient(field.clone()) * moved).sum())) / max(curvature, 1e-12)
    elif candidate.feature_sizes:
        radius = min(candidate.feature_sizes) * side
        trade = float(np.mean(np.multiply(sketch.appearance.widths, spacing) ** 2)) / radius
        if sketch.appearance.start.unequal:
            surface = 2 * (field.ndim - 1) * math.pi * radius ** (field.ndim - 1)
            scatter = OWN_NOISE * scatter + (OWN_TRADE * trade) ** 2 * surface
    single = excess / max(objective.noise_gradient, 1e-6)
    shared = SHARED * single / (1 + (single / POOLING) ** 2) ** 0.25
    on_grid = math.hypot(shared, DRAWING) * voxel ** (1 / len(spacing))
    return Doubt(math.hypot(on_grid, TRADE * trade, min(HIDDEN * pull, 1.0) * side), scatter)
