"""From input files and options to settings and arrays.

A choice comes from the first of these that makes it: an option, the settings file, the input file.
The calibration is the exception: a file that has one keeps it against the settings file.
"""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.images import SUFFIXES, Image, read_image, split_part
from napari_edgerefine.files.placement import placed_as, run_affine
from napari_edgerefine.files.saved.runs import is_run, load_run
from napari_edgerefine.files.saved.settings_files import Recipe, read_attachment
from napari_edgerefine.files.scans.opening import is_scan, loaded, open_scan
from napari_edgerefine.files.scans.scan import Scan
from napari_edgerefine.memory import bytes_for_shapes, require_memory
from napari_edgerefine.operators.physics import Physics
from napari_edgerefine.operators.xray.form import ScanPhysics
from napari_edgerefine.pipeline import Run
from napari_edgerefine.settings import Inputs, Settings

_GEOMETRY = ("source_origin", "source_detector", "pitch")
_Choice = Callable[[Settings | None], Settings]


@dataclass(frozen=True)
class Source:
    """One frame and channel of an input file, with the smooth start that goes with it."""

    data: str
    smooth: str | None = None
    frame: int | None = None
    channel: int | None = None

    @property
    def identity(self) -> str:
        """The same however the path is typed."""
        file, part = split_part(self.data)
        return _described(replace(self, data=f"{file.resolve()}{f'::{part}' if part else ''}"))


@dataclass(frozen=True)
class Loader:
    """Turns input files into settings and arrays, under the same options.

    `changes` holds settings by their dotted names, `attached` the files for the physics, and
    `arrays` those for the mask, support, noise, truth, labels and region.
    """

    recipe: Recipe | None
    changes: dict[str, Any] = field(default_factory=dict)
    attached: dict[str, str] = field(default_factory=dict)
    arrays: dict[str, str] = field(default_factory=dict)
    views: slice | None = None

    def load(self, source: Source, *, lazy: bool = False) -> tuple[Settings, Inputs]:
        """With `lazy`, large arrays stay on the disk."""
        choose, inputs, file_unit = self._opened(source)
        settings = choose(self._saved)
        paths = {**self.arrays, **({"smooth": source.smooth} if source.smooth else {})}
        images: dict[str, Any] = {role: _companion(path, source) for role, path in paths.items()}
        if "smooth" in images and (inputs.spacing is None or not settings.physics.data_on_grid):
            inputs = _on_grid_of(images["smooth"], inputs, self.changes)
        inputs = replace(inputs, **images, sources={**inputs.sources, **paths})
        unit = inputs.unit or file_unit
        recipe = self._recipe_for(inputs, settings, unit)
        settings = choose(recipe.settings if recipe else None)
        if "spacing" in self.changes and "unit" not in self.changes:
            settings = settings.replace(unit=settings.unit or unit or self._saved_unit())
        inputs = self._with_attachments(recipe, settings, _noting_conflicts(settings, inputs))
        return settings, inputs if lazy else _in_memory(settings.physics, inputs)

    def _opened(self, source: Source) -> tuple[_Choice, Inputs, str | None]:
        """How saved settings become this input's, its arrays, and the unit that its file names."""
        if is_scan(source.data):
            scan = open_scan(source.data, self.views, lazy=True)
            return lambda saved: _for_scan(saved, scan).changed(self.changes), scan, scan.unit
        if self.views is not None:
            raise InputError("Views can be chosen only from a scan file that holds its angles.")
        if is_run(source.data):
            run = load_run(source.data)
            inputs = run.inputs if self.recipe is None else _calibrated_inputs(run)
            return lambda saved: (saved or run.settings).changed(self.changes), inputs, run.unit
        image: Any = read_image(source.data)
        on_grid = self._for_image(self._saved).physics.data_on_grid
        if source.frame is None and not on_grid:
            image = image.stacked()
        image = image.pick(source.frame, source.channel)
        inputs = Inputs(image, sources={"data": _described(source)})
        inputs = _on_grid_of(image, inputs, self.changes) if on_grid else inputs
        return self._for_image, inputs, image.unit_of_x if on_grid else None

    def _for_image(self, saved: Settings | None) -> Settings:
        base = saved or Settings(physics="parallel" if "angles" in self.attached else "blur")
        return base.changed(self.changes, preset=saved is None)

    def _recipe_for(self, inputs: Inputs, asked: Settings, file_unit: str | None) -> Recipe | None:
        """The settings file, converted to the voxel size that the run will have."""
        if self.recipe is None:
            return None
        if "spacing" in self.changes:
            unit = self.changes.get("unit") or file_unit or self._saved_unit()
            return self.recipe.on(asked.spacing, unit)
        return self.recipe.on(inputs.spacing, inputs.unit)

    @property
    def _saved(self) -> Settings | None:
        return self.recipe.settings if self.recipe else None

    def _saved_unit(self) -> str | None:
        return self._saved.unit if self._saved else None

    def _with_attachments(self, saved: Recipe | None, settings: Settings, inputs: Inputs) -> Inputs:
        attached = saved.attached if saved else {}
        if isinstance(inputs, Scan):
            attached = {k: entry for k, entry in attached.items() if k not in inputs.attachments}
        given = {k: read_attachment(settings.physics, k, path) for k, path in self.attached.items()}
        recipe = Recipe(settings, {**attached, **given})
        kept = {k: v for k, v in inputs.attachment_spacings.items() if k not in recipe.attached}
        return replace(
            inputs,
            attachments={**inputs.attachments, **recipe.attachments},
            attachment_spacings={**kept, **recipe.spacings_in(settings.calibrated(inputs).unit)},
            sources={**inputs.sources, **{k: found.source for k, found in recipe.attached.items()}},
        )


