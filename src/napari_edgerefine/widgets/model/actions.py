"""What the main dock's buttons do: start a job, then put what it returns into the session."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from psygnal import Signal

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.numerals import listed
from napari_edgerefine.pipeline import Run
from napari_edgerefine.widgets.model.layers.outputs import REFINED_FROM
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.layers.selection import Selection
from napari_edgerefine.widgets.model.layers.snapshots import take_snapshot
from napari_edgerefine.widgets.model.results import Origin, Result
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.model.work import jobs, series
from napari_edgerefine.widgets.model.work.request import Request

if TYPE_CHECKING:
    from napari_edgerefine.refinement.compare import Comparison
    from napari_edgerefine.refinement.model_check import ModelCheck
    from napari_edgerefine.tiling.run import TiledRun

Step = Callable[[Request, Origin], object]
#: Asks the user for a folder; None if they decline.
AskFolder = Callable[[], Path | None]


class Actions:
    """Each raises `InputError` where the session's entries do not allow its job."""

    start_made = Signal(object)
    #: A `ModelCheck`, and the placement of its data.
    checked = Signal(object, object)

    def __init__(self, session: Session) -> None:
        self._session, self._worker, self._results = session, session.worker, session.results

    def make_start(self) -> None:
        ready = "The smooth start is ready. Check the model or the phases, or run."
        self._make_start(self._session.request_within_memory(), lambda *_: self._worker.say(ready))

    def run(self) -> None:
        request, origin = self._session.request_within_memory(), self._session.origin()
        if origin is None:
            # Data that are no image have nothing to draw the result on.
            self._make_start(request, self._run)
        else:
            self._run(request, origin)

    def mend(self) -> None:
        """Apply the setting that the last report calls for, and run again."""
        session, result = self._session, self._results.last
        if result is None or (remedy := result.remedy) is None:
            return
        if not session.has_result:
            raise InputError(f"This advice is for “{result.origin.name}”. Pick that again first.")
        session.set_settings(session.settings().changed(remedy.changes))
        if (choice := session.sources.by_role().get(remedy.without or "")) is not None:
            choice.set_layer(None)
        self.run()

    def run_without_strokes(self) -> None:
        self._session.strokes.forget()
        self.run()

    def check_model(self) -> None:
        self._with_start(self._check_model)

    def compare(self) -> None:
        self._with_start(self._compare)

    def estimate_centre(self) -> None:
        def show(centre: float) -> None:
            fields["centre"].value = round(centre, 2)
            self._worker.say(f"The rotation axis lies at bin {centre:.2f}.")

        fields = self._session.physics.form.fields
        job = partial(jobs.centre_steps, self._session.request_within_memory())
        self._worker.start("Estimating the centre", job, show)

    def fit_width(self) -> None:
        def show(sigma: tuple[float, ...]) -> None:
            fields["sigma"].value = math.sqrt(sigma[-2] * sigma[-1])
            fields["sigma_z"].value = sigma[0] if len(sigma) == 3 else None
            widths = listed(sigma, 3)
            self._worker.say(f"The fitted {fields['sigma'].label} is {widths}.")

        fields = self._session.physics.form.fields
        job = partial(jobs.width_steps, self._session.request_within_memory())
        self._worker.start("Fitting the width", job, show)

    def run_frames(self, ask: AskFolder) -> None:
        request, sources = self._session.request_within_memory(), self._session.sources
        frames = series.Series.of(
            request, sources.data.layer, sources.smooth.layer, sources.labels.layer
        )
        if folder := ask():
            first = Origin.of(frames.frames[0].data, sources.data.layer)
            image = first if request.settings.physics.data_on_grid else None
            show = partial(self._show_frames, frames.name, image)
            self._worker.start("Running all frames", partial(frames.steps, folder), show)

    def run_tiles(self, ask: AskFolder) -> None:
        request = self._session.request()
        if request.support is not None:
            raise InputError("A run in tiles takes no drawn support. Set Support to none.")
        if request.region is not None:
            raise InputError("A run in tiles takes a region from the command line only.")
        if folder := ask():
            show = partial(self._show_tiles, request.data.name, self._session.origin())
            self._worker.start("Running in tiles", partial(jobs.tiled_steps, request, folder), show)

    def load_settings(self, path: Path) -> None:
        self._worker.start(
            "Loading settings", partial(jobs.settings_steps, path), self._session.apply
        )

    def write_examples(self, ask: AskFolder) -> None:
        if folder := ask():
            said = f"The example files are in {folder}"
            job = partial(jobs.example_steps, folder)
            self._worker.start("Writing the examples", job, lambda _: self._worker.say(said))

    def announce(self) -> None:
        """Say the last verdict."""
        if (result := self._results.last) is None:
            return
        if result.accepted:
            self._worker.say(
                f"Accepted. Refined from “{result.origin.name}”.{result.findings}", "good"
            )
        else:
            left = "" if result.start_labels is None else ", with its plain threshold outlined"
            self._worker.say(
                f"Refused. “{result.origin.name}” stays as it is{left}; see the report.", "bad"
            )

    def _with_start(self, then: Step) -> None:
        request, origin = self._session.request_within_memory(), self._session.origin()
        if request.smooth is None or origin is None:
            self._make_start(request, then)
        else:
            then(request, origin)

    def _make_start(self, request: Request, then: Step) -> None:
        def show(made: tuple[Array, Placement]) -> None:
            name = f"{request.data.name.removesuffix(' data')} smooth"
            if session.sources.smooth.layer == session.outputs.get("start"):
                session.sources.smooth.set_layer(None)
            source = image.metadata if image else {REFINED_FROM: request.data.name}
            layer = session.outputs.put("start", "image", *made, name, metadata=source)
            index = (slice(None) if axis in made[1].kept else 0 for axis in range(layer.ndim))
            smooth = take_snapshot(layer, Selection(tuple(index))).frozen()
            # The inputs may have changed while the job ran.
            if session.start.provenance() == provenance:
                session.use_start(layer, made[1].kept)
            self.start_made.emit(layer)
            then(request.with_smooth(smooth), image or Origin.of(smooth, layer))

        session = self._session
        provenance = session.start.provenance()
        image = session.origin() if request.settings.physics.data_on_grid else None
        self._worker.start("Making a smooth start", partial(jobs.start_steps, request), show)

    def _run(self, request: Request, origin: Origin) -> None:
        def show(run: Run) -> None:
            strokes.follow(run, stamp)
            results.show(Result.of_run(run, origin))
            self.announce()

        results, strokes = self._results, self._session.strokes
        job, stamp = strokes.job_for(request), strokes.stamp(request)
        live = results.progressed.emit
        if self._worker.start("Refining", job, show, preview=live, fit=results.fitted.emit):
            results.await_run(origin)

    def _check_model(self, request: Request, _: Origin) -> None:
        def show(check: ModelCheck) -> None:
            # A binned or turned scan no longer lies on its layer.
            alike = check.predicted.shape == request.data.shape
            plain = Placement.plain((1.0,) * check.predicted.ndim, labelled=False)
            self.checked.emit(check, request.data.placement if alike else plain)
            self._worker.say(check.summary)

        self._worker.start("Checking the model", partial(jobs.check_steps, request), show)

    def _compare(self, request: Request, origin: Origin) -> None:
        def show(comparison: Comparison) -> None:
            outcomes = comparison.outcomes
            fields = {
                title if outcome.accepted else f"REFUSED {title}": outcome.candidate
                for title, outcome in outcomes.items()
            }
            context = next(iter(outcomes.values())).report.context
            place = origin.measured_in(context.spacing, context.unit)
            self._results.show(Result(place, comparison.to_html(), fields))
            passed = sum(outcome.accepted for outcome in outcomes.values())
            self._worker.say(f"{passed} of {len(outcomes)} results were accepted.")

        modes = self._session.phases.choice.by_mode()
        self._worker.start("Comparing methods", partial(jobs.compare_steps, request, modes), show)

    def _show_frames(self, name: str, origin: Origin | None, done: series.Finished) -> None:
        if done.stack is None:
            self._worker.say(f"No frame gave a result. {done.rows[0].message}", "error")
            return
        stack = done.stack
        place = _place(name, origin, stack.spacing, stack.unit)
        place = replace(place, placement=stack.placement(place.placement))
        fields, folder = {"refined": stack.fields}, str(done.folder / done.rows[0].folder)
        self._results.show(Result(place, done.to_html(), fields, stack.labels, folder=folder))
        self._worker.say(done.summary, "good" if done.all_accepted else "bad")

    def _show_tiles(self, name: str, origin: Origin | None, tiled: TiledRun) -> None:
        report, place = tiled.report, _place(name, origin, tiled.spacing, tiled.unit)
        fields = {"refined" if report.accepted else "candidate": tiled.candidate}
        result = Result(place, report.to_html(), fields, tiled.labels, report.accepted, tiled=tiled)
        # A remedy would run the whole volume in memory, so the report's advice has to do.
        result = replace(result.judged(report, tiled.start_labels, tiled.misfit), remedy=None)
        self._results.show(result)
        self.announce()


def _place(
    name: str, origin: Origin | None, spacing: tuple[float, ...], unit: str | None
) -> Origin:
    if origin is None:
        return Origin(name, Placement.plain(spacing, unit), None, spacing, unit)
    return origin.measured_in(spacing, unit)
