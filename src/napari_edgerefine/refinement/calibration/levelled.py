"""A task on an image from which the shading is removed, under the noise spectrum of its sketch."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.correlated import CorrelatedNoise
from napari_edgerefine.fitting.data.fidelity import DataFidelity
from napari_edgerefine.fitting.data.units import Units
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.preparation import default_tv
from napari_edgerefine.imaging.survey import Sketch
from napari_edgerefine.imaging.widths import BlurFamily
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.phases.levels import Levels

#: Over the contrast: no voxel's share is drawn more exactly than this, however quiet the image.
DRAWING_ERROR = 0.025


def levelled(setup: Setup, sketch: Sketch) -> Setup:
    """In the new working units the phases run from 0 to 1 everywhere."""
    look, problem, before = sketch.appearance, setup.problem, setup.task.objective
    low, contrast = look.units.outside(look.values[0]), look.units.scale * look.contrast
    # The result keeps the smooth field's units, which need not be the image's.
    gain, offset = before.misfit.nuisances[0].affine()
    units = Units((low - offset) / gain, contrast / gain)
    device, operator = sketch.levelled.device, problem.operator
    spread = operator.point_spread()
    assert spread is not None
    data = sketch.levelled
    if spread.darkens:
        data = data * operator.forward(torch.ones_like(data))
    precisions = sketch.spectra.spread(1 / (np.array(look.noise) + DRAWING_ERROR**2))
    curvatures = BlurFamily(sketch.spectra, spread.psf).transfer(look.widths).square_()
    curvatures *= precisions
    measured = data.new_ones(()) if problem.mask is None else torch.tensor(problem.mask).to(data)
    noise = CorrelatedNoise(measured, sketch.spectra.dct, precisions, float(curvatures.max()))
    misfit = DataFidelity(operator, units, data, noise, data_origin=low, data_unit=contrast)
    old = before.misfit.units
    smooth = setup.task.smooth.to(device) * (old.scale / units.scale) + units.inside(old.origin)
    smooth = sketch.shading.removed(smooth)
    if float(torch.dist(smooth, data, math.inf)) < 1e-4:  # The image is its own start.
        smooth = data
    gradient = math.sqrt(float(curvatures.mean()))
    tv = default_tv(gradient) if problem.tv is None else problem.tv * units.scale
    l1, support = problem.l1 * units.scale, before.support
    objective = Objective(misfit, smooth, before.sides, tv, l1, support, 0.0, gradient)
    cuts = tuple((below + above) / 2 for below, above in pairwise(look.steps))
    task = replace(
        setup.task,
        objective=objective,
        smooth=smooth,
        values=look.steps,
        thresholds=cuts,
        sketch=sketch,
    )
    thresholds = setup.levels.thresholds if look.start.marked else tuple(map(units.outside, cuts))
    levels = Levels(tuple(map(units.outside, look.steps)), thresholds)
    return replace(
        setup, task=task, levels=levels, instrument=setup.instrument_at(setup.task.smooth)
    )
