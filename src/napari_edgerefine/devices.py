"""Choosing where torch computes, and getting memory there."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError

#: From this many floats on, the system hands out fresh pages for most new arrays.
_FRESH_PAGES = 2**20


def empty(shape: Sequence[int], like: torch.Tensor) -> torch.Tensor:
    """An unfilled tensor with the type and the device of `like`."""
    if like.is_cpu and like.dtype == torch.float32 and math.prod(shape) >= _FRESH_PAGES:
        # NumPy asks for huge pages. Torch does not, and page faults cost as much as arithmetic.
        return torch.from_numpy(np.empty(shape, np.float32))
    return like.new_empty(shape)


def choose_device(name: str, trial: Callable[[torch.device], object]) -> torch.device:
    """The named device, or for "auto" the first accelerator on which `trial` runs, else the CPU."""
    if name == "cpu":
        return torch.device("cpu")
    if name != "auto":
        try:
            trial(torch.device(name))
        except _DEVICE_FAULTS as error:
            raise InputError(
                f"The device {name!r} cannot be used ({error}). Try 'auto'."
            ) from error
        return torch.device(name)
    for device in _accelerators():
        try:
            trial(device)
        except _DEVICE_FAULTS:
            continue
        return device
    return torch.device("cpu")


# Torch asserts when built without a backend, and raises TypeError for float64 on MPS.
_DEVICE_FAULTS = (RuntimeError, AssertionError, TypeError)


def _accelerators() -> list[torch.device]:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [torch.device(name) for name, present in available.items() if present]
