"""The whole state of the repair dock."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_edgerefine.errors import InputError
from napari_edgerefine.numerals import number
from napari_edgerefine.progress import Job
from napari_edgerefine.repairing import evidence_of, phases_of
from napari_edgerefine.topology import Model, Proposal, propose_steps
from napari_edgerefine.topology.labels import Labels
from napari_edgerefine.topology.segmentations import MOST_CLASSES
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.outputs import Outputs, layer_kind, looks_drawn
from napari_edgerefine.widgets.model.layers.selection import Selection, level_shapes
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot, take_snapshot
from napari_edgerefine.widgets.model.results import Result
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.model.work.background import single_step
from napari_edgerefine.widgets.model.work.worker import Worker
from napari_edgerefine.widgets.topology.class_axes import behind_a_class_axis, probed_softmax_axis
from napari_edgerefine.widgets.topology.inputs import affordable, chosen_part, is_map, whole_numbers
from napari_edgerefine.widgets.topology.marks import betti_lines
from napari_edgerefine.widgets.topology.review import Review, Subject
from napari_edgerefine.widgets.topology.review_layers import ReviewLayers

_BYTES_PER_VOXEL = 90
# The Betti numbers of a larger field are counted in the background.
_LIVE_VOXELS = 2**21


class RepairSession:
    """`viewer` is a napari viewer, or its model without a window."""

    #: The map, and with it the axes that could hold classes, is another.
    source_changed = Signal()
    #: A review has begun or ended.
    review_changed = Signal()
    numbers_changed = Signal()

    def __init__(self, viewer: Any) -> None:
        self.viewer, self.worker = viewer, Worker()
        self.source = LayerChoice(viewer.layers)
        self.image = LayerChoice(viewer.layers, ("image",), optional=True)
        self.class_axis: int | None = None
        self.background = 0
        self.model: Model | None = None
        self.keep_clean = True
        self.review: Review | None = None
        self.layers: ReviewLayers | None = None
        self.numbers: list[str] = []
        self._followed: object = None
        self.source.changed.connect(self._follow_source)
        self.image.changed.connect(self._match_parts)
        viewer.layers.events.removed.connect(self._removed)
        viewer.layers.events.inserted.connect(self._inserted)
        self._preselect()
        self._follow_source()

    def class_axes(self) -> dict[int, str]:
        """The axes that could hold one map per class, with their titles."""
        layer = self.source.layer
        if layer is None or layer.ndim < 3 or layer_kind(layer) == "labels":
            return {}
        sizes = enumerate(self.source.shapes[0])
        short = ((axis, size) for axis, size in sizes if 1 < size <= MOST_CLASSES)
        return {axis: f"{size} along axis {layer.axis_labels[axis]}" for axis, size in short}

    @property
    def may_be_labels(self) -> bool:
        return whole_numbers(self.source.layer)

    def repair(self) -> None:
        with self.worker.reporting():
            axis, layer = self.class_axis, self.source.layer
            part = chosen_part(self.source, "Open a probability map first.", _BYTES_PER_VOXEL, axis)
            image = None if self.image.layer is None else affordable(self._picture(), 16)
            background = (self.background if self.may_be_labels else 0) or None
            is_labels, options = layer_kind(layer) == "labels", self._options()
            options["class_axis"] = None if axis is None else part.placement.kept.index(axis)

            def job() -> Job[Proposal]:
                values, picture = part.read(), None if image is None else image.read()
                chosen = Labels.read(values, background).background if is_labels else background
                return propose_steps(
                    values, image=picture, spacing=part.spacing, background=chosen, **options
                )

            self._start(
                job, Subject(part.name, part.placement, layer, part.unit, metadata=part.marks)
            )

    def repair_refinement(self, result: Result | None) -> None:
        """Repair the phases of a refinement, with its data as the evidence."""
        with self.worker.reporting():
            if result is None or (run := result.run) is None:
                raise InputError("There is no refinement yet. Run one in Refine edges first.")
            phases, options, place = phases_of(run), self._options(), result.origin.placement
            if phases.ndim > run.smooth.ndim:
                options["class_axis"], place = 0, behind_a_class_axis(place)
            subject = Subject(
                result.origin.name, place, result.origin.layer, run.unit, True, result.origin.marks
            )
            self._start(lambda: propose_steps(phases, **evidence_of(run), **options), subject)

    def hand_to(self, main: Session) -> None:
        """Make the repaired mask the refinement's labels, on the image that was segmented."""
        (review, mask), sources = self._reviewed(), main.sources
        assert self.layers is not None
        if not review.subject.refined and self.image.layer is not None:
            sources.data.set_layer(self.image.layer)
            sources.data.follow(self.image)
        if sources.data.layer in (None, *self.layers.outputs.layers()) or (
            not review.subject.refined and sources.data.layer == review.subject.layer
        ):
            raise InputError("Labels are refined against an image. Pick it under Image first.")
        sources.labels.set_layer(mask)
        given = review.proposal.given.labels
        main.general.fields["background"].value = (given and given.background) or None

    def save(self, path: Path) -> None:
        """Write the mask as it is now over `path`, and the changes beside it under a free name."""
        from napari_edgerefine.files.atomic import free_name, write_text
        from napari_edgerefine.files.exports.change_table import change_table
        from napari_edgerefine.files.images import write_image

        def write() -> None:
            placed: dict[str, Any] = {"affine": mask.affine(), "space": mask.space}
            if len(mask.shape) > len(review.field.kept):
                placed = {}  # The classes are no axis in space.
            elif mask.calibrated:
                placed |= {"spacing": mask.spacing, "unit": mask.unit}
            write_image(named, mask.read(), **placed, overwrite=named == path)
            write_text(table, changes)

        with self.worker.reporting():
            review, layer = self._reviewed()
            kept = (
                slice(None) if a in review.mask_placement.kept else 0 for a in range(layer.ndim)
            )
            mask = take_snapshot(layer, Selection(tuple(kept))).frozen()
            named = path if path.suffix else path.with_suffix(".tif")
            table = free_name(
                named.with_name(f"{named.name.partition('.')[0]}-changes.csv"), ".new"
            )
            changes, said = (
                change_table(review.proposal, review.accepted),
                f"{named} and {table.name}",
            )
            job = partial(single_step, "saving", write)
            self.worker.start("Saving", job, lambda _: self.worker.say(f"Saved {said}"))

    def close(self) -> None:
        self.viewer.layers.events.removed.disconnect(self._removed)
        self.viewer.layers.events.inserted.disconnect(self._inserted)
        for signal in (self.source_changed, self.review_changed, self.numbers_changed):
            signal.disconnect()

    def _reviewed(self) -> tuple[Review, Any]:
        """The review and the layer of its mask."""
        review, layers = self.review, self.layers
        if review is None or layers is None or layers.mask not in self.viewer.layers:
            raise InputError("The repaired mask has been deleted. Repair again.")
        return review, layers.mask

    def _preselect(self) -> None:
        """The selected image or else the newest, but a probability map of its shape before it."""
        layers = self.viewer.layers
        ranked = (*layers.selection, *reversed(list(layers)))
        images = [layer for layer in ranked if layer in self.image.options()]
        maps = [one for one in images if is_map(one) and one.data.shape == images[0].data.shape]
        if images:
            self.source.set_layer((maps or images)[0])
            self._pair()

    def _inserted(self, event: Any) -> None:
        """A map that is opened is the next to repair."""
        layer = event.value
        if layer.source.path and layer in self.image.options() and not self.worker.blocked:
            if is_map(layer):
                self.source.set_layer(layer)
                self.image.set_layer(None)
            self._pair()

    def _pair(self) -> None:
        """Pick the map's image, if just one that was opened from a file could be it."""
        if self.image.layer is None and self.source.layer is not None:
            shape, others = self.source.shapes[0], self.image.options()[1:]
            alike = [one for one in others if level_shapes(one)[0] == shape and one.source.path]
            pictures = [one for one in alike if not (is_map(one) or looks_drawn(one))]
            if len(pictures) == 1 and pictures[0] != self.source.layer:
                self.image.set_layer(pictures[0])

    def _options(self) -> dict[str, Any]:
        return {"model": self.model, "keep_clean": self.keep_clean}

    def _picture(self) -> Snapshot:
        if self.image.layer == self.source.layer:
            raise InputError("The image is the map itself. Pick the image that was segmented.")
        picture = self.image.peek()
        assert picture is not None
        return picture

    def _start(self, job: Callable[[], Job[Proposal]], subject: Subject) -> None:
        self.worker.start("Repairing", job, partial(self._begin, subject))

    def _begin(self, subject: Subject, proposal: Proposal) -> None:
        previous, self.review, self.layers = self.layers, None, None
        if previous is not None:
            previous.compare(before=False, image=None)
            previous.retire()
        review = Review(proposal, subject)
        inputs = Outputs(self.viewer, lambda: [self.source.layer, self.image.layer])
        self.review, self.layers = review, ReviewLayers(review, inputs)
        review.changed.connect(self._count)
        self.review_changed.emit()
        self._count()

    def _count(self) -> None:
        if (review := self.review) is None:
            return
        count = partial(review.proposal.betti, review.accepted)
        if review.proposal.base.size <= _LIVE_VOXELS:
            self._counted(review, count())
        else:
            self._set_numbers([])
            job = partial(single_step, "Counting objects and holes", count)
            self.worker.start("Counting", job, partial(self._counted, review), gives_way=True)

    def _counted(self, review: Review, numbers: dict[int | None, Any]) -> None:
        if review is self.review:
            lines = []
            for label, pair in numbers.items():
                lines += [f"Class {label}"] * (label is not None) + betti_lines(*pair)
            if width := review.proposal.width:
                lines.append(
                    f"Width of thin parts: {number(width, 3)} {review.subject.unit or ''}".strip()
                )
            self._set_numbers(lines)
            self.worker.say(review.summary(), "good" if review.accepted.any() else "plain")

    def _set_numbers(self, lines: list[str]) -> None:
        self.numbers = lines
        self.numbers_changed.emit()

    def _removed(self, event: Any) -> None:
        review, layers = self.review, self.layers
        if review and layers and event.value in (review.subject.layer, layers.result):
            self.review = None
            self._set_numbers([])
            self.review_changed.emit()
            if not self.worker.busy:
                self.worker.say("")

    def _follow_source(self) -> None:
        layer = self.source.layer
        if (layer, self.source.shapes) != self._followed:
            self._followed, self.background = (layer, self.source.shapes), 0
            found = probed_softmax_axis(layer) if self.class_axes() else None
            self.class_axis = found if found in self.class_axes() else None
            self.source_changed.emit()
        self._match_parts()

    def _match_parts(self) -> None:
        self.image.follow(self.source)
