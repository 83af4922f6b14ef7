"""Settings as a JSON file, with the PSF, angles or points that they need beside it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import pydantic

from napari_edgerefine import units
from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.atomic import require_free, write_text
from napari_edgerefine.files.images import read_image, write_image
from napari_edgerefine.files.reading import AnyPath, read_text, reading
from napari_edgerefine.files.saved import lengths
from napari_edgerefine.files.tables import TABLE_SUFFIXES, read_angles, read_points, read_times
from napari_edgerefine.operators.physics import Physics, Setting
from napari_edgerefine.operators.xray.form import ScanPhysics
from napari_edgerefine.settings import Settings
from napari_edgerefine.settings.json_text import parse_json, to_json
from napari_edgerefine.settings.validation import first_fault

SETTINGS_NAME = "settings.json"
ModelT = TypeVar("ModelT", bound=pydantic.BaseModel)
_LARGEST_BYTES = 2**24
Spacing = tuple[Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)], ...]


@dataclass(frozen=True)
class Attached:
    """The array of an attachment, with the voxel size that its file gives."""

    values: Array
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    source: str = ""


@dataclass(frozen=True)
class Recipe:
    """Settings with their attachments: all that a run needs besides the data."""

    settings: Settings
    attached: Mapping[str, Attached] = field(default_factory=dict)

    @property
    def attachments(self) -> dict[str, Array]:
        return {key: entry.values for key, entry in self.attached.items()}

    @property
    def attachment_spacings(self) -> dict[str, tuple[float, ...]]:
        return self.spacings_in(self.settings.unit)

    def spacings_in(self, unit: str | None) -> dict[str, tuple[float, ...]]:
        return {
            key: units.converted(entry.spacing, entry.unit, unit)
            for key, entry in self.attached.items()
            if entry.spacing is not None
        }

    def on(self, spacing: tuple[float, ...] | None, unit: str | None) -> "Recipe":
        """For data that keep their own voxel size: every length is converted to their unit.

        Data without a voxel size get that of the settings.
        """
        settings = self.settings
        bare = settings.replace(spacing=None, unit=None)
        if spacing is None:
            return Recipe(bare, self.attached) if lengths.in_pixels(settings) else self
        by = lengths.factors(settings, spacing, unit)
        kinds = {attachment.key: attachment.kind for attachment in settings.physics.attachments}
        attached = dict(self.attached)
        for key, entry in self.attached.items():
            if kinds.get(key) == "points":
                attached[key] = replace(
                    entry, values=entry.values * _along(by, entry.values.shape[-1])
                )
            elif key == "psf" and entry.unit is None and (own := entry.spacing or settings.spacing):
                sizes = _along(own, entry.values.ndim) * _along(by, entry.values.ndim)
                attached[key] = replace(entry, spacing=tuple(sizes.tolist()), unit=unit)
        return Recipe(bare.replace(physics=lengths.scaled(settings.physics, by)), attached)


def _along(sizes: tuple[float, ...], ndim: int) -> Array:
    """One size for each of the last `ndim` axes."""
    return np.array((sizes[:1] * ndim + sizes)[-ndim:])


class _Reference(pydantic.BaseModel, extra="forbid"):
    file: str
    spacing: Spacing | None = None


class _References(pydantic.BaseModel):
    attachments: dict[str, _Reference] = {}


def save_settings(
    path: AnyPath, settings: Settings, setting: Setting | None = None, *, overwrite: bool = False
) -> None:
    """Write settings. From `setting` come the attachments, and the voxel size if it has one."""
    target = Path(path)
    arrays = {} if setting is None else taken_by(settings.physics, setting.attachments)
    files = {key: f"{target.stem}.{key}.npy" for key in arrays}
    for name in (target.name, *files.values()):
        require_free(target.with_name(name), overwrite=overwrite)
    for key, name in files.items():
        write_image(target.with_name(name), np.asarray(arrays[key]), overwrite=overwrite)
    write_text(target, settings_text(settings, setting, files), overwrite=overwrite)


def taken_by(physics: Physics, attachments: Mapping[str, Array]) -> dict[str, Array]:
    """The attachments that a physics knows."""
    return {a.key: attachments[a.key] for a in physics.attachments if a.key in attachments}


def recipe_of(settings: Settings, setting: Setting) -> Recipe:
    """Settings that were made on one image, with its voxel size and attachments, for others."""
    if settings.spacing is None and setting.spacing is not None:
        settings = settings.replace(spacing=setting.spacing, unit=setting.unit)
    settings = _marked_if_in_pixels(settings, len(setting.data.shape))
    attached = {}
    for key, values in taken_by(settings.physics, setting.attachments).items():
        spacing = setting.attachment_spacings.get(key)
        attached[key] = Attached(values, spacing, settings.unit if spacing else None)
    return Recipe(settings, attached)


def settings_text(settings: Settings, setting: Setting | None, files: Mapping[str, str]) -> str:
    if setting is None:
        return settings.to_json()
    settings = recipe_of(settings, setting).settings
    references = {
        key: {"file": name, "spacing": setting.attachment_spacings.get(key)}
        for key, name in files.items()
    }
    return to_json({**settings.to_dict(), "attachments": references})


def _marked_if_in_pixels(settings: Settings, ndim: int) -> Settings:
    """Widths that were tuned without a calibration stay in pixels on a calibrated image."""
    uncalibrated = settings.spacing is None and settings.unit is None
    in_pixels = uncalibrated and settings.physics.data_on_grid
    return settings.replace(spacing=(1.0,) * ndim) if in_pixels else settings


def load_settings(path: AnyPath) -> Recipe:
    """Read a settings file, or the settings of a saved run's folder."""
    file = Path(path) / SETTINGS_NAME if Path(path).is_dir() else Path(path)
    with reading(file, "settings"):
        values = read_json(file)
        references = validated(_References, values).attachments
        values.pop("attachments", None)
        settings = Settings.from_dict(values)
        if file.name == SETTINGS_NAME and file.with_name("run.json").exists():
            # The runs of version 0.1.0 do not say that their widths are in pixels.
            settings = _marked_if_in_pixels(settings, 1)
        attached = {}
        for key, reference in references.items():
            found = read_attachment(settings.physics, key, file.parent / reference.file)
            if reference.spacing is not None:
                found = Attached(found.values, reference.spacing, settings.unit, found.source)
            attached[key] = found
        return Recipe(settings, attached)


def read_attachment(physics: Physics, key: str, path: AnyPath) -> Attached:
    """Read a file as the attachment of a physics: an image, angles, times or points."""
    kinds = {attachment.key: attachment.kind for attachment in physics.attachments}
    if key not in kinds:
        raise InputError(
            f"The physics {physics.key!r} takes no {key!r}. It takes: {', '.join(kinds) or 'none'}."
        )
    if kinds[key] != "image" and Path(path).suffix.lower() in TABLE_SUFFIXES:
        if kinds[key] == "points":
            return Attached(read_points(path), source=str(path))
        if key != "angles":
            return Attached(read_times(path), source=str(path))
        unit = physics.angle_unit if isinstance(physics, ScanPhysics) else "degrees"
        return Attached(read_angles(path, unit), source=str(path))
    image = read_image(path)
    values = image.load().ravel() if kinds[key] == "values" else image.load()
    return Attached(values, image.spacing, image.unit, str(path))


def read_json(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError("The file is too large to hold settings. Check the path.")
    return parse_json(read_text(path))


def validated(model: type[ModelT], values: Mapping[str, Any]) -> ModelT:
    try:
        return model.model_validate(values)
    except pydantic.ValidationError as error:
        raise InputError(first_fault(error)) from None
