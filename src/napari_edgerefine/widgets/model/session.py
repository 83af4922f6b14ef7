"""The whole state of the main dock: an editor of `Settings` and `Inputs`, and the last result."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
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
from napari_edgerefine.widgets.model.choices.widths import Widths
from napari_edgerefine.widgets.model.layers.outputs import (
    REFINED_FROM,
    Outputs,
    add_output,
    layer_kind,
)
from napari_edgerefine.widgets.model.layers.placement import Placement
from napari_edgerefine.widgets.model.results import Origin, Result, Results
from napari_edgerefine.widgets.model.work.request import Request
from napari_edgerefine.widgets.model.work.worker import Worker

if TYPE_CHECKING:
    from napari_edgerefine.files.saved.settings_files import Recipe

#: What a new image starts from. Widths are in voxels here.
DEFAULTS = Settings(physics=BlurPhysics(psf="gaussian"))


@dataclass(frozen=True)
class _Start:
    """A smooth start that the user did not pick, and what it was made from."""

    layer: Any
    made_here: bool
    recipe: object
    checksum: int | None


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
        self.outputs = Outputs(viewer, self.sources.layers)
        self.results = Results()
        self.worker = Worker()
        #: The sample, scan or saved run that the settings came with.
        self.bundle: Bundle | None = None
        #: While false, layers that arrive are left alone.
        self.attentive = True
        self._base = DEFAULTS
        self._widths = Widths(self.physics, self.general, self.sources)
        self._seen: WeakSet[Bundle] = WeakSet()
        self._data: Any = None
        self._start: _Start | None = None
        self._editing = False
        for part in (self.physics, self.general, self.sources):
            part.changed.connect(self._edited)
        self.physics.kind_changed.connect(self._suggest_phases)
        self.worker.abandoned.connect(self.results.abandon_run)
        viewer.layers.events.inserted.connect(self._inserted)
        self._edited()
        self.catch_up()

    def settings(self) -> Settings:
        """All choices as entered; raises `InputError` where one cannot be used."""
        forms = {name: getattr(self, name).value for name in ("physics", "method", "acceptance")}
        return self._base.replace(**forms, **self.general.values()).with_phases(self.phases.choice)

    def set_settings(self, settings: Settings) -> None:
        with self._edit():
            self._base = settings
            self.physics.set_value(settings.physics)
            self.method.set_value(settings.method)
            self.acceptance.set_value(settings.acceptance)
            self.general.set_value(settings)
            self.phases.set(settings.phases)
            self._widths.take_as_given()

    def apply(self, recipe: Recipe) -> None:
        """Take saved settings with their attachments."""
        settings = recipe.settings
        with self._edit():
            self.set_settings(settings)
            for key, entry in self.sources.attached.items():
                values, layer = recipe.attachments.get(key), None
                if values is not None and entry.attachment.kind == "image":
                    spacing = recipe.attachment_spacings.get(key)
                    unit = None if spacing is None else settings.unit
                    place = Placement.plain(spacing or (1.0,) * values.ndim, unit)
                    name = entry.attachment.label
                    layer = add_output(self.viewer, "image", values, place, name, visible=False)
                entry.set(layer, values)

    def peek(self) -> Request:
        """A request that shares the layers' data. It is cheap, and not for a job."""
        return self.sources.request(self.settings(), freeze=False)

    def request(self) -> Request:
        """The settings and a snapshot of the layers, for a job."""
        if self._start is not None and self._start.checksum != self._checksum():
            self._retire_start()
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

    def provenance(self, *, made_here: bool = True) -> object:
        """Changes with anything that a smooth start depends on."""
        sources = self.sources
        if not made_here:
            return sources.data.version
        inputs: list[Any] = [sources.data, sources.mask, *sources.attached.values()]
        fields = (*self.physics.form.fields.values(), *self.general.fields.values())
        return self.physics.kind, [one.version for one in inputs], [one.text for one in fields]

    def use_start(self, layer: Any, axes: tuple[int, ...] | None = None) -> None:
        """Pick a start for as long as what it was made from holds. `axes` tell of a new one."""
        made_here = axes is not None
        with self._edit():
            self.sources.smooth.set_layer(layer, axes)
            recipe = self.provenance(made_here=made_here)
            self._start = _Start(layer, made_here, recipe, self._checksum())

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
        self.results.show(Result.of_run(run, origin) if run and origin else None)

    @contextmanager
    def inattentive(self) -> Iterator[None]:
        """For adding layers whose role the caller knows."""
        attentive, self.attentive = self.attentive, False
        try:
            yield
        finally:
            self.attentive = attentive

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
            start = self._start
            if start is not None and start.recipe != self.provenance(made_here=start.made_here):
                self._retire_start()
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
            self._widths.change_image()
        self._data = layer
        return True

    def _reset(self, settings: Settings) -> None:
        self.bundle = self._start = None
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
            self.use_start(roles["smooth"])

    def _inserted(self, event: Any) -> None:
        layer, tag = event.value, event.value.metadata.get(TAG)
        if not self.attentive or self._editing:
            return
        if tag:
            if tag.last:
                self.catch_up()
            return
        wanted = self.sources.data.layer is None and not self.worker.busy
        # A file opened after a sample is the user's own data.
        wanted |= bool(self.bundle and self.bundle.simulated and layer.source.path)
        if wanted and layer_kind(layer) == "image" and REFINED_FROM not in layer.metadata:
            self.sources.data.offer(layer)

    def _suggest_phases(self) -> None:
        if not self._editing:
            with suppress(InputError):
                self.phases.set(Phases.suggested(self.physics.value.preset()))

    def _checksum(self) -> int | None:
        with suppress(InputError):
            data = self.sources.data.peek()
            return None if data is None else data.checksum()
        return None

    def _retire_start(self) -> None:
        start, self._start = self._start, None
        if start is not None and self.sources.smooth.layer == start.layer:
            self.sources.smooth.set_layer(None)
