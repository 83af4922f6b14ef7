"""The lengths in settings, converted for a file that has a voxel size and a unit of its own."""

from dataclasses import replace

from napari_edgerefine import units
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.physics import Physics
from napari_edgerefine.settings import Settings

#: The options of the built-in physics that hold a length, with its power.
LENGTH_POWERS = {
    **dict.fromkeys(("sigma", "sigma_z", "voxel", "penetration", "detector_size", "lining"), 1),
    **dict.fromkeys(("pixel", "pitch", "source_origin", "source_detector", "sound_speed"), 1),
    **dict.fromkeys(("absorption", "scattering"), -1),
    "diffusivity": 2,
}


def in_pixels(settings: Settings) -> bool:
    """Whether settings were made on an image without a calibration."""
    return settings.unit is None and set(settings.spacing or ()) == {1.0}


def factors(settings: Settings, spacing: tuple[float, ...], unit: str | None) -> tuple[float, ...]:
    """Per axis, what turns a length in the settings into one in the file."""
    return spacing if in_pixels(settings) else (units.factor(settings.unit, unit),) * len(spacing)


def scaled(physics: Physics, by: tuple[float, ...]) -> Physics:
    if set(by) == {1.0}:
        return physics
    if not type(physics).__module__.startswith("napari_edgerefine."):
        raise InputError(
            f"The settings are in another unit than the file, and the lengths of {physics.title} "
            "cannot be converted. Make settings on a file in this unit."
        )
    values = {name: getattr(physics, name, None) for name in LENGTH_POWERS}
    if hasattr(physics, "sigma_z") and values["sigma_z"] is None and len(set(by[-3::2])) > 1:
        values["sigma_z"] = values["sigma"]
    changes = {
        name: _scaled(value, (by[0] if name == "sigma_z" else by[-1]) ** LENGTH_POWERS[name])
        for name, value in values.items()
        if value is not None
    }
    return replace(physics, **changes)


def _scaled(value: float | tuple[float, ...], factor: float) -> float | tuple[float, ...]:
    return tuple(each * factor for each in value) if isinstance(value, tuple) else value * factor
