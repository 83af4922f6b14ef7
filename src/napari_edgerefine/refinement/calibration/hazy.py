"""The calibration of an image under a hazy PSF, such as a widefield microscope's.

Haze hides whole directions, which only a fit within bounds can fill in. So the image is not
sketched, and the smooth start shows whether its bright objects are uniform.
"""

from __future__ import annotations

from dataclasses import replace

from napari_edgerefine.imaging.counting import count_phases
from napari_edgerefine.imaging.filters import local_maximum
from napari_edgerefine.refinement.calibration.arguments import Arguments
from napari_edgerefine.refinement.calibration.setup import Setup
from napari_edgerefine.refinement.methods.base import Task
from napari_edgerefine.refinement.report.notes import Note

#: Over the contrast: more scatter than the deconvolution of uniform objects leaves inside them.
TEXTURE = 0.12
#: In voxels: how deep an object's interior lies. Objects with less of it show no texture.
DEPTH, INTERIOR = 2, 0.2
NOTE = "The objects are not uniform, so they were fitted as a free field on an even background."


def hazy_setup(given: Arguments) -> Setup:
    spacing, method = given.problem.spacing, given.method
    if given.counts_phases:
        given = replace(given, levels=count_phases(given.smooth, spacing))
    setup = given.set_up()
    if given.known is not None:
        textured = given.known.varying
    else:
        learned = [method.mode(phase) for phase in range(len(setup.task.values))] == ["learned"] * 2
        # One who gives the noise level has said that nothing else scatters.
        left_open = learned and method.takes_sketch and given.problem.noise is None
        textured = left_open and _scatter(setup.task) > TEXTURE
    if not textured:
        return setup
    notes = (*setup.notes, Note("prior", NOTE))
    return replace(setup, task=replace(setup.task, varying=True), notes=notes)


def _scatter(task: Task) -> float:
    inside = task.smooth > task.thresholds[0]
    interior = ~local_maximum(~inside, (DEPTH,) * inside.ndim)
    if interior.sum() <= INTERIOR * inside.sum() + 1:
        return 0.0
    return float(task.smooth[interior].std())
