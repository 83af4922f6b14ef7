"""Writing that happens in full or not at all, and overwrites nothing unasked.

Everything is written as a hidden draft beside its target, flushed to the disk, and then renamed.
"""

import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_edgerefine.files.reading import AnyPath, FileError

_DRAFT = ".edgerefine-draft-"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Guard a block that writes `path`."""
    try:
        yield
    except OSError as error:
        raise FileError(
            f"{path}: This cannot be written ({error.strerror or error}). "
            "Make room on the disk, or choose another place."
        ) from error


def require_free(path: Path, *, overwrite: bool) -> None:
    """Refuse a file name that is taken."""
    if path.is_dir():
        raise FileError(f"{path}: This is a folder. Give the name of a file.")
    if path.exists() and not overwrite:
        raise FileError(f"{path}: This exists already. Choose another name, or overwrite it.")


@contextmanager
def new_file(path: AnyPath, *, overwrite: bool = False) -> Iterator[Path]:
    """A draft with the same name as `path`, which takes its place if the block succeeds."""
    target = Path(path)
    require_free(target, overwrite=overwrite)
    with draft_folder(target) as folder:
        draft = folder / target.name
        yield draft
        _flush(draft)
        require_free(target, overwrite=overwrite)
        draft.replace(target)


def write_text(path: AnyPath, text: str, *, overwrite: bool = False) -> None:
    with new_file(path, overwrite=overwrite) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


@contextmanager
def draft_folder(target: Path) -> Iterator[Path]:
    """A hidden, empty folder on the disk of `target`, removed when the block ends."""
    # An empty target may be a mount point, whose parent lies on another disk.
    home = target if is_empty_folder(target) else target.absolute().parent
    draft = home / f"{_DRAFT}{uuid.uuid4().hex[:12]}"
    with writing(target):
        draft.mkdir(parents=True)
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def is_empty_folder(path: Path) -> bool:
    """True for a folder that holds nothing but drafts."""
    return path.is_dir() and all(entry.name.startswith(_DRAFT) for entry in path.iterdir())


def publish(draft: Path, target: Path, *, last: str, replaces: Collection[str] = ()) -> None:
    """Give a finished folder its name.

    Where `target` is an empty folder the entries move into it, `last` at the end. Where it is not
    empty, the entries named in `replaces` are dropped and all others are carried over.
    """
    for file in draft.rglob("*"):
        if file.is_file():
            _flush(file)
    if is_empty_folder(target):
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == last):
            shutil.move(entry, target / entry.name)
        draft.rmdir()
    elif target.exists():
        _swap(draft, target.resolve(), replaces)
    else:
        draft.rename(target)


def _swap(draft: Path, target: Path, replaces: Collection[str]) -> None:
    # Not hidden: if the process dies between the renames, this is where the old result is.
    earlier = target.rename(target.with_name(f"{target.name}.earlier-{uuid.uuid4().hex[:6]}"))
    try:
        draft.rename(target)
    except OSError:
        earlier.rename(target)
        raise
    for entry in list(earlier.iterdir()):
        if entry.name not in replaces and not (target / entry.name).exists():
            entry.rename(target / entry.name)
    shutil.rmtree(earlier)


def _flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())
