"""The noise of a scan, once a drawing of the object shows what else its views hold.

Few views of a crisp object are rough at every scale, so no filter of the data alone tells them
from noise. What a candidate leaves of them does.
"""

from __future__ import annotations

import math
from dataclasses import replace

from napari_edgerefine.deferred import torch
from napari_edgerefine.progress import Job
from napari_edgerefine.refinement.calibration.arguments import Arguments
from napari_edgerefine.refinement.calibration.setup import Setup

#: An estimate stands unless the residual is smaller by this factor.
CLOSE = 0.9


def with_checked_noise(given: Arguments) -> Job[Setup]:
    """The setup, made anew if a first refinement leaves clearly less noise than was estimated."""
    setup = given.set_up()
    law, misfit = setup.noise, setup.task.objective.misfit
    if law is None or law.counted or not misfit.operator.has_views:
        return setup
    least = misfit.operator.grid_error() * abs(misfit.data_unit)
    # A soft field would take some of the noise for detail.
    if CLOSE * law.sigma < least or given.method.hides_false_prior:
        return setup
    candidate = yield from setup.sharpened(given.method)
    # Differences along the detector keep errors of the model from passing for noise.
    rough = torch.diff(misfit.whitened(candidate.field)).square_().sum()
    factor = math.sqrt(float(rough) / (2 * misfit.count))
    if factor > CLOSE:
        return setup
    lower = replace(law, sigma=law.sigma * factor, slope=law.slope * factor**2)
    return replace(given, law=lower).set_up()