def item_names(paths: list[str]) -> list[str]:
    """File names without their ending, led by as many folders as it takes to tell them apart."""
    folders = [Path(path).absolute().parent for path in paths]
    stems = [_stem(Path(path).absolute().name) for path in paths]
    if len(set(stems)) == len(stems) or len({folder.anchor for folder in folders}) > 1:
        return stems
    common = os.path.commonpath(folders)
    return [
        (f.relative_to(common) / stem).as_posix() for f, stem in zip(folders, stems, strict=True)
    ]


def _stem(name: str) -> str:
    ending = next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), "")
    return name[: len(name) - len(ending)].removesuffix(".ome")


def _calibrated_inputs(run: Run) -> Inputs:
    """The inputs of a run with the voxel size that it was made with."""
    inputs = run.settings.calibrated(run.inputs)
    if "affine" not in inputs.view:
        return inputs
    return replace(inputs, view={**inputs.view, "affine": run_affine(run).tolist()})


def _for_scan(saved: Settings | None, scan: Scan) -> Settings:
    """Saved settings, with the scan's own distances and whatever else they leave open."""
    if saved is None:
        return Settings(physics=scan.physics, levels=scan.physics.preset().levels)
    if not isinstance(saved.physics, type(scan.physics)):
        raise InputError(
            f"The settings are for {saved.physics.title}, and the scan is {scan.physics.title}. "
            "Use settings made on such a scan, or none."
        )
    if not (isinstance(scan.physics, ScanPhysics) and isinstance(saved.physics, ScanPhysics)):
        return saved
    stated = {k: v for k, v in vars(scan.physics).items() if v is not None}
    own = {k: v for k, v in stated.items() if k in _GEOMETRY or getattr(saved.physics, k) is None}
    own["file_pixel"] = scan.physics.file_pixel
    return saved.replace(physics=replace(saved.physics, **own, angle_unit="degrees"))


def _companion(path: str, source: Source) -> Image:
    """An image that goes with the data: of the same frame and channel, if it has several."""
    image = read_image(path)
    frame, channel = (
        index if image.count(axis) > 1 else None
        for axis, index in (("T", source.frame), ("C", source.channel))
    )
    return image.pick(frame, channel)


def _on_grid_of(image: Image, inputs: Inputs, changes: dict[str, Any]) -> Inputs:
    # A voxel size that is typed answers the doubts about the file's.
    notes = inputs.notes + (() if "spacing" in changes else image.notes)
    if image.spacing is None or (inputs.unit and not image.unit):
        return placed_as(replace(inputs, notes=notes), image)
    unit = inputs.unit or image.unit
    spacing = units.converted(image.spacing, image.unit, unit)
    return placed_as(replace(inputs, spacing=spacing, unit=unit, notes=notes), image)


def _noting_conflicts(settings: Settings, inputs: Inputs) -> Inputs:
    """The report says where a file is overruled."""
    notes = list(inputs.notes)
    used = settings.calibrated(inputs)
    if inputs.spacing is not None and used.spacing is not None:
        comparable = units.is_length(inputs.unit) and units.is_length(used.unit)
        own = units.converted(inputs.spacing, inputs.unit, used.unit if comparable else None)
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
    converted = physics.converted_shape(found)
    raw = math.prod(found) * inputs.data.dtype.itemsize * (converted != found)
    try:
        require_memory(bytes_for_shapes(shape, converted) + raw)
    except InputError as error:
        raise InputError(f"{error} The command for that is `refine --tiled`.") from None
    stored: dict[str, Any] = {k: v[()] for k, v in vars(inputs).items() if isinstance(v, Image)}
    inputs = replace(inputs, **stored)
    return loaded(inputs) if isinstance(inputs, Scan) else inputs


def _described(source: Source) -> str:
    picks = {"frame": source.frame, "channel": source.channel}
    return ", ".join([source.data, *(f"{k} {v}" for k, v in picks.items() if v is not None)])
