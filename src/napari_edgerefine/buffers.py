"""Memory for intermediate fields.

The system wipes the pages of every large new array, which takes as long as the arithmetic on it.
So a descent hands the memory of its finished intermediates on to the next ones.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch

#: From this many floats on, new arrays often get fresh pages.
_LARGE = 2**17
#: Floats in a cache line, to which vector instructions like arrays to be aligned.
_LINE = 16


def empty(shape: Sequence[int], like: torch.Tensor) -> torch.Tensor:
    """An unfilled tensor with the type and the device of `like`."""
    found = room(shape, like)
    return like.new_empty(shape) if found is None else found


def room(shape: Sequence[int], like: torch.Tensor) -> torch.Tensor | None:
    """For an `out=` argument: None where torch's own allocation is quicker, or autograd's."""
    size = math.prod(shape)
    if size < _LARGE or not like.is_cpu or like.dtype != torch.float32 or like.requires_grad:
        return None
    recycler = _RECYCLER.get()
    return torch.from_numpy((recycler.take(size) if recycler else _fresh(size)).reshape(shape))


def multiply_into(view: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> None:
    """A matrix product, or a batch of them. With `out=` a view, MPS can write nothing at all."""
    product = torch.bmm if left.ndim == 3 else torch.mm
    if view.is_cpu:
        product(left, right, out=view)
    else:
        view.copy_(product(left, right))


class Recycler:
    """Keeps the memory of dead tensors, in multiples of `unit` floats, for as long as it lives."""

    def __init__(self, unit: int) -> None:
        self._unit = unit
        self._spare: dict[int, list[Array]] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Serve `empty` in this thread. Do not yield from a generator meanwhile."""
        token = _RECYCLER.set(self)
        try:
            yield
        finally:
            _RECYCLER.reset(token)

    def take(self, size: int) -> Array:
        if size < self._unit // 8:
            return _fresh(size)
        capacity = -(-size // self._unit) * self._unit
        spare = self._spare.setdefault(capacity, [])
        buffer = spare.pop() if spare else _fresh(capacity)
        # A tensor's storage holds on to this very array, and all views of the tensor share that.
        lent = np.frombuffer(buffer.data, np.float32, size)
        weakref.finalize(lent, Recycler._restore, weakref.ref(self), buffer)
        return lent

    @staticmethod
    def _restore(owner: weakref.ref[Recycler], buffer: Array) -> None:
        if recycler := owner():
            recycler._spare[buffer.size].append(buffer)


_RECYCLER: ContextVar[Recycler | None] = ContextVar("recycler", default=None)


def _fresh(size: int) -> Array:
    # NumPy asks for huge pages, and torch does not.
    memory = np.empty(size + _LINE, np.float32)
    start = -(memory.ctypes.data // memory.itemsize) % _LINE
    return memory[start : start + size]
