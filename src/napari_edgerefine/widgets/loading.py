"""Importing torch in the background without freezing the window."""

import importlib
import sys

from napari_edgerefine.progress import Job, Progress


def load_torch() -> Job[None]:
    if "torch" in sys.modules:
        return
    yield Progress("loading PyTorch", 0)
    importlib.import_module("torch")
