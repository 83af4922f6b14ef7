"""Rows for those of the run's settings that belong to neither the physics nor the method."""

from typing import Any

from qtpy.QtCore import Signal

from napari_edgerefine.options import Hint
from napari_edgerefine.settings import Settings
from napari_edgerefine.widgets.common.controls import Rows
from napari_edgerefine.widgets.common.forms import Field
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot
from napari_edgerefine.widgets.model.typed_text import format_value

_HINTS = {
    "spacing": Hint(
        "The size of a voxel: one number, or one per axis (z, y, x). Left empty, it is the layer's "
        "scale.",
        "Voxel size",
    ),
    "unit": Hint("The unit of the voxel size typed above, such as um, nm or mm.", "Unit"),
    "start": Hint(
        "How the smooth start is made. 'smooth' suits every physics; 'fbp' is for projections and "
        "'richardson-lucy' for blur.",
        "Start method",
    ),
    "air_support": Hint(
        "Keep the object out of the space crossed by rays that see only air.", "Find air"
    ),
    "noise": Hint("The standard deviation of the data's noise, in their own units.", "Noise σ"),
    "noise_model": Hint("Constant noise, or noise that grows with the signal.", "Noise model"),
    "response": Hint(
        "The detector response to fit: none, offset and gain (linear), or beam hardening too.",
        "Response",
    ),
    "bounds": Hint("The field's lowest and highest value, such as '0, none'.", "Bounds"),
    "tv": Hint("The weight of total variation against the misfit in noise units.", "TV weight"),
    "l1": Hint("The weight of the sum of absolute values; it favours empty space.", "ℓ1 weight"),
    "device": Hint("Where to compute: auto, cpu, cuda, cuda:1 or mps.", "Device"),
}


class SettingsRows(Rows):
    changed = Signal()

    def __init__(self, *names: str) -> None:
        super().__init__()
        self.fields: dict[str, Field] = {}
        for name in names:
            declared = Settings.model_fields[name]
            field = Field(name, declared.annotation, _HINTS[name], declared.default)
            field.widget.changed.connect(self._edited)
            self.add(field.label, field.native)
            self.fields[name] = field

    def values(self) -> dict[str, Any]:
        return {name: field.value for name, field in self.fields.items()}

    def set_settings(self, settings: Settings) -> None:
        for name, field in self.fields.items():
            field.value = getattr(settings, name)

    def show_defaults(self, layer: Snapshot | None) -> None:
        """Show the voxel size that applies while none is typed."""
        spacing, unit = self.fields["spacing"].native, self.fields["unit"].native
        spacing.setPlaceholderText("automatic" if layer is None else format_value(layer.spacing))
        unit.setPlaceholderText("automatic" if layer is None else layer.unit or "pixels")

    def _edited(self) -> None:
        self.changed.emit()
