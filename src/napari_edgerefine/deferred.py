"""Torch, imported on first use.

Docks and the command line read their forms from the modules that define physics and methods, and
must open without the seconds that importing torch takes.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = ["torch"]

if TYPE_CHECKING:
    import torch
else:

    class _Deferred:
        def __getattr__(self, name):
            if name.startswith("_"):
                raise AttributeError(name)
            value = getattr(importlib.import_module("torch"), name)
            setattr(self, name, value)
            return value

    torch = _Deferred()
