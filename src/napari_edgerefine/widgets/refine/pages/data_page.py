"""The first tab: the data, their physics and the smooth start."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from napari_edgerefine.errors import InputError
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.widgets.common.controls import (
    Rows,
    button,
    column,
    folded,
    page,
    row,
    small_button,
)
from napari_edgerefine.widgets.common.layers import LayerPicker
from napari_edgerefine.widgets.common.worker import Worker
from napari_edgerefine.widgets.model.bundles import TAG, Bundle
from napari_edgerefine.widgets.model.layers.coordinates import drawn_support
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot, level_shapes
from napari_edgerefine.widgets.model.work.request import Request
from napari_edgerefine.widgets.refine.pages.attachments import ImageInput
from napari_edgerefine.widgets.refine.pages.physics_section import PhysicsSection
from napari_edgerefine.widgets.refine.pages.settings_rows import SettingsRows

NO_DATA = (
    "Pick the layer that holds your measurement, or drop a scan on the window. "
    "To try it first: File > Open Sample > EdgeRefine."
)


class DataPage(QWidget):
    changed = Signal()

    def __init__(self, viewer: Any, worker: Worker) -> None:
        super().__init__()
        self._viewer, self._worker = viewer, worker
        self.data = ImageInput(
            viewer, worker, "The measurement: a blurred image, projections…", shown=True
        )
        self.smooth = ImageInput(
            viewer,
            worker,
            "The soft reconstruction to sharpen.",
            empty="make one for me",
            shown=True,
        )
        self.truth = ImageInput(
            viewer, worker, "The true field, if known. It is only scored against."
        )
        self.mask = ImageInput(viewer, worker, "Not zero where the data were measured.")
        self.support = LayerPicker(
            viewer,
            "A Shapes or Labels layer that covers all of the object.",
            ("shapes", "labels"),
            empty="none",
        )
        self.physics = PhysicsSection(viewer, worker)
        self.geometry_rows = SettingsRows("spacing", "unit")
        self.model_rows = SettingsRows(
            "air_support", "start", "noise", "noise_model", "response", "bounds", "tv", "l1"
        )
        self.centre_button = button("Estimate centre", "Find the rotation axis from the data.")
        self.width_button = button("Fit width", "Fit the Gaussian's width to the data.")
        self.start_button = button("Make smooth start", "Reconstruct a smooth field from the data.")
        self.check_button = button(
            "Check model", "Show the data that the smooth field predicts, the residual and χ."
        )
        self.draw_button = small_button("Draw", "Draw the support as shapes.", self._draw_support)
        self._lay_out()
        self._made: tuple[Any, object] = (None, None)
        parts: list[Any] = [self.physics, self.geometry_rows, self.model_rows]
        for part in (*self._pickers().values(), *parts):
            part.changed.connect(self._retire_start)
            part.changed.connect(self.changed)
        for picker in (self.data, self.smooth, self.truth, self.mask):
            picker.changed.connect(lambda picker=picker: self._match_parts(picker))
        self.physics.changed.connect(self._adapt)
        self.data.changed.connect(self._adapt)
        self.smooth.changed.connect(self._adapt)
        self._adapt()

    def layers(self) -> list[Any]:
        """The layers in use as inputs."""
        pickers = (*self._pickers().values(), *self.physics.pickers().values())
        return [picker.layer for picker in pickers if picker.layer is not None]

    def field_picker(self) -> LayerPicker:
        """The picker of the layer that shows the field: without physics, the data are the field."""
        no_physics = self.physics.chooser.kind.key == "identity"
        return self.data if self.smooth.layer is None and no_physics else self.smooth

    def use_made_start(self, layer: Any, axes: tuple[int, ...]) -> None:
        """Pick a start made from the present data and physics, for as long as those hold."""
        self.smooth.set_layer(layer, axes)
        self._made = (layer, self._recipe())

    def values(self) -> dict[str, Any]:
        """This page's share of the settings."""
        rows = {**self.geometry_rows.values(), **self.model_rows.values()}
        return {"physics": self.physics.value, **rows}

    def request(self, settings: Settings, *, freeze: bool = True) -> Request:
        def take(picker: LayerPicker) -> Snapshot | None:
            return picker.snapshot() if freeze else picker.peek()

        alone = self.data.layer is None and settings.physics.key == "identity"
        data, smooth = take(self.smooth if alone else self.data), take(self.field_picker())
        if data is None:
            raise InputError(NO_DATA)
        grid = smooth or (data if settings.physics.data_on_grid else None)
        return Request(
            settings,
            data,
            smooth,
            truth=take(self.truth),
            mask=take(self.mask),
            support=None if self.support.layer is None else drawn_support(self.support.layer),
            attachments=self.physics.attachments(grid, settings.spacing),
            origin=self._origin(),
        )

    def set_settings(self, settings: Settings) -> None:
        self.physics.chooser.set_value(settings.physics)
        self.geometry_rows.set_settings(settings)
        self.model_rows.set_settings(settings)

    def fill(self, bundle: Bundle, layers: Mapping[str, Any]) -> None:
        """Pick a bundle's layers, by their roles."""
        for role, picker in self._pickers().items():
            picker.set_layer(layers.get(role))
        for key in self.physics.inputs:
            values = bundle.inputs.attachments.get(key)
            self.physics.attach(key, layers.get(f"attachment:{key}"), values)

    def _recipe(self) -> object:
        with suppress(InputError):
            attached = [picker.layer for picker in self.physics.pickers().values()]
            return self.data.layer, self.data.selection, attached, self.values()
        return None

    def _retire_start(self) -> None:
        layer, recipe = self._made
        if layer is not None and self.data.layer is not None and recipe != self._recipe():
            self._made = (None, None)
            if self.smooth.layer == layer:
                self.smooth.set_layer(None)

    def _pickers(self) -> dict[str, LayerPicker]:
        return {
            role: getattr(self, role) for role in ("data", "smooth", "truth", "mask", "support")
        }

    def _lay_out(self) -> None:
        optional = Rows(
            {
                "Support": row(self.support, self.draw_button),
                "Data mask": self.mask,
                "Truth": self.truth,
            }
        )
        content = page(
            Rows({"Data": self.data}),
            self.geometry_rows,
            self.physics,
            row(self.centre_button, self.width_button),
            Rows({"Smooth start": self.smooth}),
            row(self.start_button, self.check_button),
            folded("Support, truth and noise", optional, self.model_rows),
        )
        column(content, parent=self)

    def _origin(self) -> Inputs | None:
        tag = self.data.layer.metadata.get(TAG) if self.data.layer is not None else None
        if tag is None or tag.role != "data":
            return None
        inputs: Inputs = tag.bundle.laid_out()
        return inputs if inputs.data.shape == level_shapes(self.data.layer)[0] else None

    def _match_parts(self, edited: LayerPicker) -> None:
        """Layers of the data's shape are cut like the data."""
        for picker in (self.smooth, self.truth, self.mask):
            if edited is self.data or (edited is picker and picker.untouched):
                picker.follow(self.data)

    def _adapt(self) -> None:
        """Offer only what the chosen physics can use."""
        content = self.physics.content
        for picker in (self.data, self.mask):
            picker.set_content(content)
        fields = self.model_rows.fields
        self.model_rows.show_row(fields["air_support"].native, content == "projections")
        self.centre_button.setVisible("centre" in self.physics.chooser.form.fields)
        with suppress(InputError):
            physics = self.physics.value
            self.width_button.setVisible(getattr(physics, "psf", None) == "gaussian")
            self.geometry_rows.show_defaults(self._grid())

    def _grid(self) -> Snapshot | None:
        return self.smooth.peek() or (self.data.peek() if self.physics.content == "field" else None)

    def _draw_support(self) -> None:
        with self._worker.reporting():
            grid = self._grid()
            if grid is None:
                raise InputError("Make or pick a smooth start first, to draw the support on.")
            style = {"face_color": "transparent", "edge_color": "#56b4e9"}
            keywords = {"ndim": len(grid.placement.steps), **grid.placement.keywords, **style}
            layer = self._viewer.add_shapes(name="support", **keywords)
            layer.mode = "add_ellipse"
            self._viewer.canvas.grid.enabled = False
            self.support.set_layer(layer)
            self._worker.say("Draw one or more shapes around the object.")
