"""Writing that happens in full or not at all, and overwrites nothing unasked.

Everything is written as a hidden draft beside its target, flushed to the disk, and then renamed.
"""

import errno
import itertools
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
        remedy = "Make room on the disk" if error.errno == errno.ENOSPC else "Check its permissions"
        raise FileError(
            f"{path}: This cannot be written ({error.strerror or error}). "
            f"{remedy}, or choose another place."
        ) from error


def require_free(path: Path, *, overwrite: bool) -> None:
    """Refuse a file name that is taken."""
    if path.is_dir():
        raise FileError(f"{path}: This is a folder. Give the name of a file.")
    if path.exists() and not overwrite:
        raise FileError(f"{path}: This exists already. Choose another name, or overwrite it.")
    require_writable(path)


def require_writable(target: Path) -> None:
    """Refuse a place where no draft can be made. Only trying tells, on network disks above all."""
    with writing(target):
        home = _home(target)
        nearest = next(place for place in (home, *home.parents) if place.exists())
        (trial := _draft_in(nearest)).mkdir()
        trial.rmdir()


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
    draft = _draft_in(_home(target))
    with writing(target):
        draft.mkdir(parents=True)
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _home(target: Path) -> Path:
    # An empty target may be a mount point, whose parent lies on another disk.
    return target if is_empty_folder(target) else target.absolute().parent


def _draft_in(home: Path) -> Path:
    return home / f"{_DRAFT}{uuid.uuid4().hex[:12]}"


def is_empty_folder(path: Path) -> bool:
    """True for a folder that holds nothing but drafts."""
    return path.is_dir() and all(entry.name.startswith(_DRAFT) for entry in path.iterdir())


def publish(draft: Path, target: Path, *, last: str, replaces: Collection[str] = ()) -> None:
    """Give a finished folder its name.

    Where `target` is an empty folder the entries move into it, `last` at the end. Where it is not
    empty, the paths in `replaces` are dropped and all others are carried over; one whose name the
    draft needs gets `.kept` in its own. A folder listed as `name/` is merged with the draft's.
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
    _carry_over(earlier, target, replaces)
    shutil.rmtree(earlier)


def _carry_over(earlier: Path, target: Path, replaces: Collection[str]) -> None:
    for entry in list(earlier.iterdir()):
        if entry.name in replaces:
            continue
        if (
            f"{entry.name}/" in replaces
            and (target / entry.name).is_dir()
            and not entry.is_symlink()
        ):
            inner = [p.partition("/")[2] for p in replaces if p.startswith(f"{entry.name}/")]
            _carry_over(entry, target / entry.name, inner)
        else:
            entry.rename(free_name(target / entry.name, ".kept"))


def free_name(path: Path, mark: str) -> Path:
    """The path itself if nothing is there, and else with a mark before its endings."""
    stem, dot, endings = path.name.partition(".")
    marks = (f"{mark}{number}" if number > 1 else mark for number in itertools.count(1))
    others = (path.with_name(f"{stem}{each}{dot}{endings}") for each in marks)
    return next(name for name in itertools.chain([path], others) if not os.path.lexists(name))


def _flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())
