"""Every method and the control on one problem."""

from __future__ import annotations

from dataclasses import dataclass

from numpy.typing import ArrayLike

from napari_edgerefine.devices import falling_back
from napari_edgerefine.numerals import number
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, blocking, portion
from napari_edgerefine.refinement.calibration.stage import calibrate_steps
from napari_edgerefine.refinement.methods.control import Continue
from napari_edgerefine.refinement.methods.level_set.method import LevelSet
from napari_edgerefine.refinement.methods.phase_field import PhaseField
from napari_edgerefine.refinement.methods.tv_sharpen import TVSharpen
from napari_edgerefine.refinement.phases.levels import LevelsChoice, ThresholdChoice
from napari_edgerefine.refinement.report.sections import Table
from napari_edgerefine.refinement.run import DEFAULT_ACCEPTANCE, REFINED_AT, Outcome, outcome_steps
from napari_edgerefine.refinement.verdict.acceptance import Acceptance
from napari_edgerefine.refinement.verdict.examiner import Examiner
from napari_edgerefine.refinement.verdict.rules import objections


@dataclass(frozen=True)
class Comparison:
    """The outcome of each method, by its title."""

    outcomes: dict[str, Outcome]

    def table(self) -> Table:
        rows = []
        for title, outcome in self.outcomes.items():
            report, held = outcome.report, outcome.report.evidence.held_out
            failed = ", ".join(check.name.lower() for check in objections(report.checks))
            rows.append(
                (
                    title,
                    "accepted" if outcome.accepted else f"refused ({failed})",
                    number(report.evidence.refined.chi, 3),
                    f"{held.refined_chi:.3g} / {held.control_chi:.3g}" if held else "",
                    *([number(report.metrics["refined"]["psnr"])] if report.metrics else []),
                )
            )
        header = ("Method", "Verdict", "χ", "Held-out χ / control's", "PSNR (dB)")
        return Table("Methods compared", header[: len(rows[0])], tuple(rows))

    def to_markdown(self) -> str:
        return self.table().to_markdown()

    def to_html(self) -> str:
        return self.table().to_html()


@falling_back
def compare_steps(
    problem: Problem,
    smooth: ArrayLike,
    *,
    levels: LevelsChoice = 2,
    threshold: ThresholdChoice = "auto",
    fixed_phases: tuple[int, ...] = (),
    free_phases: tuple[int, ...] = (),
    acceptance: Acceptance = DEFAULT_ACCEPTANCE,
    truth: ArrayLike | None = None,
    device: str = "auto",
) -> Job[Comparison]:
    """Run every method with the arguments of `refine`. Only the level set has free phases."""
    methods = (
        LevelSet(fixed_phases=fixed_phases, free_phases=free_phases),
        PhaseField(fixed_phases=fixed_phases),
        TVSharpen(fixed_phases=fixed_phases),
        Continue(),
    )
    checked = None if truth is None else problem.checked_field(truth, "truth")
    first = calibrate_steps(problem, smooth, methods[0], levels, threshold, acceptance, device)
    setup = yield from portion(first, 0.0, 0.5 * REFINED_AT, methods[0].title)
    examiner = Examiner(setup, acceptance, checked)
    marks = (0.0, 0.5, 0.75, 0.98, 1.0)
    outcomes = {}
    for method, start, end in zip(methods, marks, marks[1:], strict=False):
        job = outcome_steps(examiner, method, smooth)
        outcomes[method.title] = yield from portion(job, start, end, method.title)
    return Comparison(outcomes)


compare = blocking(compare_steps)
