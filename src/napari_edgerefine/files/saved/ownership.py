"""Which files of a run the package wrote. Overwriting a run replaces those and no others."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.atomic import write_text
from napari_edgerefine.files.saved.settings_files import read_json

LISTING = ".edgerefine-files.json"
_ALWAYS = ("run.json", "settings.json", "report.md", "report.json", "report.html")
_HOW_EXPORTS_BEGIN = {
    "objects.csv": "\ufeffobject,phase,voxels,".encode(),
    "interfaces.ply": b"ply\nformat binary_little_endian 1.0\nelement vertex ",
}


def marked(name: str, accepted: bool) -> str:
    """A result's file name, which says so if the result was refused."""
    return name if accepted else name.replace(".", ".REFUSED.", 1)


def write_listing(draft: Path) -> None:
    """Record every file of a finished run with its SHA-256. A Zarr image counts as one, without."""
    entries = [*draft.glob("*.*"), *draft.glob("inputs/*")]
    listing = {entry.relative_to(draft).as_posix(): _digest(entry) for entry in sorted(entries)}
    listing.pop(LISTING, None)
    (draft / LISTING).write_text(json.dumps(listing, indent=2), encoding="utf-8")


def add_to_listing(folder: Path, file: Path) -> None:
    """Record a file that the package added to a saved run."""
    listing = {**read_json(folder / LISTING), file.name: _digest(file)}
    write_text(folder / LISTING, json.dumps(listing, indent=2), overwrite=True)


def written_files(folder: Path, manifest: Path) -> set[str]:
    """The paths in a run that are as the package wrote them. A file edited since is the user's."""
    try:
        if not (folder / LISTING).is_file():
            return set(_implied_by(read_json(manifest), folder))
        listing = read_json(folder / LISTING)
    except (InputError, ValueError, KeyError, TypeError):
        return set(_ALWAYS)
    entries = (name for name in listing if (folder / name).exists())
    return {LISTING, *(name for name in entries if _digest(folder / name) == listing[name])}


def _implied_by(manifest: dict[str, object], folder: Path) -> Iterator[str]:
    """The files of a run without a listing, as version 0.1.0 saved them."""
    accepted = bool(manifest["accepted"])
    inputs, attachments = (_keys(manifest[group]) for group in ("inputs", "attachments"))
    yield from (*_ALWAYS, *(f"inputs/physics.{key}.npy" for key in attachments))
    if "tiles" in manifest:
        yield from (marked(f"{name}.ome.zarr", accepted) for name in ("candidate", "labels"))
        yield from ("fit.ome.zarr", "tiles.csv", *["smooth.ome.zarr"] * ("smooth" not in inputs))
        return
    yield from (marked(f"{name}.ome.tif", accepted) for name in ("candidate", "labels"))
    yield from ("control.ome.tif", *(f"inputs/{name}.npy" for name in inputs))
    stacks = set(_keys(manifest["results"])) - {"candidate", "labels", "control", "report"}
    yield from (marked(f"{name}.npy", accepted) for name in stacks)
    for name, start in _HOW_EXPORTS_BEGIN.items():
        if (export := folder / marked(name, accepted)).is_file():
            with export.open("rb") as file:
                yield from [export.name] * (file.read(len(start)) == start)


def _keys(group: object) -> list[str]:
    return list(group) if isinstance(group, dict) else []


def _digest(entry: Path) -> str | None:
    if entry.is_dir():
        return None
    with entry.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
