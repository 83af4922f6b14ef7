"""What the commands of `edgerefine` do. Each takes the arguments that `cli` declares for it."""

import atexit
import gc
import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from napari_edgerefine.commands.terminal import Exit, complain
from napari_edgerefine.errors import explain

_MODULES = {
    "refine": "refining",
    "reconstruct": "refining",
    "demo": "refining",
    "perturb": "topology",
    "train": "topology",
    "repair": "topology",
}


def run_command(name: str, arguments: Mapping[str, Any]) -> Exit:
    """Run a command, turning every failure into a message and an exit code."""
    try:
        with _collecting_rarely():
            module = importlib.import_module(f"{__name__}.{_MODULES[name]}")
            code: Exit = getattr(module, name)(**arguments)
    except KeyboardInterrupt:
        complain("Interrupted. A batch or a tiled run resumes if you repeat the command.")
        return Exit.INTERRUPTED
    except Exception as error:
        complain(f"Error: {explain(error)}")
        return Exit.ERROR
    return code


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Searching torch's objects for garbage, while it loads and at exit, takes about a second."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
