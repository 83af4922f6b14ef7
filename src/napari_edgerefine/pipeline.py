"""From settings and arrays to a finished run."""

from dataclasses import dataclass, replace

from napari_edgerefine.arrays import Array
from napari_edgerefine.correction import correct_steps
from napari_edgerefine.errors import InputError
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.reconstruction.starts import reconstruct_steps
from napari_edgerefine.refinement.calibration.record import Calibration
from napari_edgerefine.refinement.given.strokes import painted
from napari_edgerefine.refinement.run import Outcome, refine_steps
from napari_edgerefine.refinement.verdict.examiner import Core
from napari_edgerefine.settings import Inputs, Settings

#: The part of the progress bar that making a smooth start takes.
START_SHARE = 0.3


@dataclass(frozen=True)
class Run:
    """A refinement with all that is needed to repeat it. `inputs.smooth` is its start."""

    settings: Settings
    inputs: Inputs
    outcome: Outcome

    @property
    def smooth(self) -> Array:
        if self.inputs.smooth is None:
            raise InputError("A run needs the smooth field that it started from in its inputs.")
        return self.inputs.smooth

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.outcome.report.context.spacing

    @property
    def unit(self) -> str | None:
        return self.outcome.report.context.unit


def problem_of(settings: Settings, inputs: Inputs) -> Problem:
    if inputs.smooth is not None:
        inputs = replace(inputs, shape=inputs.smooth.shape)
    return settings.problem(
        inputs, inputs.mask, inputs.support, noise=inputs.noise, notes=inputs.notes
    )


def run_steps(settings: Settings, inputs: Inputs) -> Job[Run]:
    """Refine `inputs.smooth`, making a smooth start first if there is none."""
    problem = problem_of(settings, inputs)
    job = refined_steps(
        settings, problem, inputs.smooth, inputs.truth, labels=inputs.labels, region=inputs.region
    )
    smooth, outcome = yield from job
    run = Run(settings, replace(inputs, smooth=smooth), outcome)
    if inputs.strokes is None:
        return run
    return (yield from portion(corrected_steps(run, inputs.strokes), 1, 1))


def corrected_steps(run: Run, strokes: Array) -> Job[Run]:
    """A run that has no strokes yet, with these as constraints."""
    outcome = yield from correct_steps(run.outcome, strokes, run.settings.device)
    return Run(run.settings, replace(run.inputs, strokes=outcome.strokes), outcome)


def painted_run(run: Run, objects: Array) -> Run:
    """The run with exactly these objects, for tables and exports."""
    outcome = painted(run.outcome, objects)
    return Run(run.settings, replace(run.inputs, strokes=outcome.strokes), outcome)


def renamed_run(run: Run, names: tuple[str, ...]) -> Run:
    return Run(run.settings.replace(names=names), run.inputs, named(run.outcome, names))


def named(outcome: Outcome, names: tuple[str, ...]) -> Outcome:
    context = outcome.report.context
    if names == context.names:
        return outcome
    return replace(outcome, report=replace(outcome.report, context=replace(context, names=names)))


def refined_steps(
    settings: Settings,
    problem: Problem,
    smooth: Array | None,
    truth: Array | None = None,
    *,
    labels: Array | None = None,
    region: Array | None = None,
    known: Calibration | None = None,
    core: Core | None = None,
) -> Job[tuple[Array, Outcome]]:
    """The smooth field, made here if it is None, and its refinement; see `refine_steps`."""
    begun = 0.0
    if region is not None and settings.sample_outline:
        raise InputError("The region is both drawn and to be found from the sample. Choose one.")
    if truth is not None:
        problem.checked_field(truth, "truth")
    if known is not None:
        problem = known.applied_to(problem)
    if smooth is None:
        instrument = None if known is None else known.instrument
        start = reconstruct_steps(problem, settings.start, device=settings.device, known=instrument)
        smooth, begun = (yield from portion(start, 0, START_SHARE)), START_SHARE
    refinement = refine_steps(
        problem,
        smooth,
        settings.method,
        levels=settings.levels,
        threshold=settings.threshold,
        acceptance=settings.acceptance,
        truth=truth,
        labels=labels,
        background=settings.background,
        split=settings.split,
        region="sample" if settings.sample_outline else region,
        device=settings.device,
        known=known,
        core=core,
    )
    return smooth, named((yield from portion(refinement, begun, 1)), settings.names)
