"""Whether a thinner object under a wider blur explains an image better.

Under too narrow a blur, thin walls come out thick and faint and still fit to the noise, at up to
twice their size. The valley between the two is curved, so only a second fit shows the other end.
"""

from __future__ import annotations

import math

from napari_edgerefine.errors import InputError
from napari_edgerefine.imaging.survey import busiest
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.reconstruction.smooth import smooth_start_steps
from napari_edgerefine.refinement.calibration.inspection import picture_of
from napari_edgerefine.refinement.calibration.psf_width import POLISHED, RUNG
from napari_edgerefine.refinement.calibration.setup import set_up
from napari_edgerefine.refinement.methods.level_set.method import LevelSet
from napari_edgerefine.refinement.verdict.acceptance import Acceptance
from napari_edgerefine.refinement.verdict.evidence import Evidence, Rival
from napari_edgerefine.refinement.verdict.excuses import EXACT_CHI
from napari_edgerefine.refinement.verdict.rules import Circumstances

STAGE = "Trying a wider blur"
#: In widths of the blur: no thicker structure can be a thin one in disguise.
THICKEST = 6.5
#: Its middle is then brighter than drawn, by this many times the noise on the misfit map.
RIDGE = 1.4
#: Of a textured image, a control that leaves less than this χ shows that the texture is real.
NOISY = 0.9


def may_be_thinner(evidence: Evidence, circumstances: Circumstances) -> bool:
    if evidence.zones is None or circumstances.free:
        return False
    return (
        evidence.thickness < THICKEST * circumstances.blur
        and max(evidence.zones.levels[:-2]) > RIDGE
        and (not circumstances.textured or evidence.control.chi > NOISY)
    )


def rival_steps(problem: Problem, phases: int) -> Job[Rival | None]:
    """Fit uniform phases to the busiest part, under the problem's blur and under a wider one."""
    part = problem.replace(support=None).cropped(busiest(picture_of(problem), POLISHED))
    widths = tuple(RUNG * width for width in part.operator.parameters()["sigma"])
    wider = part.replace(operator=part.operator.with_parameters({"sigma": widths}))
    try:
        count, chi, size = yield from portion(_fitted(part, phases), 0.0, 0.5, STAGE, shown=False)
        _, rival_chi, rival_size = yield from portion(
            _fitted(wider, phases), 0.5, 1.0, STAGE, shown=False
        )
    except InputError:  # That part lacks a phase.
        return None
    if not 0 < rival_chi <= EXACT_CHI:
        return None
    return Rival(2 * count * math.log(chi / rival_chi), size, rival_size)


def _fitted(problem: Problem, phases: int) -> Job[tuple[int, float, float]]:
    """The number of measurements, χ, and the volume on the lowest interface's rarer side."""
    start = yield from portion(smooth_start_steps(problem, "cpu"), 0.0, 0.3)
    task = set_up(problem, start, LevelSet(), phases, "auto", "cpu", Acceptance()).task
    candidate = yield from portion(LevelSet().sharpen(task), 0.3, 1.0)
    misfit, lowest = task.objective.misfit, float(candidate.shares[0].sum())
    return misfit.count, misfit.chi(candidate.field), min(lowest, start.size - lowest)
