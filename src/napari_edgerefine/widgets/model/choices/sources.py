"""The layers and tables that a run reads."""

from typing import Any

import numpy as np
from psygnal import Signal

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.physics import Attachment
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.widgets.model.bundles import TAG
from napari_edgerefine.widgets.model.choices.forms import Kinds
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.coordinates import Frame, drawn_support
from napari_edgerefine.widgets.model.layers.outputs import layer_kind
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot
from napari_edgerefine.widgets.model.work.request import Request

NO_DATA = (
    "Open an image or a scan, or pick the layer that holds your measurement. "
    "To try it first: File > Open Sample > EdgeRefine."
)
_LAYER_KINDS = {"image": ("image", "labels"), "points": ("points",), "values": ()}


class AttachmentChoice:
    """An array that a physics takes. A layer goes before a table's `values`."""

    changed = Signal()

    def __init__(self, layers: Any, attachment: Attachment) -> None:
        self.attachment = attachment
        self.choice = LayerChoice(layers, _LAYER_KINDS[attachment.kind], optional=True)
        self.values: Array | None = None
        self.version = 0
        self.choice.changed.connect(self._announce)

    def set(self, layer: Any = None, values: Array | None = None) -> None:
        self.values = values if layer is None else None
        self.choice.set_layer(layer)
        self._announce()

    @property
    def empty(self) -> bool:
        return self.values is None and self.choice.layer is None

    def taken(
        self, grid: Snapshot | None, spacing: tuple[float, ...] | None
    ) -> Snapshot | Array | None:
        """Positions are physical, with the centre of the field's first voxel at zero."""
        layer = self.choice.layer
        if layer is None:
            return self.values
        if self.attachment.kind == "image":
            return self.choice.snapshot()
        if grid is None:
            return np.array([layer.data_to_world(point) for point in layer.data])
        positions: Array = Frame.of(layer).to_field(layer.data, grid.placement)
        # Rounding undoes the error of the way there and back, which could leave a boundary.
        return positions.round(10) * (spacing or grid.spacing)

    def _announce(self) -> None:
        self.version += 1
        self.changed.emit()


class Sources:
    changed = Signal()

    def __init__(self, layers: Any, physics: Kinds) -> None:
        self._layers, self._physics = layers, physics
        self.data, self.smooth, self.truth, self.mask, self.labels = (
            LayerChoice(layers, optional=True) for _ in range(5)
        )
        self.support, self.region = (
            LayerChoice(layers, ("shapes", "labels"), optional=True) for _ in range(2)
        )
        self._attached: dict[tuple[str, str], AttachmentChoice] = {}
        self._followed = self.data.part
        for choice in self.by_role().values():
            choice.changed.connect(self._edited)
        physics.kind_changed.connect(self._adapt)
        self._adapt()

    def by_role(self) -> dict[str, LayerChoice]:
        roles = ("data", "smooth", "truth", "mask", "support", "labels", "region")
        return {role: getattr(self, role) for role in roles}

    @property
    def attached(self) -> dict[str, AttachmentChoice]:
        """The arrays that the chosen kind of physics can take."""
        kind = self._physics.kind
        for attachment in kind.attachments:
            if (kind.key, attachment.key) not in self._attached:
                entry = AttachmentChoice(self._layers, attachment)
                entry.changed.connect(self._edited)
                self._attached[kind.key, attachment.key] = entry
        return {entry.key: self._attached[kind.key, entry.key] for entry in kind.attachments}

    @property
    def in_use(self) -> dict[str, AttachmentChoice]:
        unused = self._physics.form.unused
        return {key: one for key, one in self.attached.items() if f"attachment:{key}" not in unused}

    @property
    def image(self) -> LayerChoice:
        """What results are drawn on: the data where they are an image, else the smooth start."""
        return self.data if self._physics.kind.data_on_grid else self.smooth

    @property
    def field(self) -> LayerChoice:
        """The values that thresholds apply to."""
        return self.image if self.smooth.layer is None else self.smooth

    def layers(self) -> list[Any]:
        choices = (*self.by_role().values(), *(one.choice for one in self.attached.values()))
        return [choice.layer for choice in choices if choice.layer is not None]

    def clear(self) -> None:
        """Forget everything but the data."""
        for choice in self.by_role().values():
            if choice is not self.data:
                choice.set_layer(None)
        for entry in self._attached.values():
            entry.set()

    def request(self, settings: Settings, *, freeze: bool = True) -> Request:
        def take(choice: LayerChoice) -> Snapshot | None:
            return choice.snapshot() if freeze else choice.peek()

        data, grid = take(self.data), self.image.peek()
        if data is None:
            raise InputError(NO_DATA)
        taken = {key: one.taken(grid, settings.spacing) for key, one in self.in_use.items()}
        return Request(
            settings,
            data,
            take(self.smooth),
            truth=take(self.truth),
            mask=take(self.mask),
            support=None if self.support.layer is None else drawn_support(self.support.layer),
            labels=take(self.labels),
            region=None if (drawn := self.region.layer) is None else drawn_support(drawn, "region"),
            attachments={key: entry for key, entry in taken.items() if entry is not None},
            origin=self._origin(),
        )

    def _origin(self) -> Inputs | None:
        tag = self.data.layer.metadata.get(TAG)
        if tag is None or tag.role != "data":
            return None
        inputs: Inputs = tag.bundle.laid_out()
        return inputs if inputs.data.shape == self.data.shapes[0] else None

    def _adapt(self) -> None:
        kind = self._physics.kind
        for choice in (self.data, self.mask):
            choice.set_content("field" if kind.data_on_grid else kind.data_kind)

    def _edited(self) -> None:
        with self.changed.blocked():
            if (layer := self.smooth.layer) is not None and layer_kind(layer) == "labels":
                # Ids are no grey values.
                self.smooth.set_layer(None)
                self.labels.set_layer(layer)
            self._match_parts()
        self.changed.emit()

    def _match_parts(self) -> None:
        """Layers of the data's shape are cut like the data, until the user cuts them otherwise."""
        moved, self._followed = self.data.part != self._followed, self.data.part
        for choice in (self.smooth, self.truth, self.mask, self.labels):
            if moved or choice.untouched:
                choice.follow(self.data)
