"""How many phases a reconstruction has, and whether they are uniform.

They are, unless the start shows texture between clear edges and the data keep that texture against
a pull to the phase values. The limits were set between four measured scans with texture, and the
Helsinki discs and simulated scans without.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement.calibration.arguments import Arguments
from napari_edgerefine.refinement.calibration.glance import Glance, texture
from napari_edgerefine.refinement.calibration.scan_noise import with_checked_noise
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.methods.base import Method, Task
from napari_edgerefine.refinement.methods.level_set import linear
from napari_edgerefine.refinement.phases.levels import Levels, given_values
from napari_edgerefine.refinement.report.notes import Note

#: Over the field's spread: the least texture of varying phases in the start, and under that pull.
TEXTURE, TEXTURE_LEFT = 0.12, 0.07
#: Outlines are edges if they are this many times as steep as the texture.
PROMINENCE = 2.2
#: Per dimension: the most voxels on which uniform phases are tried.
TRIAL_VOXELS = {2: 2**15, 3: 2**18}
NOTE = "The data show that the phases are not uniform, so each was fitted as a free field."


def setup_steps(given: Arguments) -> Job[Setup]:
    if given.known is not None:
        return _varying(given.set_up()) if given.known.varying else given.set_up()
    # Where whole directions are unseen, streaks would pass for phases and for texture.
    if given.problem.operator.effort().anneals or not np.ptp(given.smooth):
        return (yield from with_checked_noise(given))
    glance = Glance(given.smooth, given.problem.spacing)
    if given.counts_phases:
        two = replace(given, levels=2)
        given = replace(given, levels=len(glance.plateaus.values))
        # What the views miss is smeared into plateaus too, which two phases can do without.
        if given.levels != 2 and (yield from _are_uniform(two.set_up().task, given.method)):
            return (yield from with_checked_noise(two))
    if (levels := _textured_levels(given, glance)) is not None:
        setup = replace(given, levels=levels).set_up()
        if not (yield from _are_uniform(setup.task, given.method)):
            return _varying(setup)
    return (yield from with_checked_noise(given))


def _textured_levels(given: Arguments, glance: Glance) -> Levels | None:
    """The phases to start from, if the start looks textured and the user has left that open."""
    method, levels = given.method, given.levels
    count = len(levels.values if isinstance(levels, Levels) else given_values(levels))
    fixed = any(method.mode(phase) != "learned" for phase in range(count))
    if fixed or not method.takes_sketch or given.drawn is not None:
        return None
    # A phase that was left out is no texture.
    if glance.texture(count) < TEXTURE or len(glance.plateaus.values) > count:
        return None
    levels = glance.chosen(levels, given.threshold)
    return levels if glance.prominence(levels) > PROMINENCE else None


def _are_uniform(task: Task, method: Method) -> Job[bool]:
    """Whether the level set's start, on a coarse grid, is without texture."""
    ndim = sum(size > 8 for size in task.smooth.shape)
    objective, _ = task.objective.reduced(TRIAL_VOXELS[max(ndim, 2)])
    small = replace(task, objective=objective, smooth=objective.anchor)
    learned = torch.ones_like(task.value_tensor())
    job = linear.start_steps(small, learned, (), method.budget(small), "Trying uniform phases")
    field, values, _ = yield from portion(job, 0.0, 0.0, shown=False)
    return texture(field, values) <= TEXTURE_LEFT


def _varying(setup: Setup) -> Setup:
    notes = (*setup.notes, Note("prior", NOTE))
    return replace(setup, task=replace(setup.task, varying=True), notes=notes)
