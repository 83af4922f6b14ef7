"""What the main dock's buttons do: start a job, then show what it returns."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.pipeline import Run
from napari_edgerefine.widgets.common import dialogs
from napari_edgerefine.widgets.common.layers import add_output
from napari_edgerefine.widgets.model.layers.snapshots import Placement
from napari_edgerefine.widgets.model.work import jobs, series
from napari_edgerefine.widgets.model.work.request import Request
from napari_edgerefine.widgets.refine.canvas.results import Origin
from napari_edgerefine.widgets.refine.canvas.scene import look_of, signed_look

if TYPE_CHECKING:
    from napari_edgerefine.refinement.compare import Comparison
    from napari_edgerefine.refinement.model_check import ModelCheck
    from napari_edgerefine.tiling.run import TiledRun
    from napari_edgerefine.widgets.refine.dock import RefineDock

Step = Callable[[Request, Origin], None]


class Actions:
    def __init__(self, dock: RefineDock) -> None:
        self._dock = dock
        self._worker, self._scene, self._results = dock.worker, dock.scene, dock.results

    def make_start(self) -> None:
        ready = "The smooth start is ready. Check the model or the phases, or run."
        self._make_start(self._dock.request_within_memory(), lambda *_: self._worker.say(ready))

    def run(self) -> None:
        self._with_start(self._run)

    def check_model(self) -> None:
        self._with_start(self._check_model)

    def compare(self) -> None:
        self._with_start(self._compare)

    def estimate_centre(self) -> None:
        def show(centre: float) -> None:
            form.fields["centre"].value = round(centre, 2)
            self._worker.say(f"The rotation axis lies at bin {centre:.2f}.")

        form = self._dock.data_page.physics.chooser.form
        job = partial(jobs.centre_steps, self._dock.request_within_memory())
        self._worker.start("Estimating the centre", job, show)

    def fit_width(self) -> None:
        def show(sigma: tuple[float, ...]) -> None:
            form.fields["sigma"].value = math.sqrt(sigma[-2] * sigma[-1])
            form.fields["sigma_z"].value = sigma[0] if len(sigma) == 3 else None
            self._worker.say(f"The fitted σ is {', '.join(f'{width:.3g}' for width in sigma)}.")

        form = self._dock.data_page.physics.chooser.form
        job = partial(jobs.width_steps, self._dock.request_within_memory())
        self._worker.start("Fitting the width", job, show)

    def run_frames(self) -> None:
        request, page = self._dock.request_within_memory(), self._dock.data_page
        frames = series.Series.of(request, page.data.layer, page.field_picker().layer)
        if folder := dialogs.ask_folder(self._dock, "A folder for the frames' runs"):
            show = partial(self._show_frames, frames, page.field_picker().layer or page.data.layer)
            self._worker.start("Running all frames", partial(frames.steps, folder), show)

    def run_tiles(self) -> None:
        request, page = self._dock.request(), self._dock.data_page
        if request.support is not None:
            raise InputError("A run in tiles takes no drawn support. Set Support to none.")
        if folder := dialogs.ask_save(self._dock, "A new folder", "tiled-run", "New folder (*)"):
            show = partial(self._show_tiles, request, page.field_picker().layer)
            self._worker.start("Running in tiles", partial(jobs.tiled_steps, request, folder), show)

    def show_run(self, run: Run, origin: Origin) -> None:
        self._results.show_run(run, origin)
        self._dock.show_results()
        self._announce(run.outcome.accepted, origin)

    def _announce(self, accepted: bool, origin: Origin) -> None:
        if accepted:
            self._worker.say(f"Accepted. Refined from “{origin.name}”.", "good")
        else:
            self._worker.say(f"Refused. “{origin.name}” stays the result; see the report.", "bad")

    def _with_start(self, then: Step) -> None:
        request = self._dock.request_within_memory()
        if request.smooth is None:
            self._make_start(request, then)
        else:
            layer = self._dock.data_page.field_picker().layer
            then(request, Origin(request.smooth.name, request.smooth.placement, layer))

    def _make_start(self, request: Request, then: Step) -> None:
        def show(made: tuple[Array, Placement]) -> None:
            picker, viewer = self._dock.data_page.smooth, self._scene.viewer
            name = f"{request.data.name.removesuffix(' data')} smooth"
            layer = add_output(viewer, "image", *made, name)
            self._dock.data_page.use_made_start(layer, made[1].kept)
            self._scene.adopt_start(layer)
            self._scene.show([layer])
            smooth = picker.snapshot()
            assert smooth is not None
            then(request.with_smooth(smooth), Origin(smooth.name, smooth.placement, layer))

        self._worker.start("Making a smooth start", partial(jobs.start_steps, request), show)

    def _run(self, request: Request, origin: Origin) -> None:
        self._results.await_run()
        self._dock.show_results()
        self._worker.start(
            "Refining",
            partial(jobs.run_steps, request),
            lambda run: self.show_run(run, origin),
            preview=partial(self._results.show_live, origin),
            fit=self._dock.result_page.fit_curve.add,
        )

    def _check_model(self, request: Request, origin: Origin) -> None:
        data = self._dock.data_page.data.layer or origin.layer

        def show(check: ModelCheck) -> None:
            layers = [
                self._scene.put(key, "image", values, request.data.placement, key, **style)
                for key, values, style in (
                    ("predicted", check.predicted, look_of(data)),
                    ("residual", check.residual, signed_look(check.residual)),
                )
            ]
            self._scene.show([data, *layers], grid=True)
            self._worker.say(check.summary)

        self._worker.start("Checking the model", partial(jobs.check_steps, request), show)

    def _compare(self, request: Request, origin: Origin) -> None:
        def show(comparison: Comparison) -> None:
            self._results.begin(origin, comparison.to_html())
            for title, outcome in comparison.outcomes.items():
                name = title if outcome.accepted else f"REFUSED {title}"
                self._results.add_field(f"compared {title}", outcome.candidate, name)
            self._dock.show_results()
            passed = sum(outcome.accepted for outcome in comparison.outcomes.values())
            self._worker.say(f"{passed} of {len(comparison.outcomes)} results were accepted.")

        self._dock.result_page.fit_curve.hide()
        modes = self._dock.phases_page.phases.by_mode()
        self._worker.start("Comparing methods", partial(jobs.compare_steps, request, modes), show)

    def _show_frames(self, frames: series.Series, layer: Any, done: series.Finished) -> None:
        origin = Origin(frames.name, done.placement, layer)
        self._results.begin(origin, done.to_html())
        if done.fields is not None and done.labels is not None:
            self._results.add_refinement(done.fields, done.labels)
        self._dock.show_results()
        self._worker.say(done.summary, "good" if done.all_accepted else "bad")

    def _show_tiles(self, request: Request, layer: Any, tiled: TiledRun) -> None:
        grid = request.grid
        placement = grid.placement if grid else Placement.plain(tiled.spacing, tiled.unit)
        origin = Origin((request.smooth or request.data).name, placement, layer)
        self._results.begin(origin, tiled.report.to_html(), tiled.report.accepted)
        self._results.add_refinement(tiled.candidate, tiled.labels)
        self._dock.show_results()
        self._announce(tiled.report.accepted, origin)
