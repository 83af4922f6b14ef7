"""Smooth starts, for users who have no reconstruction yet."""

from typing import Literal, TypeAlias, get_args

from napari_edgerefine.arrays import Array
from napari_edgerefine.devices import falling_back
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.preparation import Instrument
from napari_edgerefine.memory import estimate_bytes, require_memory
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress, finish
from napari_edgerefine.reconstruction.smooth import smooth_start_steps

Start: TypeAlias = Literal["smooth", "fbp", "richardson-lucy", "neural"]


def reconstruct(problem: Problem, method: Start = "smooth", *, device: str = "auto") -> Array:
    """A smooth reconstruction to refine.

    "smooth" is regularised least squares and "neural" a coordinate network; both take any
    operator. "fbp" is filtered back-projection, for projections, and "richardson-lucy" is for blur.
    """
    return finish(reconstruct_steps(problem, method, device=device))


@falling_back
def reconstruct_steps(
    problem: Problem,
    method: Start = "smooth",
    *,
    device: str = "auto",
    known: Instrument | None = None,
) -> Job[Array]:
    """`reconstruct` as a job. `known` gives "smooth" the noise, response and weight to use."""
    if method not in get_args(Start):
        raise InputError(f"The start is {method!r}; choose one of {get_args(Start)}.")
    require_memory(estimate_bytes(problem.operator))
    yield Progress("Preparing", 0.0)
    if method == "fbp":
        from napari_edgerefine.reconstruction.fbp import filtered_back_projection_steps

        return (yield from filtered_back_projection_steps(problem, device))
    if method == "richardson-lucy":
        from napari_edgerefine.reconstruction.richardson_lucy import richardson_lucy_steps

        return (yield from richardson_lucy_steps(problem, device=device))
    if method == "neural":
        from napari_edgerefine.reconstruction.neural import neural_start_steps

        return (yield from neural_start_steps(problem, device))
    return (yield from smooth_start_steps(problem, device, known))
