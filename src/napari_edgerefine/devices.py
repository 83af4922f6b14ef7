"""Choosing where torch computes."""

from __future__ import annotations

from collections.abc import Callable

from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError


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
