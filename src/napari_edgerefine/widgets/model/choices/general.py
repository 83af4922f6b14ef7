"""Those of the run's settings that belong to neither the physics nor the method."""

from napari_edgerefine.options import Hint
from napari_edgerefine.settings import Settings
from napari_edgerefine.widgets.model.choices.forms import Field, Fields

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
    "background": Hint("The value in the labels that is no object.", "Background"),
    "split": Hint("Divide touching objects at their necks.", "Split touching"),
    "sample_outline": Hint(
        "Measure within the sample's own outline, so that the air around it is no porosity.",
        "Sample only",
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


def general_fields(settings: Settings) -> Fields:
    declared = Settings.model_fields
    fields = Fields(
        {
            name: Field(name, declared[name].annotation, hint, getattr(settings, name))
            for name, hint in _HINTS.items()
        }
    )
    fields.fields["background"].describe(placeholder="0")
    return fields
