"""Choosing where torch computes. "auto" must never do worse than the CPU would."""

from __future__ import annotations

import functools
import inspect
import math
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeAlias, TypeVar

from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.progress import Job

P = ParamSpec("P")
T = TypeVar("T")
#: Computes something typical of the job on a device, with the same answer on every sound one.
Trial: TypeAlias = Callable[["torch.device"], "torch.Tensor"]

#: The relative error that TensorFloat-32 and another order of summation can explain.
TOLERANCE = 0.01
# Torch asserts when built without a backend, and raises TypeError for float64 on MPS. A missing
# kernel and a lack of memory are both RuntimeErrors.
_DEVICE_FAULTS = (RuntimeError, AssertionError, TypeError)
_MPS_OWNER: list[threading.Thread] = []
_MPS_CLAIM = threading.Lock()


def choose_device(name: str, trial: Trial, needed_bytes: int = 0) -> torch.device:
    """The named device, or for "auto" the first accelerator that suits, and else the CPU."""
    cpu = torch.device("cpu")
    if name == "cpu":
        return cpu
    for candidate in _accelerators() if name == "auto" else [name]:
        try:
            device = torch.device(candidate)
            _require_fit(device, trial, needed_bytes)
        except _DEVICE_FAULTS as error:
            if name != "auto":
                message = f"The device {name!r} cannot be used ({error}). Try 'auto'."
                raise InputError(message) from error
        else:
            return device
    return cpu


def falling_back(steps: Callable[P, Job[T]]) -> Callable[P, Job[T]]:
    """Make a job with `device="auto"` start again on the CPU if an accelerator fails midway."""
    signature = inspect.signature(steps)

    @functools.wraps(steps)
    def job(*args: P.args, **keywords: P.kwargs) -> Job[T]:
        try:
            return (yield from steps(*args, **keywords))
        except _DEVICE_FAULTS:
            call = signature.bind(*args, **keywords)
            if call.arguments.get("device", "auto") != "auto" or not _accelerators():
                raise
        # Outside the handler, whose traceback holds on to the device's tensors.
        call.arguments["device"] = "cpu"
        return (yield from steps(*call.args, **call.kwargs))

    return job


def _require_fit(device: torch.device, trial: Trial, needed_bytes: int) -> None:
    if device.type == "mps" and not _claim_mps():
        raise RuntimeError("another thread uses it, and MPS crashes under two")
    if needed_bytes > (free := _free_bytes(device)):
        raise RuntimeError(
            f"it has {free / 1e9:.3g} GB free of the {needed_bytes / 1e9:.3g} needed"
        )
    # Some kernels fail without a word, so only the answer tells.
    found, expected = (trial(place).detach().cpu() for place in (device, torch.device("cpu")))
    if not (found - expected).norm() <= TOLERANCE * expected.norm():
        raise RuntimeError("its answer differs from the CPU's")


def _claim_mps() -> bool:
    """MPS belongs to the first thread that asks, for as long as that lives."""
    with _MPS_CLAIM:
        if not _MPS_OWNER or not _MPS_OWNER[0].is_alive():
            _MPS_OWNER[:] = [threading.current_thread()]
        return _MPS_OWNER[0] is threading.current_thread()


def _free_bytes(device: torch.device) -> float:
    """With what torch has cached from earlier jobs."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return math.inf


def _accelerators() -> list[str]:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [name for name, present in available.items() if present]
