"""The dock that previews polynomial perturbations of a layer."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QWidget
from superqt import QLabeledDoubleSlider, QLabeledSlider

from napari_edgerefine.arrays import Array, Region, field_shape
from napari_edgerefine.options import Hint
from napari_edgerefine.topology import Perturbation
from napari_edgerefine.widgets.common.controls import (
    Rows,
    button,
    column,
    narrow,
    page,
    row,
    text_label,
)
from napari_edgerefine.widgets.common.forms import OptionsForm
from napari_edgerefine.widgets.common.layer_picker import LayerPicker
from napari_edgerefine.widgets.common.worker_bar import WorkerBar
from napari_edgerefine.widgets.model.choices.forms import Form
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.outputs import (
    TRANSIENT,
    add_output,
    layer_kind,
    remove_layers,
)
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot
from napari_edgerefine.widgets.model.work.background import single_step
from napari_edgerefine.widgets.model.work.worker import Worker
from napari_edgerefine.widgets.topology import marks, previews
from napari_edgerefine.widgets.topology.controls import background_box, legend
from napari_edgerefine.widgets.topology.gallery import Gallery
from napari_edgerefine.widgets.topology.inputs import chosen_part, whole_numbers

_SLIDERS = ("order", "strength", "locality", "noise", "blobs")
_THRESHOLD = Hint("Where the map is cut into a mask.", minimum=0, maximum=1)
# A larger slice would stall the window, and is left to the background.
_LIVE_VOXELS = 2**20
_SETTLE_MS = 120
_BYTES_PER_VOXEL = 36
_DIMMING = {"name": "dimming", "colors": ["#5a2a8c", "black"]}


class PreviewDock(QWidget):
    """A control redraws the shown slice at once; the whole layer follows once it rests."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self._source: Snapshot | None = None
        self._clean: previews.Clean | None = None
        self._views: previews.Views | None = None
        self._stale = False
        self.layers: list[Any] = []
        self._retired: list[Any] = []
        self.worker = Worker()
        self.bar = WorkerBar(self.worker)
        self.source = LayerChoice(napari_viewer.layers)
        self.picker = LayerPicker(self.source, "The clean segmentation to perturb.")
        defaults, hints = Perturbation(), Perturbation.hints()
        self.form = Form(defaults, skip=_SLIDERS)
        self.sliders = {name: _slider(hints[name], getattr(defaults, name)) for name in _SLIDERS}
        self.sliders["threshold"] = _slider(_THRESHOLD, 0.5)
        self.gallery = Gallery()
        self.numbers = text_label()
        self.preview_button = button("Preview", "Show the perturbed layer.", self.update_preview)
        self.keep_button = button("Keep map", "Copy the perturbed map to a new layer.", self.keep)
        self.keep_button.setEnabled(False)
        self.background = background_box()
        self._rows = Rows({"Layer": self.picker, "Background": self.background})
        controls = page(
            self._rows,
            OptionsForm(self.form),
            Rows({name.capitalize(): slider for name, slider in self.sliders.items()}),
            self.gallery,
        )
        buttons = row(self.preview_button, self.keep_button)
        key = legend("gained", "lost")
        column(controls, row(self.numbers, key), buttons, self.bar, parent=self)
        self._settled = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settled.timeout.connect(self._follow)
        self._tidy = QTimer(self, singleShot=True)
        self._tidy.timeout.connect(self._remove_retired)
        self.setMinimumWidth(marks.DOCK_WIDTH)
        for slider in self.sliders.values():
            slider.valueChanged.connect(self.update_preview)
        self.form.changed.connect(self.update_preview)
        self.gallery.picked.connect(self._use_seed)
        self.source.changed.connect(self._forget)
        self.source.changed.connect(self._offer_background)
        self.background.valueChanged.connect(self._forget)
        napari_viewer.layers.events.removed.connect(self._removed)
        self._offer_background()
        self.worker.busy_changed.connect(self._hush)
        napari_viewer.dims.events.current_step.connect(self._slice_moved)
        self._show_gallery()

    @property
    def settings(self) -> Perturbation:
        return replace(self.form.value, **{name: self.sliders[name].value() for name in _SLIDERS})

    @property
    def up_to_date(self) -> bool:
        """Whether the whole layer, and not only the shown slice, matches the controls."""
        return self._views is not None and not self._stale

    def update_preview(self, *_: object) -> None:
        self._stale = True
        self.keep_button.setEnabled(False)
        self.numbers.setEnabled(False)
        with self.worker.reporting():
            if self._clean is None:
                self._show_gallery()
                self._load()
                return
            if self.worker.busy:
                self.worker.cancel()
            self._draw_slice()
            self._settled.start()

    def keep(self) -> None:
        if self._source is not None and self._views is not None:
            name, copy = f"{self._source.name} perturbed", self._views.perturbed.copy()
            placement = self._source.placement
            add_output(self._viewer, "image", copy, placement, name, contrast_limits=(0, 1))
            if self._views.ids is not None:
                add_output(
                    self._viewer, "labels", self._views.ids.copy(), placement, f"{name} labels"
                )
            self._forget()

    def _offer_background(self) -> None:
        self.background.setValue(0)
        self._rows.show_row(self.background, whole_numbers(self.source.layer))

    def _removed(self, event: Any) -> None:
        if event.value in self.layers:
            self._forget()

    def _load(self) -> None:
        source = chosen_part(self.source, "Open a Labels or Image layer first.", _BYTES_PER_VOXEL)
        field_shape(source.shape)
        labels = layer_kind(self.source.layer) == "labels"
        background = self.background.value() or None
        self._forget()
        self._source = source
        read = partial(
            single_step,
            "Reading",
            lambda: previews.read_clean(source.read(), background, labels=labels),
        )
        self.worker.start("Reading", read, partial(self._loaded, source), gives_way=True)

    def _loaded(self, source: Snapshot, clean: previews.Clean) -> None:
        self._remove_retired()
        self._clean, self._views = clean, previews.Views.blank(clean)
        field, perturbed, mask, ids = self._views
        kept = "#009e7350" if ids is None else "transparent"
        colours = {previews.KEPT: kept, previews.LOST: marks.REMOVED}
        colormap = marks.label_colours({**colours, previews.GAINED: marks.ADDED})

        def add(kind: str, array: Array, name: str, **style: Any) -> Any:
            style["metadata"] = {TRANSIENT: True}
            return add_output(self._viewer, kind, array, source.placement, name, **style)

        tint = {"colormap": dict(_DIMMING), "blending": "additive"}
        self.layers = [
            add("image", perturbed, "preview map", contrast_limits=(0, 1)),
            add("image", field, "preview field", contrast_limits=(0, 1), **tint),
            *([] if ids is None else [add("labels", ids, "preview labels")]),
            add("labels", mask, "preview mask", colormap=colormap, opacity=1.0),
        ]
        self.update_preview()

    def _forget(self, *_: object) -> None:
        self.worker.cancel()
        self._settled.stop()
        self._retired += self.layers
        self.layers = []
        self._source = self._clean = self._views = None
        self.numbers.clear()
        self.keep_button.setEnabled(False)
        # napari may be in the middle of removing the source.
        self._tidy.start()

    def _remove_retired(self) -> None:
        retired, self._retired = self._retired, []
        remove_layers(self._viewer, retired)

    def _shown_region(self) -> Region:
        """The part of the field on the screen: one slice, or in a 3-D view everything."""
        assert self._source is not None
        layer, dims = self.layers[0], self._viewer.dims
        position, region = layer.world_to_data(dims.point), []
        for axis, size in zip(self._source.placement.kept, self._source.shape, strict=True):
            index = min(max(round(position[axis]), 0), size - 1)
            shown = axis + dims.ndim - layer.ndim in dims.displayed
            region.append(slice(0, size) if shown else slice(index, index + 1))
        return tuple(region)

    def _draw_slice(self) -> None:
        if self._views is None or self._clean is None:
            return
        region, settings = self._shown_region(), self.settings
        if math.prod(cut.stop - cut.start for cut in region) <= _LIVE_VOXELS:
            threshold = self.sliders["threshold"].value()
            previews.draw(self._views, self._clean, settings, threshold, region)
            for layer in self.layers:
                layer.refresh(thumbnail=False, extent=False, highlight=False)

    def _hush(self, busy: bool) -> None:
        """A job that a newer setting cut short is no news."""
        if not busy and (self._settled.isActive() or self._source is None):
            self.worker.say("")

    def _slice_moved(self) -> None:
        if self._stale and self.layers:
            with self.worker.reporting():
                self._draw_slice()

    def _follow(self) -> None:
        if self._clean is None:
            return
        with self.worker.reporting():
            self._show_gallery()
            threshold = self.sliders["threshold"].value()
            job = partial(previews.whole_steps, self._clean, self.settings, threshold)
            self.worker.start("Perturbing", job, self._show_whole, gives_way=True)

    def _show_whole(self, whole: previews.Whole) -> None:
        assert self._source is not None
        self._views, self._stale = whole.views, False
        field, perturbed, mask, ids = whole.views
        arrays = (array for array in (perturbed, field, ids, mask) if array is not None)
        for layer, array in zip(self.layers, arrays, strict=True):
            layer.data = self._source.placement.expand(array)
        self.numbers.setText("\n".join(marks.betti_lines(whole.before, whole.after)))
        self.numbers.setEnabled(True)
        self.keep_button.setEnabled(True)

    def _show_gallery(self) -> None:
        shape: tuple[int, ...] = (64, 64)
        plane = [slice(0, size) for size in shape]
        if self._source is not None and self.layers:
            shape, plane = self._source.shape, list(self._shown_region())
            if sum(cut.stop - cut.start > 1 for cut in plane) == 3:
                plane[0] = slice(shape[0] // 2, shape[0] // 2 + 1)
        self.gallery.show_seeds(shape, self.settings, tuple(plane))

    def _use_seed(self, seed: int) -> None:
        self.form.fields["seed"].value = seed


def _slider(hint: Hint, value: float) -> Any:
    whole = isinstance(value, int)
    slider = (QLabeledSlider if whole else QLabeledDoubleSlider)(Qt.Orientation.Horizontal)
    slider.setRange(hint.minimum, hint.maximum)
    if not whole:
        slider.setSingleStep(0.01)
        slider.setPageStep(0.1)
    slider.setValue(value)
    slider.setToolTip(hint.help)
    return narrow(slider)
