"""The whole state of the main dock: an editor of `Settings` and `Inputs`, and the last result."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from psygnal import Signal

from napari_edgerefine.errors import InputError
from napari_edgerefine.memory import require_memory
from napari_edgerefine.operators import registry
from napari_edgerefine.operators.blur.form import BlurPhysics
from napari_edgerefine.refinement.methods.registry import METHODS
from napari_edgerefine.refinement.phases.choice import Phases
from napari_edgerefine.settings import Settings
from napari_edgerefine.widgets.model.bundles import TAG, Bundle
from napari_edgerefine.widgets.model.choices.forms import Form, Kinds
from napari_edgerefine.widgets.model.choices.general import general_fields
from napari_edgerefine.widgets.model.choices.phases import PhaseEditor
from napari_edgerefine.widgets.model.choices.sources import Sources
from napari_edgerefine.widgets.model.choices.start import SuppliedStart
from napari_edgerefine.widgets.model.choices.widths import Widths
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.outputs import (
    REFINED_FROM,
    LayerData,
    Outputs,
    add_layers,
    add_output,
    layer_kind,
    looks_drawn,
)
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.measuring import Measuring
from napari_edgerefine.widgets.model.opening import as_labels_on
from napari_edgerefine.widgets.model.results import Origin, Result, Results
from napari_edgerefine.widgets.model.strokes import Strokes
from napari_edgerefine.widgets.model.work.request import Request
from napari_edgerefine.widgets.model.work.worker import Worker

if TYPE_CHECKING:
    from napari_edgerefine.files.saved.settings_files import Recipe

#: What a new image starts from. Widths are in voxels here.
DEFAULTS = Settings(physics=BlurPhysics(), levels=BlurPhysics().preset().levels)


class Session:
    """`viewer` is a napari viewer, or its model without a window."""

    #: An input or a setting has changed, and all that depends on it has followed.
    changed = Signal()
    #: Another layer has become the data. napari may still be busy inserting it.
    data_replaced = Signal()
    #: A run was refused for want of memory.
    too_large = Signal()

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self.physics = Kinds(registry.available, DEFAULTS.physics)
        self.method = Kinds(METHODS.copy, DEFAULTS.method, ("fixed_phases", "free_phases"))
        self.acceptance = Form(DEFAULTS.acceptance)
        self.general = general_fields(DEFAULTS)
        self.phases = PhaseEditor(DEFAULTS.phases)
        self.sources = Sources(viewer.layers, self.physics)
        self.start = SuppliedStart(self.physics, self.general, self.sources)
        self.outputs = Outputs(viewer, self.sources.layers)
        self.results = Results()
        self.measuring = Measuring(self.results)
        self.strokes = Strokes(self.sources, self.results, self.measuring)
        self.worker = Worker()
        #: The sample, scan or saved run that the settings came with.
        self.bundle: Bundle | None = None
        #: While false, layers that arrive are left alone.
        self.attentive = True
        self._base = DEFAULTS
        self._widths = Widths(self.physics, self.general, self.sources)
        self._seen: WeakSet[Bundle] = WeakSet()
        self._data: Any = None
        self._shapes: object = None
        self._editing = False
        for part in (self.physics, self.general, self.sources):
            part.changed.connect(self._edited)
        self.physics.kind_changed.connect(self._suggest_phases)
        self.phases.renamed.connect(self._rename_result)
        self.worker.abandoned.connect(self.results.abandon_run)
        viewer.layers.events.inserted.connect(self._inserted)
        self._edited()
        self.catch_up()

    def settings(self) -> Settings:
        """All choices as entered; raises `InputError` where one cannot be used."""
        forms = {name: getattr(self, name).value for name in ("physics", "method", "acceptance")}
        general = self.general.values() | self._widths.typed() | {"names": self.phases.names}
        return self._base.replace(**forms, **general).with_phases(self.phases.choice)

    def set_settings(self, settings: Settings) -> None:
        with self._edit():
            self._base = settings
            self.physics.set_value(settings.physics)
            self.method.set_value(settings.method)
            self.acceptance.set_value(settings.acceptance)
            self.general.set_value(settings)
            self.phases.names = settings.names
            self.phases.set(settings.phases)
            self._widths.take_as_given()

    def apply(self, recipe: Recipe) -> None:
        """Take saved settings with their attachments. A calibrated image keeps its voxel size."""
        image = self._widths.image()
        calibrated = image is not None and image.calibrated
        recipe = (
            recipe.on(image.spacing, image.unit) if image and calibrated else recipe.on(None, None)
        )
        settings = recipe.settings
        own_unit = image.unit if image and calibrated else settings.unit
        with self._edit():
            self.set_settings(settings)
            for key, entry in self.sources.attached.items():
                values, layer = recipe.attachments.get(key), None
                if values is not None and entry.attachment.kind == "image":
                    spacing = recipe.spacings_in(own_unit).get(key)
                    unit = None if spacing is None else own_unit
                    place = Placement.plain(spacing or (1.0,) * values.ndim, unit)
                    name = entry.attachment.label
                    layer = add_output(self.viewer, "image", values, place, name, visible=False)
                entry.set(layer, values)

    def peek(self) -> Request:
        """A request that shares the layers' data. It is cheap, and not for a job."""
        return self.sources.request(self.settings(), freeze=False)

    def request(self) -> Request:
        """The settings and a snapshot of the layers, for a job."""
        self.start.retire_if_stale(read_data=True)
        return self.sources.request(self.settings())

    def request_within_memory(self) -> Request:
        needed = self.peek().needed_bytes()
        try:
            require_memory(needed)
        except InputError:
            self.too_large.emit()
            raise
        return self.request()

    def origin(self) -> Origin | None:
        """Where a result would be drawn now."""
        image = self.sources.image.peek()
        return None if image is None else Origin.of(image, self.sources.image.layer)

    def use_start(self, layer: Any, axes: tuple[int, ...]) -> None:
        """Pick a start that was made from the present data and physics."""
        with self._edit():
            self.sources.smooth.set_layer(layer, axes)
            self.start.watch(layer, made_here=True)

    def catch_up(self) -> None:
        """Take the newest bundle that arrived unseen, or else, for want of data, an image."""
        layers = self.viewer.layers
        tags = [layer.metadata.get(TAG) for layer in layers]
        fresh = [tag.bundle for tag in tags if tag and tag.bundle not in self._seen]
        self._seen.update(fresh)
        if fresh:
            with self._edit():
                self._fill(fresh[-1])
        elif self.sources.data.layer is None:
            for layer in (*layers.selection, *reversed(list(layers))):
                if layer_kind(layer) == "image" and TAG not in layer.metadata:
                    self.sources.data.offer(layer)
                    break

    def present(self) -> None:
        """Show the result that came with the bundle, in place of the last one."""
        run, origin = self.bundle and self.bundle.run, self.origin()
        if run and origin:
            self.strokes.follow(run, self.strokes.stamp(self.peek()))
        self.results.show(Result.of_run(run, origin) if run and origin else None)

    def add_inputs(self, layers: list[LayerData], choice: LayerChoice) -> None:
        """Add a file's layers, and pick its image. A bundle fills in everything instead."""
        if choice is self.sources.labels:
            layers = as_labels_on(layers, self.sources.image.layer)
        with self._edit():
            last = add_layers(self.viewer, layers)[-1]
            if TAG in last.metadata:
                self.catch_up()
            elif REFINED_FROM not in last.metadata:
                last.visible = choice in (self.sources.data, self.sources.smooth)
                offer = self._take_file if choice is self.sources.data else choice.offer
                offer(last)

    def reset(self) -> None:
        """Forget all that was entered, but for what came with the data."""
        with self._edit():
            if self.bundle is None:
                self._reset(DEFAULTS)
            else:
                self._fill(self.bundle)

    @property
    def has_result(self) -> bool:
        """Whether the last result is of the present data."""
        result, sources = self.results.last, self.sources
        layer = None if result is None else result.origin.layer
        return layer is not None and layer in (sources.data.layer, sources.smooth.layer)

    def close(self) -> None:
        self.viewer.layers.events.inserted.disconnect(self._inserted)
        self.changed.disconnect()
        self.data_replaced.disconnect()

    @contextmanager
    def _edit(self) -> Iterator[None]:
        """Group changes, so that nothing follows from a state that is half made."""
        nested, self._editing = self._editing, True
        try:
            yield
            if nested:
                return
            replaced = self._follow_data()
            self._widths.follow()
            self.start.retire_if_stale()
        finally:
            self._editing = nested
        if replaced:
            self.data_replaced.emit()
        self.changed.emit()

    def _edited(self) -> None:
        with self._edit():
            pass

    def _follow_data(self) -> bool:
        """A bundle's data bring the rest of it along; other data send it away."""
        layer = self.sources.data.layer
        if layer is None or layer == self._data:
            return False
        tag = layer.metadata.get(TAG)
        if tag and tag.role == "data":
            if tag.bundle is not self.bundle:
                self._fill(tag.bundle)
        elif self.bundle is not None:
            self._reset(DEFAULTS)
            self._widths.take_as_voxels()
        elif self._data is not None:
            # Labels are those of one image.
            self.sources.labels.set_layer(None)
            self._widths.change_image(same_shape=self.sources.data.shapes == self._shapes)
        self._data, self._shapes = layer, self.sources.data.shapes
        return True

    def _reset(self, settings: Settings) -> None:
        self.bundle = None
        self.sources.clear()
        self.physics.reset(settings.physics)
        self._widths.take_as_voxels()
        self.set_settings(settings)

    def _fill(self, bundle: Bundle) -> None:
        tagged = [(layer.metadata.get(TAG), layer) for layer in self.viewer.layers]
        roles = {tag.role: layer for tag, layer in tagged if tag and tag.bundle is bundle}
        self._reset(bundle.settings)
        self.bundle = bundle
        for role, choice in self.sources.by_role().items():
            choice.set_layer(roles.get(role))
        for key, entry in self.sources.attached.items():
            entry.set(roles.get(f"attachment:{key}"), bundle.inputs.attachments.get(key))
        self._widths.take_as_given()
        if "smooth" in roles:
            self.start.watch(roles["smooth"], made_here=False)

    def _inserted(self, event: Any) -> None:
        layer, tag = event.value, event.value.metadata.get(TAG)
        if not self.attentive or self._editing:
            return
        if tag:
            if tag.last:
                self.catch_up()
            return
        if layer_kind(layer) != "image" or REFINED_FROM in layer.metadata or self.worker.blocked:
            return
        # A file that is opened after a sample, or after a result, is the next job.
        done = self.has_result or bool(self.bundle and self.bundle.simulated)
        if self.sources.data.layer is None or (
            done and layer.source.path and not looks_drawn(layer)
        ):
            self._take_file(layer)

    def _take_file(self, layer: Any) -> None:
        """Settings that have given their result pass on only to the same kind of image."""
        run, data = self.results.run, self.sources.data
        with self._edit():
            data.offer(layer)
            with suppress(InputError):
                if run is None or (image := data.peek()) is None:
                    return
                last, aside = run.inputs.data, {"names": (), "spacing": None, "unit": None}
                spent = self.settings().replace(**aside) == run.settings.replace(**aside)
                if spent and (len(image.shape), layer.dtype) != (last.ndim, last.dtype):
                    self._reset(DEFAULTS)

    def _rename_result(self) -> None:
        if self.has_result:
            self.measuring.rename(self.phases.names)

    def _suggest_phases(self) -> None:
        if not self._editing:
            with suppress(InputError):
                self.phases.set(Phases.suggested(self.physics.value.preset()))
