"""Whatever goes wrong while reading a file becomes an `InputError` that names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from napari_edgerefine.errors import InputError

AnyPath: TypeAlias = str | PathLike[str]


class FileError(InputError):
    """An `InputError` whose message already names the file."""


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Guard a block that reads `path` as `kind`, such as "a TIFF image"."""
    try:
        if not path.exists():
            raise InputError("There is no such file. Check the path.")
        if path.is_file() and path.stat().st_size == 0:
            raise InputError("The file is empty. Copy or export it again.")
        yield
    except (FileError, MemoryError):
        raise
    except InputError as error:
        raise FileError(f"{path}: {error}") from error
    except UnicodeDecodeError as error:
        raise FileError(f"{path}: This is not UTF-8 text. Save it as UTF-8.") from error
    except PermissionError as error:
        raise FileError(f"{path}: You may not read this file. Check its permissions.") from error
    except Exception as error:
        # Parsers fail on damaged bytes with every kind of exception.
        raise FileError(
            f"{path}: This cannot be read as {kind} ({type(error).__name__}: {error}). "
            "It may be cut off, damaged or of another format; copy or export it again."
        ) from error


def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")
