"""The tank's form."""

from dataclasses import dataclass

from napari_edgerefine.arrays import Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.base import Operator
from napari_edgerefine.operators.diffusion.impedance import current_patterns
from napari_edgerefine.operators.diffusion.tank.operator import Tank
from napari_edgerefine.operators.physics import Attachment, Physics, Preset, Setting
from napari_edgerefine.options import option


@dataclass(frozen=True)
class TankPhysics(Physics):
    key = "tank"
    title = "Impedance tomography of a tank"
    attachments = (
        Attachment("empty", "Empty tank", "image", "The same readings of water alone."),
        Attachment("currents", "Currents", "image", "(patterns, electrodes). Else adjacent."),
        Attachment(
            "differences",
            "Differences",
            "image",
            "(readings, electrodes). Else adjacent.",
        ),
    )

    radius: float = option(115.0, "Of the tank.", label="Radius", minimum=0)
    coverage: float = option(
        0.5, "The share of the wall under electrodes.", label="Coverage", minimum=0, maximum=1
    )
    size: int = option(
        128,
        "Pixels across the tank, for when there is no smooth field yet.",
        label="Grid",
        minimum=16,
        maximum=512,
        rare=True,
    )

    def build(self, setting: Setting) -> Operator:
        if setting.data.ndim != 2:
            raise InputError(
                f"The data have shape {setting.data.shape}; give (patterns, readings)."
            )
        shape = setting.shape or self.field_shape(setting.data.shape)
        if len(shape) != 2 or shape[0] != shape[1]:
            raise InputError(f"The field has shape {shape}; give a square that spans the tank.")
        if "empty" not in setting.attachments:
            raise InputError("Give the readings of the empty tank, which calibrate the electrodes.")
        currents, differences = map(setting.attachments.get, ("currents", "differences"))
        if currents is None:
            patterns, readings = setting.data.shape
            count = readings + 1 if differences is None else differences.shape[-1]
            currents = current_patterns("adjacent", patterns, count)
        return Tank(
            shape[0],
            currents,
            differences,
            empty=setting.attachments["empty"],
            radius=self.radius,
            coverage=self.coverage,
        )

    def field_shape(self, data_shape: Shape) -> Shape:
        return (self.size, self.size)

    def preset(self) -> Preset:
        return Preset(levels="auto")
