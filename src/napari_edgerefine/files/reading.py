"""Whatever goes wrong while reading a file becomes an `InputError` that names it."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TypeAlias
from zipfile import BadZipFile

from napari_edgerefine.errors import InputError

AnyPath: TypeAlias = str | PathLike[str]

CUT_OFF = "The file is cut off: its end is missing. Copy or export it again."


class FileError(InputError):
    """An `InputError` whose message already names the file."""


class SeveralArrays(InputError):
    """A file from which one of `names` has to be chosen, as `FILE::NAME`."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = tuple(names)


class NeedsLayout(InputError):
    """A raw file, whose type and shape have to be typed as `FILE::LAYOUT`."""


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
    except (SeveralArrays, NeedsLayout) as error:
        error.args = (f"{path}: {error}",)
        raise
    except InputError as error:
        raise FileError(f"{path}: {error}") from error
    except UnicodeDecodeError as error:
        raise FileError(f"{path}: This is not UTF-8 text. Save it as UTF-8.") from error
    except PermissionError as error:
        raise FileError(f"{path}: You may not read this file. Check its permissions.") from error
    except BlockingIOError as error:
        raise FileError(f"{path}: Another program is writing this file. Close it there.") from error
    except (EOFError, zlib.error, BadZipFile) as error:
        raise FileError(
            f"{path}: The file is cut off or damaged ({error}). Copy or export it again."
        ) from error
    except Exception as error:
        # Parsers raise every kind of exception, also for valid files that they do not support.
        raise FileError(
            f"{path}: This cannot be read as {kind}. The reader says: {error} "
            f"({type(error).__name__})."
        ) from error


def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")
