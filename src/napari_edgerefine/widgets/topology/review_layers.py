"""The layers that show a repair under review, and follow it."""

from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.topology.changes import Mark
from napari_edgerefine.topology.segmentations import Form
from napari_edgerefine.widgets.model.layers.coordinates import look_at
from napari_edgerefine.widgets.model.layers.outputs import TRANSIENT, Outputs, short_name
from napari_edgerefine.widgets.topology import marks
from napari_edgerefine.widgets.topology.review import Review

_MARK_COLOURS = {
    Mark.JOIN.value: marks.ADDED,
    Mark.REMOVAL.value: marks.REMOVED,
    Mark.GROWN.value: f"{marks.ADDED}40",
    Mark.TRIMMED.value: f"{marks.REMOVED}40",
}
_NOT_MADE = "#b0b0b090"
_RING = 13


class ReviewLayers:
    """`outputs` holds "labels", "changes", "rings", and unless labels were given, "map"."""

    def __init__(self, review: Review, outputs: Outputs) -> None:
        self._review, self.outputs, self._viewer = review, outputs, outputs.viewer
        self._before = review.proposal.given.maps > 0.5
        self._show()
        if review.proposal.changes:
            self._add_rings()
        self._shown = [layer for layer in outputs.layers() if layer.visible]
        review.changed.connect(self._show)
        review.visited.connect(self._visit)

    def compare(self, *, before: bool, image: Any) -> None:
        """With `before` the repair is hidden. With an `image`, the maps that would cover it are."""
        subject = self._review.subject
        marks = [self.outputs.get(key) for key in ("changes", "rings")]
        for layer in self._shown:
            layer.visible = not before and (image is None or layer in marks)
        if image is not None:
            image.visible = True
        if not subject.refined:
            subject.layer.visible = image is None

    def retire(self) -> None:
        """The results stay; the marks would be taken for those of the next repair."""
        self.outputs.drop("changes", "rings")

    def _show(self) -> None:
        review, given, put = self._review, self._review.proposal.given, self.outputs.put
        maps, name, whole = (
            review.proposal.maps(review.accepted),
            review.subject.name,
            review.subject.placement,
        )
        if given.form is not Form.LABELS:
            title = short_name("probability" if review.has_ids else "repaired", name)
            look = {
                "contrast_limits": (0, 1),
                "visible": not review.has_ids,
                "metadata": dict(review.subject.metadata),
            }
            put("map", "image", given.probabilities(maps), whole, title, **look)
        title = short_name("repaired" if review.has_ids else "mask", name)
        look = {"visible": review.has_ids, "metadata": dict(review.subject.metadata)}
        #: These stay the layers under review if the user paints on them or renames them.
        self.mask = put(
            "labels", "labels", given.label_image(maps), review.mask_placement, title, **look
        )
        self.result = self.mask if review.has_ids else self.outputs.get("map")
        changes = self._moved_edges(maps)
        for change, made in zip(review.proposal.changes, review.accepted, strict=True):
            if made:
                changes.flat[change.voxels] = Mark.JOIN if change.kind.adds else Mark.REMOVAL
        look = {"colormap": marks.label_colours(_MARK_COLOURS), "opacity": 1.0}
        aid = {"metadata": {TRANSIENT: True}}
        put("changes", "labels", changes, review.field, short_name("changes", name), **look, **aid)
        if (rings := self.outputs.get("rings")) is not None and len(rings.data) == len(
            review.accepted
        ):
            rings.border_color = self._ring_colours()

    def _moved_edges(self, maps: Array) -> Array:
        after, marked = maps > 0.5, np.zeros(maps.shape[1:], np.uint8)
        marked[(self._before & ~after).any(axis=0)] = Mark.TRIMMED
        marked[(after & ~self._before).any(axis=0)] = Mark.GROWN
        return marked

    def _add_rings(self) -> None:
        changes, place = self._review.proposal.changes, self._review.field
        rings = self._viewer.add_points(
            place.expand_points(np.array([change.position for change in changes])),
            name=short_name("rings", self._review.subject.name),
            features={
                "change": [change.kind.value for change in changes],
                "confidence": [change.confidence for change in changes],
            },
            size=_RING,
            face_color="transparent",
            border_color=self._ring_colours(),
            border_width=0.06,
            metadata={TRANSIENT: True},
            **place.keywords,
        )
        self.outputs.adopt("rings", rings)

    def _ring_colours(self) -> list[str]:
        pairs = zip(self._review.proposal.changes, self._review.accepted, strict=True)
        return [marks.colour(change) if made else _NOT_MADE for change, made in pairs]

    def _visit(self, number: int) -> None:
        position = np.array(self._review.proposal.changes[number].position)
        look_at(self._viewer, position, self._review.field, _RING)
        if (rings := self.outputs.get("rings")) is not None and number < len(rings.data):
            rings.selected_data = {number}
