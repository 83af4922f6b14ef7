"""A refinement as the input of a topology repair."""

from typing import Any

from napari_edgerefine.arrays import Array
from napari_edgerefine.pipeline import Run, problem_of


def phases_of(run: Run) -> Array:
    """What to repair: the refined labels if any were given, else the phases' shares.

    Of two phases, the upper one's share will do.
    """
    if run.inputs.labels is not None:
        return run.outcome.objects
    shares = run.outcome.shares
    return shares[1] if len(shares) == 2 else shares


def evidence_of(run: Run) -> dict[str, Any]:
    """The keywords for `topology.propose`: the data under the physics that the run calibrated."""
    problem = problem_of(run.settings, run.inputs)
    if not problem.operator.checks_physics:
        return {"image": run.smooth, "spacing": run.spacing}
    return {"problem": run.outcome.report.context.calibration.applied_to(problem)}
