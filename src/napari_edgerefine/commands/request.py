"""From input files and options to settings and arrays.

A choice comes from the first of these that makes it: an option, the settings file, the input file.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.images import Image, read_image
from napari_edgerefine.files.saved.runs import is_run, load_run
from napari_edgerefine.files.saved.settings_files import Recipe, read_attachment
from napari_edgerefine.files.scans.opening import Scan, is_scan, loaded, open_scan
from napari_edgerefine.memory import bytes_for_shapes, require_memory
from napari_edgerefine.operators.physics import Physics
from napari_edgerefine.settings import Inputs, Settings

_GEOMETRY = ("source_origin", "source_detector", "pitch")


@dataclass(frozen=True)
class Source:
    """One frame and channel of an input file, with the smooth start that goes with it."""

    data: str
    smooth: str | None = None
    frame: int | None = None
    channel: int | None = None


@dataclass(frozen=True)
class Request:
    """What the options ask for, apart from the input files.

    `changes` holds settings by their dotted names, `attached` the files for the physics, and
    `arrays` those for the mask, support, noise and truth.
    """

    recipe: Recipe | None
    changes: dict[str, Any]
    attached: dict[str, str]
    arrays: dict[str, str]
    views: slice | None

    def load(self, source: Source, *, lazy: bool = False) -> tuple[Settings, Inputs]:
        """With `lazy`, large arrays stay on the disk."""
        settings, inputs = self._opened(source)
        paths = {**self.arrays, **({"smooth": source.smooth} if source.smooth else {})}
        images: dict[str, Any] = {role: _companion(path, source) for role, path in paths.items()}
        if "smooth" in images and (inputs.spacing is None or not settings.physics.data_on_grid):
            inputs = _on_grid_of(images["smooth"], inputs, settings)
        inputs = replace(inputs, **images, sources={**inputs.sources, **paths})
        inputs = self._with_attachments(settings, _noting_conflicts(settings, inputs))
        return settings, inputs if lazy else _in_memory(settings.physics, inputs)

    def _opened(self, source: Source) -> tuple[Settings, Inputs]:
        saved = self.recipe.settings if self.recipe else None
        if is_scan(source.data):
            scan = open_scan(source.data, self.views, lazy=True)
            return _for_scan(saved, scan).changed(self.changes), scan
        if self.views is not None:
            raise InputError("Views can be chosen only from a scan file that holds its angles.")
        if is_run(source.data):
            run = load_run(source.data)
            return (saved or run.settings).changed(self.changes), run.inputs
        image: Any = read_image(source.data)
        base = saved or Settings(physics="parallel" if "angles" in self.attached else "identity")
        if saved is None and "physics.kind" not in self.changes and "angles" not in self.attached:
            raise InputError(
                "Say how the data were measured: --psf, --sigma, --angles, --physics or "
                "--settings. For an image without any physics, use --physics identity."
            )
        settings = base.changed(self.changes, preset=saved is None)
        if source.frame is None and not settings.physics.data_on_grid:
            image = image.stacked()
        image = image.pick(source.frame, source.channel)
        inputs = Inputs(image, sources={"data": _described(source)})
        if settings.physics.data_on_grid:
            inputs = _on_grid_of(image, inputs, settings)
        return settings, inputs

    def _with_attachments(self, settings: Settings, inputs: Inputs) -> Inputs:
        saved = self.recipe.attached if self.recipe else {}
        if isinstance(inputs, Scan):
            saved = {key: entry for key, entry in saved.items() if key not in inputs.attachments}
        given = {k: read_attachment(settings.physics, k, path) for k, path in self.attached.items()}
        recipe = Recipe(settings, {**saved, **given})
        kept = {k: v for k, v in inputs.attachment_spacings.items() if k not in recipe.attached}
        return replace(
            inputs,
            attachments={**inputs.attachments, **recipe.attachments},
            attachment_spacings={**kept, **recipe.spacings_in(settings.calibrated(inputs).unit)},
            sources={**inputs.sources, **{k: found.source for k, found in recipe.attached.items()}},
        )


def _for_scan(saved: Settings | None, scan: Scan) -> Settings:
    """Saved settings, with the geometry that they leave open taken from the scan."""
    if saved is None:
        return Settings(physics=scan.physics)
    if not isinstance(saved.physics, type(scan.physics)):
        raise InputError(
            f"The settings are for {saved.physics.title}, and the scan is {scan.physics.title}. "
            "Use settings made on such a scan, or none."
        )
    left_open = {k: v for k, v in vars(scan.physics).items() if getattr(saved.physics, k) is None}
    return saved.replace(physics=replace(saved.physics, **left_open, angle_unit="degrees"))


def _companion(path: str, source: Source) -> Image:
    """An image that goes with the data: of the same frame and channel, if it has several."""
    image = read_image(path)
    frame, channel = (
        index if image.count(axis) > 1 else None
        for axis, index in (("T", source.frame), ("C", source.channel))
    )
    return image.pick(frame, channel)


def _on_grid_of(image: Image, inputs: Inputs, settings: Settings) -> Inputs:
    notes = inputs.notes + (image.notes if settings.spacing is None else ())
    if image.spacing is None or (inputs.unit and not image.unit):
        return replace(inputs, notes=notes)
    unit = inputs.unit or image.unit
    spacing = units.converted(image.spacing, image.unit, unit)
    return replace(inputs, spacing=spacing, unit=unit, notes=notes)


def _noting_conflicts(settings: Settings, inputs: Inputs) -> Inputs:
    """The report says where a file is overruled."""
    notes = list(inputs.notes)
    used = settings.calibrated(inputs)
    if inputs.spacing is not None and used.spacing is not None:
        own = units.converted(inputs.spacing, inputs.unit, used.unit)
        if len(own) != len(used.spacing) or not np.allclose(own, used.spacing, rtol=1e-3, atol=0):
            notes.append(
                f"The voxel size was set to {_sizes(used.spacing, used.unit)}; the file gives "
                f"{_sizes(inputs.spacing, inputs.unit)}."
            )
    geometry = vars(inputs.physics) if isinstance(inputs, Scan) else {}
    for name in _GEOMETRY:
        stated, chosen = geometry.get(name), getattr(settings.physics, name, None)
        if stated is not None and chosen != stated:
            notes.append(f"The setting {name} is {chosen}; the scan file gives {stated}.")
    return replace(inputs, notes=tuple(dict.fromkeys(notes)))


def _sizes(spacing: tuple[float, ...], unit: str | None) -> str:
    return f"{' × '.join(f'{size:g}' for size in spacing)} {unit or 'px'}"


def _in_memory(physics: Physics, inputs: Inputs) -> Inputs:
    """Read what is still on the disk, if a run on it can fit."""
    found = inputs.data.shape
    given = None if inputs.smooth is None else inputs.smooth.shape
    shape = given or physics.field_shape(found) or ()
    try:
        require_memory(bytes_for_shapes(shape, found))
    except InputError as error:
        raise InputError(f"{error} The command for that is `refine --tiled`.") from None
    stored: dict[str, Any] = {k: v[()] for k, v in vars(inputs).items() if isinstance(v, Image)}
    inputs = replace(inputs, **stored)
    return loaded(inputs) if isinstance(inputs, Scan) else inputs


def _described(source: Source) -> str:
    picks = {"frame": source.frame, "channel": source.channel}
    return ", ".join([source.data, *(f"{k} {v}" for k, v in picks.items() if v is not None)])
