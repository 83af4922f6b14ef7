"""What Nikon's and Bruker's scans share: a settings file beside numbered projections."""

import configparser
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.images import read_image


def numbered(folder: Path, prefix: str) -> list[Path]:
    """The TIFF files that are named `prefix` and a number, in the order of their numbers."""
    pattern = re.compile(re.escape(prefix) + r"(\d+)\.tiff?", re.I)
    matches = (pattern.fullmatch(file.name) for file in folder.iterdir())
    return [folder / name for _, name in sorted((int(m[1]), m[0]) for m in matches if m)]


def beside(path: Path, names: Iterable[str]) -> Path | None:
    """The first of these files that lies beside `path`. Case is ignored, as on Windows."""
    files = {file.name.lower(): file for file in path.parent.iterdir()}
    found = (files.get(name.lower()) for name in names)
    return next((file for file in found if file and file.is_file()), None)


def projections(files: list[Path], count: int, frame: tuple[int, int], settings: Path) -> Any:
    """The first `count` files as one lazy stack. A scanner may repeat its first view at the end."""
    if len(files) < count:
        raise InputError(
            f"{settings.name} lists {count} projections, and {len(files)} lie beside it. "
            "Copy the whole scan."
        )
    stack = read_image(files[:count]).pick()
    if stack.shape[1:] != frame:
        raise InputError(
            f"The projections have {stack.shape[1:]} rows and columns, and {settings.name} says "
            f"{frame}. Open the folder as an image, and type the geometry."
        )
    return stack


def signed(section: configparser.SectionProxy, key: str, default: float | None = None) -> float:
    """A number of either sign, with either decimal mark."""
    try:
        return float((section.get(key) or str(default)).replace(",", "."))
    except ValueError:
        raise InputError(
            f"{key} is {section.get(key) or 'missing'}, and must be a number"
        ) from None
