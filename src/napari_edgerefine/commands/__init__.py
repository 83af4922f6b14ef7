"""What the commands of `edgerefine` do. Each takes the arguments that `cli` declares for it."""

import importlib
from collections.abc import Mapping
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
        module = importlib.import_module(f"{__name__}.{_MODULES[name]}")
        code: Exit = getattr(module, name)(**arguments)
    except KeyboardInterrupt:
        complain("Interrupted. A batch or a tiled run resumes if you repeat the command.")
        return Exit.INTERRUPTED
    except Exception as error:
        complain(f"Error: {explain(error)}")
        return Exit.ERROR
    return code
