"""The voxel size in a Bruker (SkyScan) log or a Nikon .xtekct file."""

import configparser
import math
from dataclasses import dataclass
from pathlib import Path

from napari_edgerefine import units
from napari_edgerefine.arrays import Shape
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.stored import Sizes


@dataclass(frozen=True)
class Voxel:
    """`sides` is (z, y, x) and `plane` (rows, columns).

    One slice in `every` was written. Slices are numbered by detector row, of which `binning` make
    one voxel.
    """

    sides: tuple[float, float, float]
    unit: str | None
    plane: tuple[float | None, float | None]
    every: float = 1
    binning: float = 1


def read_sections(path: Path) -> dict[str, configparser.SectionProxy]:
    """By their names in lower case."""
    parser = configparser.ConfigParser(
        delimiters="=", strict=False, interpolation=None, allow_no_value=True
    )
    # The values that count are ASCII, whatever code page the user's folder names are in.
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    parser.read_file(["[title]", *(line.strip() for line in lines if line.strip()[:1] != "=")])
    return {name.strip().lower(): parser[name] for name in parser.sections()}


def read_voxel(path: Path) -> Voxel | None:
    """None for a file that is no scanner's."""
    sections = read_sections(path)
    if "xtekct" in sections:
        return _nikon(sections["xtekct"])
    if "reconstruction" in sections:
        return _bruker(sections["reconstruction"])
    if path.suffix.lower() == ".xtekct" or path.name.lower().endswith("_rec.log"):
        raise InputError("it has no section [XTekCT] or [Reconstruction] in plain text")
    return None


def voxel_beside(
    image: Path, plane: Shape, step: int = 1, *, only_namesake: bool = False
) -> tuple[Sizes | None, tuple[str, ...]]:
    """The sizes that a scanner's file gives to an image, whose slices are numbered in `step`s."""
    files = [
        file
        for file in sorted(image.parent.iterdir())
        if file.name.lower().endswith((".log", ".xtekct")) and not file.name.startswith(".")
    ]
    namesakes = [file for file in files if image.name.startswith(file.stem)]
    if namesakes or only_namesake:
        files = sorted(namesakes, key=lambda file: len(file.name))[-1:]
    found = {}
    for file in files:
        try:
            if voxel := read_voxel(file):
                found[voxel] = file.name
        except (InputError, configparser.Error, OSError) as error:
            return None, (f"{file.name} gives no voxel size: {error}. Set the spacing.",)
    if len({voxel.sides for voxel in found}) > 1:
        return None, (f"{' and '.join(found.values())} differ in voxel size; set the spacing.",)
    if not found:
        return None, ()
    voxel, name = found.popitem()
    notes: tuple[str, ...] = (f"The voxel size was taken from {name}.",)
    if None not in voxel.plane and voxel.plane != tuple(plane):
        notes += (
            f"{name} is for slices of another size. If these were resampled, set the spacing.",
        )
    z, y, x = voxel.sides
    z *= max(max(step, voxel.every) / voxel.binning, 1)
    return {"Z": (z, voxel.unit), "Y": (y, voxel.unit), "X": (x, voxel.unit)}, notes


def _nikon(section: configparser.SectionProxy) -> Voxel:
    z, y, x = (required(section, f"VoxelSize{axis}") for axis in "ZYX")
    plane = (_number(section, "VoxelsY"), _number(section, "VoxelsX"))
    return Voxel((z, y, x), units.symbol(section.get("Units") or "mm"), plane)


def _bruker(section: configparser.SectionProxy) -> Voxel:
    pixel = required(section, "Pixel Size (um)")
    rows, columns = (_number(section, f"Result Image {n} (pixels)") for n in ("Height", "Width"))
    every = _number(section, "Section to Section Step") or 1
    binning = _number(section, "Undersampling factor") or 1
    return Voxel((pixel,) * 3, "µm", (rows, columns), every, binning)


def required(section: configparser.SectionProxy, key: str) -> float:
    if (value := _number(section, key)) is None:
        raise InputError(f"{key} is {section.get(key) or 'missing'}, and must be a positive number")
    return value


def _number(section: configparser.SectionProxy, key: str) -> float | None:
    """Scanners write the decimal mark of their computer's language, and no thousands marks."""
    try:
        value = float((section.get(key) or "").replace(",", "."))
    except ValueError:
        return None
    return value if 0 < value < math.inf else None
