"""The width of a Gaussian blur, from the edges of a piecewise-constant object."""

from __future__ import annotations

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.data.noise_law import estimate_noise
from napari_edgerefine.operators.blur.operator import Blur
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress, blocking, portion
from napari_edgerefine.refinement.calibration.setup import set_up
from napari_edgerefine.refinement.methods.level_set.method import LevelSet
from napari_edgerefine.refinement.phases.levels import LevelsChoice, estimate_levels
from napari_edgerefine.refinement.verdict.acceptance import Acceptance

MOST_VOXELS = 60_000
MOST_ROUNDS = 12
NARROWEST = 0.3
#: Rough interfaces could stand in for a wider blur, so they are made dear.
METHOD = LevelSet(smoothness=10.0)
STAGE = "Fitting the width"


def fit_gaussian_width_steps(
    problem: Problem, *, levels: LevelsChoice = 2
) -> Job[tuple[float, ...]]:
    """The σ per axis, in the unit of the spacing, that best blurs sharp phases into the data.

    The two last axes share one width. The search starts from the problem's own blur, and
    alternates between the phases' outlines and the width.
    """
    from scipy import ndimage

    blur = problem.operator
    if not isinstance(blur, Blur):
        raise InputError(f"Only a blur has a width to fit, and the physics is {blur.name}.")
    yield Progress(STAGE, 0.0)
    measured = np.ones(problem.shape, bool) if problem.mask is None else problem.mask
    image = np.where(measured, problem.data, np.mean(problem.data[measured]))
    region = _busiest(image)
    part = problem.replace(support=None, bounds=(None, None), response="none").cropped(region)
    if part.noise is None:
        part = part.replace(noise=estimate_noise(part.data, part.mask, "gaussian").sigma)
    boundary = blur.boundary if part.shape == problem.shape else "reflect"
    field = ndimage.gaussian_filter(image[region], 1.0)
    phases = estimate_levels(field, levels if isinstance(levels, int | str) else len(levels))
    sharp = np.take(phases.values, np.digitize(field, phases.thresholds))
    spacing = np.array(problem.spacing)
    widths = np.maximum(blur.width, NARROWEST) * spacing
    for done in range(MOST_ROUNDS):
        before, widths = widths, _best_widths(part, sharp, widths, boundary == "reflect")
        if done > 1 and np.allclose(widths, before, rtol=0.004):
            break
        trial = part.replace(
            operator=Blur.gaussian(part.shape, tuple(widths), part.spacing, boundary)
        )
        setup = set_up(trial, field, METHOD, phases, "auto", "cpu", Acceptance())
        span = done / MOST_ROUNDS, (done + 1) / MOST_ROUNDS
        candidate = yield from portion(METHOD.sharpen(setup.task), *span, STAGE, shown=False)
        sharp = setup.array(candidate.field)
    return tuple(widths.tolist())


fit_gaussian_width = blocking(fit_gaussian_width_steps)


def refitted_sigma(problem: Problem, phases: int) -> Job[tuple[float, ...] | None]:
    """The fitted σ in voxels, if it differs from the given one by a believable amount."""
    given = problem.operator.parameters()["sigma"]
    if min(given) < NARROWEST:
        return None
    try:
        widths = yield from fit_gaussian_width_steps(problem, levels=phases)
    except InputError:  # The busiest part lacks a phase.
        return None
    sigmas = np.divide(widths, problem.spacing)
    change = np.abs(np.log(sigmas / given)).max()
    return tuple(sigmas.tolist()) if np.log(1.04) < change < np.log(2.0) else None


def describe_sigma(problem: Problem, sigmas: tuple[float, ...]) -> str:
    widths = ", ".join(f"{sigma:.3g}" for sigma in np.multiply(sigmas, problem.spacing))
    return f"a blur of σ = ({widths})"


def _busiest(image: Array) -> tuple[slice, ...]:
    """The block of at most `MOST_VOXELS` whose values vary most."""
    counts = np.ones(image.ndim, int)
    while image.size / counts.prod() > MOST_VOXELS:
        counts[np.argmax(image.shape / counts)] += 1
    blocks = [
        tuple(
            slice(size * place // count, size * (place + 1) // count)
            for size, place, count in zip(image.shape, index, counts, strict=True)
        )
        for index in np.ndindex(*counts)
    ]
    return max(blocks, key=lambda block: float(image[block].std()))


def _best_widths(problem: Problem, sharp: Array, widths: Array, mirrored: bool) -> Array:
    """The least-squares widths for one sharp field, with its contrast and offset left free."""
    from scipy import ndimage, optimize

    spacing = np.array(problem.spacing)
    measured = np.ones(problem.shape, bool) if problem.mask is None else problem.mask
    data = problem.data[measured].astype(np.float64)
    data = (data - data.mean()) / data.std()

    def per_axis(logs: Array) -> Array:
        return np.asarray(np.exp(np.append(logs, logs[-1])))

    def residual(logs: Array) -> Array:
        mode = "reflect" if mirrored else "constant"
        blurred = ndimage.gaussian_filter(sharp.astype(float), per_axis(logs) / spacing, mode=mode)
        blurred = blurred[measured] - blurred[measured].mean()
        return np.asarray(data - blurred * (blurred @ data) / (blurred @ blurred or 1.0))

    low = np.log(NARROWEST * spacing[:-1])
    high = np.log(np.maximum(np.array(problem.shape[:-1]) / 3, 1) * spacing[:-1])
    start = np.clip(np.log(widths[:-1]), low + 1e-6, high - 1e-6)
    found = optimize.least_squares(residual, start, bounds=(low, high), xtol=1e-3, ftol=1e-6)
    return per_axis(found.x)
