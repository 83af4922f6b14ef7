"""Large imports in the background without freezing the window.

A thread is not enough: Python holds its lock while it links torch's libraries, and during each of
the full garbage collections that so many new objects set off.
"""

import ctypes
import gc
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_edgerefine.progress import Job, Progress

# napari imports these in the GUI thread when it makes its first Labels layer.
_FOR_LABELS = ("pandas", "skimage.color.colorconv")


def labels_loaded() -> bool:
    return all(name in sys.modules for name in _FOR_LABELS)


def load_for_labels() -> Job[None]:
    if labels_loaded():
        return
    yield Progress("preparing labels", 0)
    with _collector_paused():
        for name in _FOR_LABELS:
            importlib.import_module(name)


def load_torch() -> Job[None]:
    if "torch" in sys.modules:
        return
    yield Progress("loading PyTorch", 0)
    with _collector_paused():
        _link_libraries()
        importlib.import_module("torch")


def _link_libraries() -> None:
    """Link in torch's own order through a foreign call, which releases the lock."""
    spec = importlib.util.find_spec("torch")
    if sys.platform != "linux" or spec is None or spec.origin is None:
        return
    dlopen = ctypes.CDLL(None).dlopen
    dlopen.argtypes, dlopen.restype = (ctypes.c_char_p, ctypes.c_int), ctypes.c_void_p
    folder = Path(spec.origin).with_name("lib")
    # Where this fails, the import links them itself, or says why it cannot.
    if dlopen(os.fsencode(folder / "libtorch_global_deps.so"), os.RTLD_NOW | os.RTLD_GLOBAL):
        dlopen(os.fsencode(folder / "libtorch.so"), os.RTLD_NOW)


@contextmanager
def _collector_paused() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # There and back files the new objects as old ones without examining them.
            gc.freeze()
            gc.unfreeze()
        if enabled:
            gc.enable()
