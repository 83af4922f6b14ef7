"""The main dock's jobs, from a request to a result. The core is imported on first use."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_edgerefine import pipeline
from napari_edgerefine.arrays import Array
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.settings import Inputs
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.work.request import Request

if TYPE_CHECKING:
    from napari_edgerefine.files.saved.settings_files import Recipe
    from napari_edgerefine.measures.surfaces import Mesh
    from napari_edgerefine.refinement.compare import Comparison
    from napari_edgerefine.refinement.model_check import ModelCheck
    from napari_edgerefine.tiling.run import TiledRun


def start_steps(request: Request) -> Job[tuple[Array, Placement]]:
    problem, _ = yield from _problem_steps(request)
    smooth = yield from request.with_smooth(None).smooth_steps(problem)
    return smooth, request.placement_for(problem)


def run_steps(
    request: Request, strokes: Callable[[], Array | None] | None = None
) -> Job[pipeline.Run]:
    inputs = replace((yield from _input_steps(request)), strokes=strokes() if strokes else None)
    return _with_objects((yield from pipeline.run_steps(request.settings, inputs)))


def correction_steps(run: pipeline.Run, strokes: Callable[[], Array | None]) -> Job[pipeline.Run]:
    yield Progress("reading the strokes", 0)
    marks = strokes()
    assert marks is not None
    return (yield from pipeline.corrected_steps(run, marks))


def _with_objects(run: pipeline.Run) -> pipeline.Run:
    """They are found on first use, which must not be in the GUI thread."""
    _ = run.outcome.objects
    return run


def check_steps(request: Request) -> Job[ModelCheck]:
    problem, inputs = yield from _problem_steps(request)
    from napari_edgerefine.refinement.model_check import check_model

    yield Progress("predicting the data", 0)
    return check_model(problem, _smooth(inputs), device=request.settings.device)


def compare_steps(request: Request, modes: Mapping[str, Any]) -> Job[Comparison]:
    problem, inputs = yield from _problem_steps(request)
    from napari_edgerefine.refinement import compare

    options = {"truth": inputs.truth, **modes}
    return (
        yield from compare.compare_steps(problem, _smooth(inputs), **request.arguments, **options)
    )


def preview_steps(request: Request, region: tuple[slice, ...]) -> Job[Array]:
    problem, inputs = yield from _problem_steps(request)
    from napari_edgerefine.region import preview_steps

    method = request.settings.method
    return (yield from preview_steps(problem, _smooth(inputs), region, method, **request.arguments))


def centre_steps(request: Request) -> Job[float]:
    problem, _ = yield from _problem_steps(request)
    from napari_edgerefine.operators.xray.sinograms import estimate_centre

    yield Progress("finding the rotation axis", 0)
    centre = estimate_centre(problem.data, problem.operator, problem.mask)
    # The form counts unbinned pixels.
    binning: int = getattr(request.settings.physics, "binning", 1)
    return (centre + 0.5) * binning - 0.5


def width_steps(request: Request) -> Job[tuple[float, ...]]:
    problem, _ = yield from _problem_steps(request)
    from napari_edgerefine.refinement.calibration.psf_width import fit_gaussian_width_steps

    return (yield from fit_gaussian_width_steps(problem, levels=request.settings.levels))


def tiled_steps(request: Request, folder: Path) -> Job[TiledRun]:
    from napari_edgerefine.tiling.run import tiled_steps

    parts = {"data": request.data, "smooth": request.smooth, "mask": request.mask}
    parts["labels"] = request.labels
    lazy = {role: part.view() for role, part in parts.items() if part is not None}
    inputs = replace(request.inputs_without_fields(), **lazy)
    return (yield from tiled_steps(request.settings, inputs, folder))


def surface_steps(run: pipeline.Run) -> Job[list[Mesh]]:
    from napari_edgerefine.measures.surfaces import interfaces

    yield Progress("finding the interfaces", 0)
    return interfaces(run.outcome.shares)


def settings_steps(path: Path) -> Job[Recipe]:
    from napari_edgerefine.files.saved.settings_files import load_settings

    yield Progress("loading settings", 0)
    return load_settings(path)


def example_steps(folder: Path) -> Job[None]:
    from napari_edgerefine.files.examples import example_steps

    return example_steps(folder)


def _input_steps(request: Request) -> Job[Inputs]:
    if "torch" not in sys.modules:
        # Linking its libraries holds the window still for a moment, so the cause is on show.
        yield Progress("loading PyTorch", 0)
        importlib.import_module("torch")
    yield Progress("reading the layers", 0)
    inputs = request.inputs()
    yield Progress("setting up the physics", 0)
    return inputs


def _problem_steps(request: Request) -> Job[tuple[Problem, Inputs]]:
    inputs = yield from _input_steps(request)
    return pipeline.problem_of(request.settings, inputs), inputs


def _smooth(inputs: Inputs) -> Array:
    assert inputs.smooth is not None
    return inputs.smooth
